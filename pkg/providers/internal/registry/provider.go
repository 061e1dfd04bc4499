package registry

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// store is the registry. A missing key or value gives an error that matches [fs.ErrNotExist].
type store interface {
	// list returns the names in a key.
	list(k keyPath) (subkeys, values []string, err error)
	// createKey makes the keys above it too.
	createKey(k keyPath) error
	deleteKey(k keyPath) error
	read(v valuePath) (content, error)
	write(v valuePath, c content) error
	deleteValue(v valuePath) error
}

// common holds the state that the providers and the resources of keys and of values all need.
type common struct {
	catalog resource.Catalog
	// store is nil except on Windows.
	store store
}

// Suitable implements [resource.Conditional].
func (c common) Suitable(context.Context) error {
	if c.store == nil {
		return tool.NeedsWindows("the registry")
	}
	return nil
}

// nearestDeclared returns the resource for k or the closest key above it, or nil.
func (c common) nearestDeclared(k keyPath) *catalog.Resource {
	for ; ; k = k.parent() {
		if found, ok := c.catalog.Find(catalog.Ref{Type: "Registry_key", Title: identity(k)}); ok {
			return found
		}
		if k.subkey == "" {
			return nil
		}
	}
}
