package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type keyProvider struct{ common }

// NewKeyProvider returns the provider of registry_key.
func NewKeyProvider(host *resource.Host) resource.Provider {
	return keyProvider{common{catalog: host.Catalog, store: localStore()}}
}

// key is one registry_key resource.
type key struct {
	common
	path   keyPath
	ensure string
	purge  bool
}

// Declare implements [resource.Provider].
func (p keyProvider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	a.Choice("provider", "registry")
	path, err := parseKey(a.Text("path", r.Title))
	k := &key{common: p.common, path: path, ensure: a.Choice("ensure", "", "present", "absent"), purge: a.Bool("purge_values", false)}
	if err == nil && path.subkey == "" && k.ensure == "absent" {
		a.Fail("%s is a root, and cannot be removed", path)
	}
	return k, errors.Join(err, a.Err())
}

// Identity implements [resource.Identified].
func (k *key) Identity() string { return identity(k.path) }

// Relationships puts a key after the nearest declared key above it, or before that key if both are to be removed.
func (k *key) Relationships() []resource.Relationship {
	above := k.nearestDeclared(k.path.parent())
	if k.path.subkey == "" || above == nil {
		return nil
	}
	if k.ensure == "absent" && attributes.Read(above.Parameters).Text("ensure", "") == "absent" {
		return []resource.Relationship{{Kind: resource.Before, Target: above.Ref}}
	}
	return []resource.Relationship{{Kind: resource.Require, Target: above.Ref}}
}

// Expand returns the values that are to be purged.
func (k *key) Expand(context.Context) (unwanted []resource.Generated, _ error) {
	if !k.purge || k.ensure == "absent" || k.store == nil {
		return nil, nil
	}
	_, names, err := k.store.list(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	slices.Sort(names)
	for _, name := range names {
		path := valuePath{key: k.path, name: name}
		if _, declared := k.catalog.Find(catalog.Ref{Type: "Registry_value", Title: identity(path)}); declared {
			continue
		}
		unwanted = append(unwanted, resource.Generated{
			Resource: &catalog.Resource{
				Ref:        catalog.Ref{Type: "Registry_value", Title: path.String()},
				Parameters: value.NewHash(1).Put("ensure", resource.Absent),
			},
			Instance: &entry{common: k.common, path: path, ensure: "absent"},
		})
	}
	return unwanted, err
}

// Read implements [resource.Instance].
func (k *key) Read(ctx context.Context) ([]resource.Property, error) {
	if err := k.Suitable(ctx); err != nil {
		return nil, err
	}
	_, _, err := k.store.list(k.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s cannot be read: %w", k.path, err)
	}
	return []resource.Property{shadow.Ensure(err == nil, k.ensure)}, nil
}

// Change implements [resource.Instance].
func (k *key) Change(context.Context, resource.Property) error {
	if k.ensure == "present" {
		return k.store.createKey(k.path)
	}
	if subkeys, _, err := k.store.list(k.path); err != nil {
		return err
	} else if len(subkeys) > 0 {
		return fmt.Errorf("the key has subkeys, such as '%s', which must be removed first", slices.Min(subkeys))
	}
	return k.store.deleteKey(k.path)
}
