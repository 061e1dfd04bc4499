// Package inert has two small helpers: an [Instance] for resources that manage nothing
// on the machine, and a [Provider] that is only a function.
package inert

import (
	"context"
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Instance has no properties.
type Instance struct{}

// Read implements [resource.Instance].
func (Instance) Read(context.Context) ([]resource.Property, error) { return nil, nil }

// Change implements [resource.Instance].
func (Instance) Change(_ context.Context, property resource.Property) error {
	return fmt.Errorf("there is no property %s to change", property.Name)
}

// Provider is a provider that keeps nothing between resources.
type Provider func(r *catalog.Resource) (resource.Instance, error)

// Declare implements [resource.Provider].
func (p Provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	return p(r)
}
