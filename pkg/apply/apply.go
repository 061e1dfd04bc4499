// Package apply makes a machine match a catalog. It knows no resource type, language or bus. It is given the types, a
// source of content, a sink for backups, a resolver of Deferred values and an [Observer].
//
// [Run] works in these steps:
//
//   - prepare.go has each resource checked by its provider, and adds the resources that others generate.
//   - order.go builds the dependency graph, and refuses cycles.
//   - drift.go looks for managed files that were edited by hand.
//   - walk.go visits the resources in order. The point at which one is applied is called its turn.
//   - harness.go applies one resource: it reads, compares, changes what differs, and records an event.
//   - refresh.go delivers refreshes. A refresh that is due and not yet delivered is owed, and is kept on disk for the next run.
//
// The ledger (files.go) is the record of what each managed file held after the
// last run. The recorder (recorder.go) fills the [Report].
package apply

import (
	"context"
	"errors"
	"time"

	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/internal/node/localcontent"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// ErrLocked says that another run is using the same VarDir.
var ErrLocked = errors.New("another run is in progress")

// Options says how to apply a catalog. Only Types is required.
type Options struct {
	Types []resource.Type
	// AdaptType, if set, is given each of Types when the run first needs it. It returns the type to use, or false to
	// leave that name to FindType.
	AdaptType func(resource.Type) (resource.Type, bool)
	// FindType, if set, is asked for a type that is not among Types. It returns nil if it does not know the type either.
	FindType func(ctx context.Context, name string) (*resource.Type, error)
	// FindProvider, if set, is asked about each provider that a resource of one of Types names, and with "" about the default.
	// It returns the type that applies such resources instead, or nil.
	FindProvider func(ctx context.Context, schema *resource.Schema, provider string) (*resource.Type, error)
	Facts        *value.Hash
	// Warnings are about the steps before the run, such as gathering facts. They go into its log and its report.
	Warnings []string
	// Content serves puppet:/// addresses.
	Content resource.ContentSource
	// FileServer serves puppet://HOST/ addresses. Without it, they fail.
	FileServer resource.FileServer
	// LibDirs are the lib folders of the environment and its modules, which may hold Augeas lenses.
	LibDirs []string
	// Backups keeps replaced files. It defaults to the [LocalBucket] of VarDir.
	Backups resource.BackupSink
	// Resolve calls the function of a Deferred value, whose arguments are already resolved.
	Resolve func(ctx context.Context, call value.Deferred) (value.Value, error)
	// LazyDeferred resolves each value at its resource's turn, as Puppet 8 does, and not before the run.
	LazyDeferred bool
	Observer     Observer

	// Noop changes nothing, except resources that say noop => false.
	Noop bool
	// ForceNoop changes nothing, whatever the resources say.
	ForceNoop bool
	// Tags, if there are any, skips the resources that have none of them.
	Tags []string
	// SkipTags skips the resources that have any of them.
	SkipTags        []string
	IgnoreSchedules bool
	// NoBatches makes every resource change alone, even if it is a [resource.Batcher].
	NoBatches bool
	// ShowDiff adds to events the changes to files that are not secret.
	ShowDiff bool

	// OnDrift is what to do about managed files that were edited by hand. It needs a VarDir.
	OnDrift DriftPolicy
	// Survey, if it was taken for this run's facts, saves reading the managed files again.
	Survey DriftSurvey
	// Manager names who applies the catalog, such as "agent", to tell apart the catalogs that share a VarDir. A run
	// removes a file that it no longer manages from the ledger only if the same manager recorded it.
	Manager string

	// VarDir holds the state that lasts between runs: the lock, the refreshes that are still owed, the last values of properties,
	// checksums, the last report and local backups. If it is empty, nothing is kept.
	VarDir string
	// ReportFile and SummaryFile receive [Report.PuppetReport] and [Report.PuppetSummary].
	// They default to last_run_report.yaml and last_run_summary.yaml in VarDir's
	// folder "state", or for a noop run to last_noop_report.yaml and so on.
	ReportFile, SummaryFile string
	// GraphDir, if set, receives the graphs in Graphviz's format.
	GraphDir string
	// SlowAfter is how long a resource takes before it counts as slow. The default is 250 ms.
	SlowAfter time.Duration
}

// Observer follows a run as it happens. Any field may be nil. Calls come one at
// a time and in order, though not all from one goroutine, and the run waits for
// each, so none may block. All text is already redacted.
type Observer struct {
	// Planned is called once, before the first resource, unless the catalog is refused.
	Planned func(plan Plan)
	// Drifted is called before Planned if files were edited by hand, and after the last resource if more files were edited during the run.
	// A run that halts is never planned.
	Drifted func(drift Drift)
	// Started is called when a resource turns out to be slow.
	Started func(ref catalog.Ref)
	// Output gives each line that a slow resource's command prints, from the first, after Started.
	// A run that prints faster than anyone could read has lines left out, and a mark in their place.
	Output func(ref catalog.Ref, line string)
	// SharedOutput is like Output, but gives only the lines that may leave the
	// node, because their resource says logoutput => true.
	SharedOutput func(ref catalog.Ref, line string)
	// Logged gives each message that goes into the report, and also debug messages.
	Logged func(entry LogEntry)
	// Finished is called once for every resource but containers. The status must not be modified.
	Finished func(status *Status)
}

// Plan counts the resources that a run is about to apply. It does not count the resources that are found during the
// run, which are marked [Status.Unplanned].
type Plan struct {
	// CatalogVersion and CatalogUUID are copied from the catalog.
	CatalogVersion string `json:"catalog_version,omitempty"`
	CatalogUUID    string `json:"catalog_uuid,omitempty"`

	Total int `json:"total"`
	// Types is sorted by name.
	Types []TypeCount `json:"types"`
}

// TypeCount is the number of resources of one type, named as in a reference: "File".
type TypeCount struct {
	Type  string `json:"type"`
	Count int    `json:"count"`
}

// LocalBucket returns the node's own bucket, which has the layout of Puppet's and stands in the folder "clientbucket" of varDir. All
// backups made through the result are indexed as one run.
func LocalBucket(varDir string) resource.BackupSink {
	return filebucket.InVarDir(varDir).Begin("", "")
}

// ModuleFiles serves puppet:///modules/NAME/PATH from the folder "files" of
// modules on this machine. moduleDir returns the folder of a module.
func ModuleFiles(moduleDir func(name string) (string, bool)) resource.ContentSource {
	noMounts := func() (localcontent.Mounts, error) { return localcontent.Mounts{}, nil }
	return localcontent.Serve(moduleDir, noMounts, "")
}
