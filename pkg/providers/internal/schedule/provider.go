package schedule

import (
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// NewProvider returns a provider with nothing to do: the run itself reads schedules, as it does all metaparameters.
func NewProvider(*resource.Host) resource.Provider {
	return inert.Provider(func(*catalog.Resource) (resource.Instance, error) { return inert.Instance{}, nil })
}
