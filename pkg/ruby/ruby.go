// Package ruby runs the Ruby code of modules on a node: custom facts, and resource types with their providers.
//
// [Facts] gathers custom facts, in the built-in interpreter if it can. [Types] applies modules' types in a worker, which is a Ruby
// process that has loaded Puppet's library. The worker is started only when a catalog needs it, or early by [Preload]. Go decides
// every step of the run, and Ruby calls back to read or change the catalog (answers.go).
//
// Functions and templates belong to a compile, and so to package lang.
package ruby

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/worker"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// providerTimeout is how long one step of a provider may take. It has to allow for a large download.
const providerTimeout = time.Hour

// Options describe the run that module types take part in.
type Options struct {
	// LibDirs are the lib folders of one environment and its modules.
	LibDirs []string
	// Catalog, if set, is the catalog that the run applies. Types may ask for its classes.
	Catalog *catalog.Catalog
	Facts   *value.Hash
	// Noop tells types whether the run is noop. The harness, not the types, decides which changes are made.
	Noop bool
	// VarDir holds the files that providers keep between runs.
	VarDir string
	// Preloaded, if set, saves the wait for Puppet's library.
	Preloaded *Library
	// Explain, if set, is told of each type and provider that goes to Ruby.
	Explain func(message string)
}

// Types applies the resource types and the providers of modules, for one run.
type Types struct {
	options Options
	worker  *worker.Worker
	// host is nil until the run has made a provider.
	host  *resource.Host
	files moduleFiles
	// declared lists the resources that the worker has been given. If it breaks, its replacement is given them again.
	declared []*value.Hash
	// exitHandlers has a function for each block that a module gave to at_exit. It
	// tells the run that the block will never be called.
	exitHandlers []func(cause string)
	// changedEnv holds the changes that modules have made to ENV. A worker that replaces a broken one is given them.
	changedEnv *value.Hash
	// commandEnv has the same changes, for the commands of built-in types.
	commandEnv command.Changes
}

// NewTypes starts nothing. Close the result when the run has ended, and its report is safe.
func NewTypes(options Options) *Types {
	t := &Types{options: options, changedEnv: value.NewHash(0)}
	if options.VarDir != "" {
		t.files.parent = cacheDir(options.VarDir)
	}
	return t
}

// Find returns the named type, or nil if no module defines it.
func (t *Types) Find(ctx context.Context, name string) (*resource.Type, error) {
	path := t.definition(name)
	if path == "" {
		return nil, nil
	}
	what := fmt.Sprintf("the resource type %s is written in Ruby (%s)", name, path)
	t.explain(what)
	attributes, err := t.rows(ctx, "attributes", value.String(name), value.Undef{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	const isBuiltIn = false
	return t.newType(&resource.Schema{Name: name}, attributes, isBuiltIn), nil
}

// FindProvider returns the type that applies the resources of a built-in type
// which name a provider of a module, or one that only Puppet's library has. For any other provider it returns nil.
// The empty name stands for the default provider, which may be a module's.
func (t *Types) FindProvider(ctx context.Context, native *resource.Schema, provider string) (*resource.Type, error) {
	if provider == "" {
		var err error
		provider, err = t.defaultProvider(ctx, native.Name)
		if provider == "" {
			return nil, err
		}
	}
	path := t.providerFile(native.Name, provider)
	if slices.Contains(native.Providers, provider) || path == "" && native.Providers == nil {
		return nil, nil
	}
	what := fmt.Sprintf("the %s provider %s is written in Ruby (%s)", native.Name, provider, cmp.Or(path, "Puppet's library"))
	attributes, err := t.rows(ctx, "attributes", value.String(native.Name), value.String(provider))
	switch {
	case err != nil && path != "":
		return nil, fmt.Errorf("%s: %w", what, err)
	case len(attributes) == 0 && path != "":
		return nil, fmt.Errorf("%s, but that file does not define it, or no module has the Ruby of the type", what)
	case len(attributes) == 0:
		// There is no library, or it lacks the provider too. The built-in type says that it is not implemented.
		return nil, ctx.Err()
	}
	t.explain(what)
	schema := *native
	schema.Attributes = slices.Clone(native.Attributes)
	const isBuiltIn = true
	return t.newType(&schema, attributes, isBuiltIn), nil
}

// newType completes a schema with the attributes that Ruby reports. Each row has a
// name, whether it is a property, and whether it is a namevar.
func (t *Types) newType(schema *resource.Schema, attributes []value.Array, isBuiltIn bool) *resource.Type {
	for _, row := range attributes {
		if _, known := schema.Attribute(row[0].String()); !known {
			attribute := resource.Attribute{
				Name:     row[0].String(),
				Property: value.Truthy(row[1]),
				Namevar:  value.Truthy(row[2]) && !isBuiltIn,
			}
			schema.Attributes = append(schema.Attributes, attribute)
		}
	}
	return &resource.Type{Schema: schema, NewProvider: func(host *resource.Host) resource.Provider {
		t.host = host
		return &provider{types: t, schema: schema, isBuiltIn: isBuiltIn}
	}}
}

func (t *Types) explain(message string) {
	if t.options.Explain != nil {
		t.options.Explain(message)
	}
}

// definition returns the path of the file in which a module defines a type, or "" if no module does.
func (t *Types) definition(name string) string {
	for _, dir := range t.options.LibDirs {
		path := filepath.Join(dir, "puppet", "type", name+".rb")
		// A name with a separator in it could lead out of the folder.
		if exists(path) && filepath.Base(name) == name {
			return path
		}
	}
	return ""
}

// providerFile returns the path of a provider that a module adds to a type, or "". It ignores the module that
// defines the type, because a built-in type replaces that module's providers too.
func (t *Types) providerFile(typeName, provider string) string {
	for _, dir := range t.options.LibDirs {
		path := filepath.Join(dir, "puppet", "provider", typeName, provider+".rb")
		typePath := filepath.Join(dir, "puppet", "type", typeName+".rb")
		if exists(path) && filepath.Base(provider) == provider && !exists(typePath) {
			return path
		}
	}
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Close runs the work that modules have left for the end of the process, such as a reboot, and stops Ruby.
func (t *Types) Close() error {
	var failures []error
	if t.worker != nil && !t.worker.Broken() {
		// The report is finished, so nothing may be added to it.
		t.host = nil
		t.exitHandlers = nil
		messages, err := t.call(context.Background(), "leave")
		failures = append(failures, err)
		list, _ := messages.(value.Array)
		for _, message := range list {
			failures = append(failures, fmt.Errorf("a module's at_exit failed: %s", message))
		}
	}
	t.noteUse()
	t.stopWorker()
	failures = append(failures, t.files.remove())
	return errors.Join(failures...)
}

// noteUse records whether this run needed Ruby, which tells the next run whether to
// preload. That only saves time, so a failure does not matter.
func (t *Types) noteUse() {
	switch mark := preloadMarker(t.options.VarDir); {
	case t.options.VarDir == "":
	case t.worker == nil:
		_ = os.Remove(mark)
	case !exists(mark):
		_ = os.WriteFile(mark, nil, 0o600)
	}
}

func (t *Types) stopWorker() {
	if t.worker != nil {
		t.worker.Stop()
	}
}

// call runs an operation in the worker, and starts a worker first if there is none that works.
func (t *Types) call(ctx context.Context, operation string, args ...value.Value) (value.Value, error) {
	if err := t.ensureWorker(ctx); err != nil {
		return nil, err
	}
	handler := func(operation string, args value.Array) (value.Value, error) { return t.answer(ctx, operation, args) }
	answer, err := t.worker.Call(ctx, handler, operation, args...)
	command.SetChanges(ctx, t.commandEnv)
	if t.worker.Broken() {
		t.loseExitHandlers()
	}
	return answer, err
}

func (t *Types) ensureWorker(ctx context.Context) error {
	if t.worker != nil && !t.worker.Broken() {
		return nil
	}
	err := t.start(ctx)
	if err != nil {
		t.stopWorker()
	}
	return err
}

// loseExitHandlers tells the run that the blocks given to at_exit were lost with their worker.
func (t *Types) loseExitHandlers() {
	for _, lose := range t.exitHandlers {
		lose("Ruby ended before its at_exit could run")
	}
	t.exitHandlers = nil
}

// rows runs an operation that answers with an array of arrays.
func (t *Types) rows(ctx context.Context, operation string, args ...value.Value) ([]value.Array, error) {
	answer, err := t.call(ctx, operation, args...)
	list, _ := answer.(value.Array)
	rows := make([]value.Array, len(list))
	for i, row := range list {
		rows[i], _ = row.(value.Array)
	}
	return rows, err
}

// start gets a worker, and tells it the facts and all the resources that were declared so far.
func (t *Types) start(ctx context.Context) error {
	t.stopWorker()
	library := t.options.Preloaded
	if !library.isFor(t.options.LibDirs) {
		library = load(t.options.LibDirs, t.options.VarDir)
	}
	started, err := library.take(ctx)
	if err != nil {
		return err
	}
	t.worker = started
	var classes []string
	if t.options.Catalog != nil {
		classes = t.options.Catalog.Classes
	}
	facts := t.options.Facts.Clone()
	noop := value.Boolean(t.options.Noop)
	if _, err := t.call(ctx, "start", facts, noop, value.Strings(classes...), t.changedEnv); err != nil {
		return err
	}
	for _, member := range t.declared {
		if _, err := t.call(ctx, "declare", member); err != nil {
			return err
		}
	}
	return nil
}
