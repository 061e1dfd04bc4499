package cli

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// factInspector answers custom facts from the native providers.
type factInspector struct{ types []resource.Type }

func (i factInspector) One(ctx context.Context, typeName, title string, facts *value.Hash) (*catalog.Resource, error) {
	return apply.InspectOne(ctx, typeName, title, apply.Options{Types: i.types, Facts: facts})
}

func (i factInspector) All(ctx context.Context, typeName string, facts *value.Hash) ([]*catalog.Resource, error) {
	return apply.Inspect(ctx, typeName, "", apply.Options{Types: i.types, Facts: facts})
}
