package resource

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Type joins a schema to the code that applies it.
type Type struct {
	Schema *Schema
	// NewProvider is called once a run, if the catalog has a resource of the
	// type. It is nil for a type that compiles but cannot be applied yet.
	NewProvider func(host *Host) Provider
}

// Host is what a run lends its providers.
type Host struct {
	Facts *value.Hash
}

// Provider manages the resources of one type for one run, and so may keep what
// one read told it about many. A run calls it from one goroutine at a time.
type Provider interface {
	// Declare checks the attributes of a resource, and touches nothing. Every
	// resource is declared before any is changed.
	Declare(r *catalog.Resource) (Instance, error)
}

// Instance is one declared resource. Its methods return soon after their context ends.
type Instance interface {
	// Read observes the machine and changes nothing. It returns the managed
	// properties in the order in which they are to be changed.
	Read(ctx context.Context) ([]Property, error)
	// Change brings one property from Read to its desired value. If that is
	// ensure, it settles all the others too.
	Change(ctx context.Context, property Property) error
}

// Property is one managed piece of state, as found and as wanted.
type Property struct {
	Name    string
	Current value.Value
	Desired value.Value
	// InSync replaces the usual comparison, by [value.Identical].
	InSync func(current, desired value.Value) bool
}

// Refresher is an Instance that acts when a resource that it subscribes to has changed.
type Refresher interface {
	Refresh(ctx context.Context) error
}
