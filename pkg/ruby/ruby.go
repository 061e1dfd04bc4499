// Package ruby runs, on a node, what modules wrote in Ruby: custom facts, and
// resource types with their providers. It starts Ruby only when one is needed.
//
// Functions and templates belong to a compile, and so to package lang.
package ruby

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/worker"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// providerLimit is how long one step of a provider may take. It has to allow for a large download.
const providerLimit = time.Hour

// Options describe the run that module types take part in.
type Options struct {
	// LibDirs are the lib folders of one environment and its modules.
	LibDirs []string
	// Catalog is what the run applies. Types look at the resources around them.
	Catalog *catalog.Catalog
	Facts   *value.Hash
	// VarDir holds what providers keep between runs.
	VarDir string
	// Explain, if set, is told of each type that goes to Ruby.
	Explain func(message string)
}

// Types applies the resource types of modules, for one run.
type Types struct {
	options Options
	worker  *worker.Worker
	log     resource.Logger
	// declared is what a worker that replaces a broken one has to be told again.
	declared []value.Array
}

// NewTypes starts nothing. Close the result when the run has ended.
func NewTypes(options Options) *Types { return &Types{options: options} }

// Find returns the named type, or nil if no module defines it.
func (t *Types) Find(ctx context.Context, name string) (*resource.Type, error) {
	path := t.definition(name)
	if path == "" {
		return nil, nil
	}
	what := fmt.Sprintf("the resource type %s is written in Ruby (%s)", name, path)
	if t.options.Explain != nil {
		t.options.Explain(what)
	}
	attributes, err := t.rows(ctx, "attributes", value.String(name))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	schema := &resource.Schema{Name: name}
	for _, row := range attributes {
		schema.Attributes = append(schema.Attributes,
			resource.Attribute{Name: row[0].String(), Property: value.Truthy(row[1]), Namevar: value.Truthy(row[2])})
	}
	return &resource.Type{Schema: schema, NewProvider: func(host *resource.Host) resource.Provider {
		t.log = host.Log
		return &provider{t, value.String(name)}
	}}, nil
}

func (t *Types) definition(name string) string {
	for _, dir := range t.options.LibDirs {
		path := filepath.Join(dir, "puppet", "type", name+".rb")
		if _, err := os.Stat(path); err == nil && filepath.Base(name) == name {
			return path
		}
	}
	return ""
}

// Close stops Ruby, if it was started.
func (t *Types) Close() {
	if t.worker != nil {
		t.worker.Stop()
	}
}

func (t *Types) call(ctx context.Context, operation string, args ...value.Value) (value.Value, error) {
	if t.worker == nil || t.worker.Broken() {
		if err := t.start(ctx); err != nil {
			t.Close()
			return nil, err
		}
	}
	return t.worker.Call(ctx, t.answer, operation, args...)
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

func (t *Types) start(ctx context.Context) (err error) {
	t.Close()
	if t.worker, err = worker.Start(worker.Options{LibDirs: t.options.LibDirs, Limit: providerLimit}); err != nil {
		return err
	}
	around := value.Array{}
	for _, r := range t.options.Catalog.Resources {
		if r.Kind != catalog.KindDefined && !slices.Contains([]string{"Class", "Stage", "Node"}, r.Type) {
			around = append(around, declaration(r))
		}
	}
	if _, err := t.worker.Call(ctx, t.answer, "start", value.String(t.options.VarDir), t.options.Facts, around); err != nil {
		return err
	}
	for _, args := range t.declared {
		if _, err := t.worker.Call(ctx, t.answer, "declare", args...); err != nil {
			return err
		}
	}
	return nil
}

// answer takes the only call that providers make, which is to log.
func (t *Types) answer(_ string, args value.Array) (value.Value, error) {
	if t.log != nil {
		t.log.Log(resource.Level(args[0].String()), args[1].String())
	}
	return value.Undef{}, nil
}

func declaration(r *catalog.Resource) value.Array {
	return value.Array{value.String(r.Type), value.String(r.Title), r.Parameters.Clone()}
}
