package resource

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Run lets a provider inspect and change the run itself, as the types of modules do in Puppet.
type Run interface {
	// Member returns the resource that has ref's title as its title, an alias or its identity.
	Member(ref catalog.Ref) (Member, bool)
	// Members returns the resources in the order in which they were added to the run, leaving out as many from the start as skip says.
	Members(skip int) []Member
	// Preview returns a resource's parameters with their Deferred values resolved as
	// of now. The resource itself keeps them unresolved.
	Preview(ctx context.Context, ref catalog.Ref) (*value.Hash, error)
	// Change sets parameters of a resource, and removes those that are undef. An error leaves the resource as it was. A change that comes
	// too late to have an effect, in Puppet too, is logged as a warning.
	Change(ctx context.Context, ref catalog.Ref, parameters *value.Hash) error
	// Stop skips all the resources that come after the current one.
	Stop()
	// Postpone notes that the current resource has left some work for after the run, as a reboot does. If that work can no
	// longer be done, call lose. The run then fails, and the next run refreshes the resource.
	Postpone() (lose func(cause string))
}

// Member is a resource of a run, without any Deferred value that has still to be resolved. It must not be modified.
type Member struct {
	*catalog.Resource
	IsContainer bool
	// Containers are the containers that hold the resource directly.
	Containers []catalog.Ref
}
