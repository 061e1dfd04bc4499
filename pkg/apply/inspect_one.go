package apply

import (
	"context"
	"io"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// InspectOne is like [Inspect] with a title, but never lists the other resources of the type, which for services is slow.
func InspectOne(ctx context.Context, typeName, title string, options Options) (*catalog.Resource, error) {
	in := newInventory(options, &resource.Host{Facts: options.Facts, Log: discardLog{}}, 0)
	schema, provider, err := in.Provider(typeName)
	if err != nil {
		return nil, err
	}
	if closer, ok := provider.(io.Closer); ok {
		defer func() { _ = closer.Close() }()
	}
	return observe(ctx, provider, schema, catalog.NewRef(schema.Name, title))
}
