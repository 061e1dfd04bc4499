package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type valueProvider struct{ common }

// NewValueProvider returns the provider of registry_value.
func NewValueProvider(host *resource.Host) resource.Provider {
	return valueProvider{common{catalog: host.Catalog, store: localStore()}}
}

// entry is one registry_value resource.
type entry struct {
	common
	path   valuePath
	ensure string
	wanted content
	// missingData is the error for a number that has no data. Read returns it, and not Declare,
	// because the data may be a Deferred value that is resolved later.
	missingData error
}

// Declare implements [resource.Provider].
func (p valueProvider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	a.Choice("provider", "registry")
	path, err := parseValue(a.Text("path", r.Title))
	e := &entry{common: p.common, path: path, ensure: a.Choice("ensure", "", "present", "absent")}
	if e.ensure == "" && (a.Has("type") || a.Has("data")) {
		e.ensure = "present"
	}
	k := kindNamed(a.Choice("type", "string", "expand", "array", "dword", "qword", "binary"))
	if err == nil && e.ensure == "present" {
		e.wanted, err = encode(k, a.Texts("data"))
		if !a.Has("data") {
			e.missingData = err
			err = nil
		}
	}
	return e, errors.Join(err, a.Err())
}

// Identity implements [resource.Identified].
func (e *entry) Identity() string { return identity(e.path) }

// Relationships requires the nearest key.
func (e *entry) Relationships() []resource.Relationship {
	if above := e.nearestDeclared(e.path.key); above != nil {
		return []resource.Relationship{{Kind: resource.Require, Target: above.Ref}}
	}
	return nil
}

// Read implements [resource.Instance].
func (e *entry) Read(ctx context.Context) ([]resource.Property, error) {
	if err := errors.Join(e.Suitable(ctx), e.missingData); err != nil {
		return nil, err
	}
	found, err := e.store.read(e.path)
	kind := resource.Property{Name: "type", Current: resource.Absent}
	data := resource.Property{Name: "data", Current: resource.Absent}
	if err == nil {
		kind.Current = value.String(found.kind.String())
		data.Current = found.data()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s cannot be read: %w", e.path, err)
	}
	if e.ensure == "present" {
		kind.Desired = value.String(e.wanted.kind.String())
		data.Desired = e.wanted.data()
	}
	return []resource.Property{shadow.Ensure(err == nil, e.ensure), kind, data}, nil
}

// Change writes the type and the data together, whichever differs.
func (e *entry) Change(context.Context, resource.Property) error {
	if e.ensure == "absent" {
		return e.store.deleteValue(e.path)
	}
	err := e.store.write(e.path, e.wanted)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no key %s; a registry_key can make it", e.path.key)
	}
	return err
}
