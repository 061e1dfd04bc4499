package apply

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Inspect returns the current state of a resource on this machine, or of all resources of a type if the title is empty. It changes nothing.
// From the options it uses only the types, FindType and the facts. Secret properties come wrapped as sensitive.
func Inspect(ctx context.Context, typeName, title string, options Options) ([]*catalog.Resource, error) {
	in := newInventory(options, &resource.Host{Facts: options.Facts, Log: discardLog{}}, 0)
	in.useFinders(ctx, options)
	schema, provider, err := in.Provider(typeName)
	if err != nil {
		return nil, err
	}
	if closer, ok := provider.(io.Closer); ok {
		defer func() { _ = closer.Close() }()
	}
	if inspector, ok := provider.(resource.Inspector); ok {
		return inspector.Inspect(ctx, title)
	}
	found, err := listOrObserve(ctx, provider, schema, title)
	if err != nil {
		return nil, err
	}
	if defaultProvider := in.types[schema.Name].DefaultProvider; defaultProvider != nil {
		name := value.String(defaultProvider(options.Facts))
		for _, r := range found {
			r.Parameters = r.Parameters.Clone().Put("provider", name)
		}
	}
	return found, nil
}

// listOrObserve takes a resource from the provider's list if it is there, and otherwise reads it alone.
func listOrObserve(ctx context.Context, provider resource.Provider, schema *resource.Schema, title string) ([]*catalog.Resource, error) {
	lister, lists := provider.(resource.Lister)
	if !lists && title == "" {
		return nil, fmt.Errorf("the resources of the type %s cannot be listed; give a title", schema.Name)
	}
	if lists {
		all, err := lister.List(ctx)
		if title == "" {
			return all, err
		}
		if i := slices.IndexFunc(all, func(r *catalog.Resource) bool { return r.Title == title }); i >= 0 {
			return all[i : i+1], nil
		}
	}
	found, err := observe(ctx, provider, schema, catalog.NewRef(schema.Name, title))
	return []*catalog.Resource{found}, err
}

// observe reads one resource, by declaring it with every property audited.
func observe(ctx context.Context, provider resource.Provider, schema *resource.Schema, ref catalog.Ref) (*catalog.Resource, error) {
	var names value.Array
	for _, attribute := range schema.Attributes {
		if attribute.Property {
			names = append(names, value.String(attribute.Name))
		}
	}
	instance, err := provider.Declare(ctx, &catalog.Resource{Ref: ref, Parameters: value.NewHash(1).Put("audit", names)})
	if prefetcher, ok := provider.(resource.Prefetcher); ok && err == nil {
		err = prefetcher.Prefetch(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	properties, err := instance.Read(ctx)
	found := &catalog.Resource{Ref: ref, Kind: catalog.KindNative, Parameters: value.NewHash(len(properties))}
	for _, p := range properties {
		switch absent := value.Identical(p.Current, resource.Absent); {
		case absent && p.Name == "ensure":
			found.Parameters = value.NewHash(1).Put(p.Name, p.Current)
			return found, err
		case absent || p.Action || p.Current == nil:
		case p.Sensitive:
			found.Parameters.Put(p.Name, value.NewSensitive(p.Current))
		default:
			found.Parameters.Put(p.Name, p.Current)
		}
	}
	return found, err
}

// discardLog is a [resource.Logger] that drops every message.
type discardLog struct{}

func (discardLog) Log(resource.Level, string) {}
func (discardLog) Output(string)              {}
