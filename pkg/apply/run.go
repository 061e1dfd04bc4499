package apply

import (
	"context"
	"errors"

	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// Run applies a catalog, which it does not modify, and always returns a report.
//
// A resource that fails is an outcome in the report, not an error. An error
// means that the catalog was refused and nothing was changed, or that ctx
// ended: running commands were then stopped, and the rest was skipped.
func Run(_ context.Context, c *catalog.Catalog, _ Options) (*Report, error) {
	err := errors.New("applying a catalog is not implemented yet")
	return &Report{Node: c.Name, Error: err.Error()}, err
}
