package cli

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// factInspector answers custom facts from the built-in providers.
type factInspector struct{}

func (factInspector) One(ctx context.Context, typeName, title string, facts *value.Hash) (*catalog.Resource, error) {
	return apply.InspectOne(ctx, typeName, title, apply.Options{Types: providers.Types(), Facts: facts})
}

func (factInspector) All(ctx context.Context, typeName string, facts *value.Hash) ([]*catalog.Resource, error) {
	return apply.Inspect(ctx, typeName, "", apply.Options{Types: providers.Types(), Facts: facts})
}
