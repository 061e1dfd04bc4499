package anchor

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// NewProvider returns the provider of anchors.
func NewProvider(*resource.Host) resource.Provider {
	return inert.Provider(func(*catalog.Resource) (resource.Instance, error) { return anchor{}, nil })
}

type anchor struct{ inert.Instance }

// Refresh does nothing. A refresh counts as a change, so the run passes it on to the anchor's subscribers.
func (anchor) Refresh(context.Context) error { return nil }
