// Package eval evaluates Puppet code into a catalog.
//
// A [Program] holds the state that all compiles of an environment share. A compile has its own scopes, resources and step budget, and runs
// on one goroutine, while another parses the files that it is likely to need:
//
//  1. The main manifest is evaluated, then the node's definition, then the
//     classes of its classifier. A class is evaluated as soon as it is declared.
//  2. Collectors and the queue of defined resources take turns, breadth first,
//     until neither has anything new.
//  3. Arrows are resolved, overrides that came too early are applied, and tags
//     and metaparameters flow from containers to what they contain.
//
// There are two chains of scopes. A variable is looked for locally, then in
// the inherited class, the node and the top. Resource defaults come from
// whichever scope first declared the class.
package eval

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Library holds the types, functions and hooks that the evaluator needs beside the code.
type Library struct {
	Schemas []*resource.Schema
	// AcceptedTypes names the native types that stand in for their module whatever its source is.
	AcceptedTypes []string
	// Functions are the built-in functions, other than those that [Functions] returns. No module can replace them.
	Functions []function.Function
	// Type finds the data types that the functions bring, by name in lower case.
	Type func(name string) (value.Type, bool)
	// LookupParameter looks up "class::parameter" in Hiera.
	LookupParameter func(scope function.Scope, key string) (value.Value, bool, error)
	// DataOrigin returns the end of a message, which names the data files that hold a key.
	DataOrigin func(scope function.Scope, key string) string
	// PrepareTemplate parses an ERB template that is about to be rendered. Any goroutine may call it.
	PrepareTemplate func(env *environment.Environment, name string)
	Ruby            Ruby
}

// Ruby runs the files of modules.
type Ruby interface {
	Call(c *function.Call, path string) (value.Value, error)
	Schema(scope function.Scope, name, path string) (*resource.Schema, error)
	// PrepareInterpreter readies the interpreter, if the environment has any Ruby. Prepare and PrepareType parse the file of a
	// function or a type that is about to run. Any goroutine may call these.
	PrepareInterpreter()
	Prepare(path string)
	PrepareType(path string)
	// HasRun reports whether the compile has run any Ruby.
	HasRun(scope function.Scope) bool
	// CheckLateChanges fails if Ruby has changed a value in a way that the compile could not follow.
	CheckLateChanges(scope function.Scope) error
	// ForCatalog converts any Ruby objects in a parameter's value to the form that a catalog carries.
	ForCatalog(scope function.Scope, v value.Value) value.Value
	// Release is called when a compile ends.
	Release(scope function.Scope)
}

// Program is an environment's code, ready to compile. It is safe for concurrent use.
type Program struct {
	env     *environment.Environment
	loader  *loader.Loader
	library Library

	functions map[string]function.Function
	// siteQueued is set once the files that the main manifest needs have been queued for reading ahead.
	siteQueued atomic.Bool

	// aliasMutex is held while a type alias, and every alias that it names, is resolved.
	aliasMutex sync.Mutex
	aliases    sync.Map
	rubyTypes  sync.Map
	// lastSize is the size of byRef in the last compile. The next compile allocates that much in advance.
	lastSize atomic.Int32
}

// NewProgram returns the program of an environment. Code, if not nil, replaces the main manifest.
func NewProgram(env *environment.Environment, code *diag.Source, library Library) *Program {
	p := &Program{env: env, loader: loader.New(env, code), library: library}
	p.functions = byName(slices.Concat(Functions(), library.Functions))
	return p
}

func byName(functions []function.Function) map[string]function.Function {
	table := make(map[string]function.Function, len(functions))
	for _, f := range functions {
		table[f.Name] = f
	}
	return table
}

// callable is a function: native, or written in Puppet or in Ruby. The zero callable is none.
type callable struct {
	native *function.Dispatcher
	puppet *syntax.FunctionDefinition
	// ruby is the path of the file.
	ruby string
}

// function finds a function by its name. It returns the zero callable if there is none.
func (p *Program) function(name string) (callable, error) {
	return environment.Cached(p.env, name, func() (callable, error) {
		// Tests rely on the main manifest's function taking the place of a module's, or of a built-in one.
		if definition := p.loader.SiteFunction(name); definition != nil {
			return callable{puppet: definition}, nil
		}
		if f, found := p.functions[name]; found {
			return callable{native: function.NewDispatcher(f)}, nil
		}
		if plugin, found := p.loader.RubyFunction(name); found {
			return callable{ruby: plugin.Path}, nil
		}
		definition, err := p.loader.Function(name)
		return callable{puppet: definition}, err
	})
}

func (p *Program) unknownFunction(name string) error {
	names := slices.AppendSeq(p.loader.RubyFunctionNames(), maps.Keys(p.functions))
	hint := cmp.Or(p.functionHint(name), diag.Suggest(name, names))
	return mistake.New(mistake.UnknownFunction, name, "there is no function %s()%s", name, hint)
}

// resourceType is a native type, which has a schema, or else a definition.
type resourceType struct {
	// name is capitalised, as in a reference, and tag is in lower case.
	name, tag  string
	schema     *resource.Schema
	definition *loader.Definition
	// ruby is the path of the Ruby file that defines the type. It is empty once the schema has been read from that file.
	ruby string
}

// resourceType finds a type by its name in lower case, or returns nil.
func (c *compiler) resourceType(name string) (*resourceType, error) {
	t, err := c.findResourceType(name)
	if t == nil || t.ruby == "" || err != nil {
		return t, err
	}
	if known, found := c.rubyTypes.Load(name); found {
		return known.(*resourceType), nil
	}
	// Only success is kept: a failure may be this compile's alone, such as its being cancelled.
	schema, err := c.library.Ruby.Schema(c.top, name, t.ruby)
	if err != nil {
		return nil, err
	}
	known, _ := c.rubyTypes.LoadOrStore(name, &resourceType{name: t.name, tag: t.tag, schema: schema})
	return known.(*resourceType), nil
}

// findResourceType is like [compiler.resourceType], but runs no Ruby. For a type that is written in Ruby it gives only the path.
func (p *Program) findResourceType(name string) (*resourceType, error) {
	return environment.Cached(p.env, name, func() (*resourceType, error) {
		t := &resourceType{name: value.Capitalize(name), tag: name}
		schema := p.schema(name)
		if schema != nil && schema.Module == "" {
			t.schema = schema
			return t, nil
		}
		if plugin, found := p.rubyType(name); found {
			native, err := p.standsIn(schema, plugin)
			t.schema = schema
			if !native {
				t.schema = nil
				t.ruby = plugin.Path
			}
			return t, err
		}
		definition, err := p.loader.Definition(name)
		switch {
		case err != nil:
			return nil, err
		case definition != nil && !definition.IsClass:
			t.definition = definition
		case schema != nil && (schema.ModuleOptional || isBundled(schema)):
			t.schema = schema
		default:
			return nil, nil
		}
		return t, nil
	})
}

func (p *Program) rubyType(name string) (loader.Plugin, bool) {
	if strings.Contains(name, "::") {
		return loader.Plugin{}, false
	}
	return p.loader.RubyType(name)
}

// isBundled reports whether Puppet's own packages bring the type's module.
func isBundled(schema *resource.Schema) bool { return strings.HasSuffix(schema.Module, "_core") }

func (p *Program) schema(name string) *resource.Schema {
	for _, schema := range p.library.Schemas {
		if schema.Name == name {
			return schema
		}
	}
	return nil
}

// resourceTypeHint returns a hint to append to the error that there is no such resource type.
func (p *Program) resourceTypeHint(name string) string {
	if schema := p.schema(name); schema != nil {
		return "; it comes with the module " + schema.Module + ", which is not on the module path"
	}
	if definition, _ := p.loader.Definition(name); definition != nil {
		return "; there is a class of that name"
	}
	names := p.loader.NamesNear(name)
	for _, schema := range p.library.Schemas {
		names = append(names, schema.Name)
	}
	return cmp.Or(diag.Suggest(name, names), p.moduleHint(name))
}

// IsRubyType reports whether a module's Ruby defines the type, with no native one to stand in.
func (p *Program) IsRubyType(name string) bool {
	t, err := p.findResourceType(name)
	return err == nil && t != nil && t.ruby != ""
}

// UsedSchema returns a type's schema, if it has one that is known without asking Ruby.
func (p *Program) UsedSchema(name string) *resource.Schema {
	if known, found := p.rubyTypes.Load(name); found {
		return known.(*resourceType).schema
	}
	if t, err := p.findResourceType(name); err == nil && t != nil {
		return t.schema
	}
	return nil
}
