// Package apply makes a machine match a catalog.
//
// [Run] checks every resource, orders them, and takes each through the one
// harness: read, compare, change what differs, and record an event. It knows no
// resource type, language or bus. It is handed the types, a source of content,
// a sink for backups, a resolver of Deferred values and an [Observer].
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
	// FindType, if set, is asked for a type that is not among Types. It returns nil if it has none either.
	FindType func(ctx context.Context, name string) (*resource.Type, error)
	// FindProvider, if set, is asked about each provider that a resource of one of Types names, and with "" about the default.
	// It returns the type that applies such resources instead, or nil.
	FindProvider func(ctx context.Context, schema *resource.Schema, provider string) (*resource.Type, error)
	Facts        *value.Hash
	// Warnings are about what came before the run, such as gathering facts. They go into its log and its report.
	Warnings []string
	// Content serves puppet:/// addresses.
	Content resource.ContentSource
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
	// NoBatches gives every change a step of its own, though its resource is a [resource.Batcher].
	NoBatches bool
	// ShowDiff adds to events the changes to files that are not secret.
	ShowDiff bool

	// OnDrift is what to do about managed files that were edited by hand. It needs a VarDir.
	OnDrift DriftPolicy
	// Survey, if it was taken for this run's facts, saves reading the managed files again.
	Survey DriftSurvey
	// Manager is a word that tells apart the catalogs that share a VarDir. A run
	// ends the record of a file that it does not manage only if the file was its own manager's.
	Manager string

	// VarDir holds what lasts between runs: the lock, the refreshes still owed,
	// known values, checksums, the last report and local backups. Without it nothing lasts.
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
	// Drifted is called before Planned if files were edited by hand, and after
	// the last resource if more were meanwhile. A run that halts is never planned.
	Drifted func(drift Drift)
	// Started is called when a resource turns out to be slow.
	Started func(ref catalog.Ref)
	// Output gives each line that a slow resource's command prints, from the first, after Started.
	// A run that prints faster than anyone could read has lines left out, and a mark in their place.
	Output func(ref catalog.Ref, line string)
	// SharedOutput gives those of the same lines that may leave the node, as their resource says logoutput => true.
	SharedOutput func(ref catalog.Ref, line string)
	// Logged gives each message that goes into the report, and those of level debug.
	Logged func(entry LogEntry)
	// Finished is called once for every resource but containers. The status must not be modified.
	Finished func(status *Status)
}

// Plan is what a run is about to apply. Resources that are found on the way,
// which are marked [Status.Unplanned], come on top.
type Plan struct {
	// CatalogVersion and CatalogUUID are those of the catalog.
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

// LocalBucket returns the node's own bucket, which has the layout of Puppet's
// and stands in the folder "clientbucket" of varDir. What it is given is indexed as one run.
func LocalBucket(varDir string) resource.BackupSink {
	return filebucket.InVarDir(varDir).Begin("", "")
}

// ModuleFiles serves puppet:///modules/NAME/PATH from the folder "files" of
// modules on this machine. moduleDir returns the folder of a module.
func ModuleFiles(moduleDir func(name string) (string, bool)) resource.ContentSource {
	return localcontent.Modules(moduleDir)
}
