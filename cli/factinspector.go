package cli

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// factInspector lets a custom fact ask for the current state of resources, as `puppet resource`
// does. It implements ruby.Inspector with the providers that are written in Go.
type factInspector struct{ types []resource.Type }

// One returns the current state of one resource. The facts gathered so far choose the provider.
func (i factInspector) One(ctx context.Context, typeName, title string, facts *value.Hash) (*catalog.Resource, error) {
	return apply.InspectOne(ctx, typeName, title, apply.Options{Types: i.types, Facts: facts})
}

// All returns the current state of every resource of a type.
func (i factInspector) All(ctx context.Context, typeName string, facts *value.Hash) ([]*catalog.Resource, error) {
	const anyTitle = ""
	return apply.Inspect(ctx, typeName, anyTitle, apply.Options{Types: i.types, Facts: facts})
}
