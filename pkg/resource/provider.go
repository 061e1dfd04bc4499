package resource

import (
	"context"
	"errors"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Type joins a schema to the code that applies it.
type Type struct {
	Schema *Schema
	// NewProvider is called at most once a run, when the type is first needed. It is
	// nil for a type that compiles but cannot be applied.
	NewProvider func(host *Host) Provider
	// ClaimsFiles is set if its resources make claims in the [Ledger]. When a file has been
	// edited, a second provider reads them before the run, to learn whether the edit matters.
	ClaimsFiles bool
	// DefaultProvider returns Puppet's name for the provider of a resource that names none, such as "apt".
	// `bunraku resource` prints it. It is nil for a type that has no providers in Puppet.
	DefaultProvider func(facts *value.Hash) string
}

// Provider manages the resources of one type for one run, so it may cache what it reads about
// many resources at once. A run calls it from one goroutine at a time.
//
// It may also be a [Prefetcher], a [Lister], an [Inspector], or an io.Closer, which is closed when the run ends.
type Provider interface {
	// Declare checks the attributes of a resource, and touches nothing. Every resource of the catalog is declared
	// before any is changed, and an error stops the run. A resource whose Deferred values are resolved late is
	// declared twice: first without them, and again just before it is applied.
	Declare(ctx context.Context, r *catalog.Resource) (Instance, error)
}

// Prefetcher is a Provider that reads the state of many resources at once.
type Prefetcher interface {
	// Prefetch is called before the first Read. An error fails every resource of the type.
	Prefetch(ctx context.Context) error
}

// Lister is a Provider that can find its resources on the machine, declared or not.
type Lister interface {
	// List returns them in a fixed order, with their current properties as parameters.
	List(ctx context.Context) ([]*catalog.Resource, error)
}

// Inspector is a Provider that describes its resources in a way of its own.
type Inspector interface {
	// Inspect returns the resource of that title as the machine has it, or with no title all of them.
	Inspect(ctx context.Context, title string) ([]*catalog.Resource, error)
}

// Instance is one declared resource. Its methods return soon after their context ends.
//
// It may also be any of [Identified], [Related], [Generator], [Purger], [Piece], [Checker], [Conditional],
// [Expander], [Batcher], [Flusher] and [Refresher].
type Instance interface {
	// Read observes the machine and changes nothing. It returns the managed
	// properties, and those named by the audit metaparameter, in the order in
	// which they are to be changed.
	Read(ctx context.Context) ([]Property, error)
	// Change sets one of the properties that Read returned to its desired value. A
	// change of ensure must set all the other properties too.
	Change(ctx context.Context, property Property) error
}

// ErrNotThere is wrapped in an error from Read to say that something which the
// resource builds on is missing. It fails the resource, except in a noop run,
// where an earlier resource may be the one that would have made it. That run
// goes on with the properties that Read returned beside the error.
var ErrNotThere = errors.New("is not there")

// Absent is the value of a property, above all ensure, when there is no such thing.
// While ensure is absent, no other property is changed.
const Absent = value.String("absent")

// Property is one piece of state, as found and as wanted.
type Property struct {
	Name    string
	Current value.Value
	// Desired is left unset if the property is only observed.
	Desired value.Value
	// InSync replaces the usual comparison, by [value.Identical].
	InSync func(current, desired value.Value) bool
	// Message replaces the usual words for a change that was made.
	Message string
	// Diff shows the coming change in detail. It is called only if the run shows diffs.
	Diff func(ctx context.Context) (string, error)
	// PrivateDiff says that the wanted content will not be readable by everyone, so its diff must stay on the node.
	PrivateDiff bool
	// Sensitive hides both values, the message and the diff. They are hidden
	// anyway if a value, or the parameter of the same name, is sensitive.
	Sensitive bool
	// Action says that the change is made on every run, as an exec without guards
	// is. It is then never counted as a corrective change.
	Action bool
	// AbsorbsRefresh says that the change makes a refresh needless, as starting a service does.
	AbsorbsRefresh bool
	// NeedsRefresh says that the change takes effect when the resource refreshes itself, as a mount's options do.
	NeedsRefresh bool
}

// Identified is an Instance whose identity has several spellings, as a path does.
type Identified interface {
	// Identity returns the canonical spelling.
	Identity() string
}

// Related is an Instance that implies relationships, as a file does with its parent.
type Related interface {
	// Relationships is called once every resource is declared. A relationship is dropped if its target is not in the catalog, or the two
	// are already related.
	Relationships() []Relationship
}

// Relationship ties a resource to a target.
type Relationship struct {
	// Kind is the metaparameter that would declare the same relationship.
	Kind   RelationshipKind
	Target catalog.Ref
	// Weak drops the relationship if the others already order the two the other way round, so that it never makes a cycle.
	Weak bool
}

// RelationshipKind is the name of a metaparameter that relates resources.
type RelationshipKind string

// The kinds of relationship.
const (
	Require   RelationshipKind = "require"
	Subscribe RelationshipKind = "subscribe"
	Before    RelationshipKind = "before"
	Notify    RelationshipKind = "notify"
)

// Generated is a resource that another adds to the run. It takes the other's
// tags, place in the code, and noop, schedule and loglevel. If the catalog
// already has the resource, it is dropped.
type Generated struct {
	Resource *catalog.Resource
	// Instance applies it. If it is nil, the provider of its type declares it.
	Instance Instance
	// Part says that the resource does the work of its [Generator], as the file of a concat_file does. Whatever
	// requires or subscribes to the generator then requires or subscribes to this resource too.
	Part bool
}

// Generator is an Instance that adds resources before any is applied, as tidy does.
type Generator interface {
	// Generate changes nothing. The new resources stand in the generator's
	// container, share its explicit relationships, and come after it unless they say otherwise.
	Generate(ctx context.Context) ([]Generated, error)
}

// Purger is a [Generator] that removes undeclared entries from files, and so manages those files even while it finds none.
type Purger interface {
	// ClaimPurged claims those files in the [Ledger]. It is called after the resource's own changes.
	ClaimPurged(ctx context.Context) error
}

// Expander is an Instance that adds resources when its turn comes, as a recursive file does.
type Expander interface {
	// Expand is called before Read, and changes nothing. The new resources are
	// applied in order straight after this one, unless it fails. To others, their
	// changes and failures count as this one's. Their own relationships are not read.
	Expand(ctx context.Context) ([]Generated, error)
}

// Piece is an Instance that changes nothing itself, because another resource reads it, as a concat_file reads its fragments.
type Piece interface {
	// IsUsed reports whether it has been read. Until then a change to it has an effect.
	IsUsed() bool
}

// Checker is an Instance that can keep the run from starting, as pre_run_check does in Puppet.
type Checker interface {
	// Check is called once every resource is declared and generated. An error refuses the catalog.
	Check(ctx context.Context) error
}

// Conditional is an Instance that needs something, such as a program, that the run may yet install.
type Conditional interface {
	// Suitable returns an error that names the missing prerequisite. The resource then waits while others can be
	// applied, and fails after that.
	Suitable(ctx context.Context) error
}

// Batcher is an Instance that can make the changes of the following resources
// together with its own, as one call installs several packages.
type Batcher interface {
	// Batch is called just before a Change of ensure, and changes nothing. It is offered the resources of the same type that are next in
	// the run's order, none of which depends on another. It returns the indices of the resources whose changes it will make too.
	//
	// Each of those is then applied as usual, even if the run's context has ended, and is offered no batch of its own. Its Read must return
	// the state from before the batch, and its Change must check the result or do the work alone.
	Batch(ctx context.Context, next []Instance) []int
}

// Flusher is an Instance that gathers its changes and makes them together.
type Flusher interface {
	// Flush is called after the last Change, if any succeeded.
	Flush(ctx context.Context) error
}

// Refresher is an Instance that acts when a resource that it subscribes to has changed.
type Refresher interface {
	// Refresh is called at most once a run, after Read and any changes, even if they failed.
	Refresh(ctx context.Context) error
}
