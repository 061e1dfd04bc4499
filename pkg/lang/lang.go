// Package lang compiles Puppet code into catalogs.
//
// Open an [Environment] once and compile any number of nodes with it, at the
// same time if you like: it parses each file once and shares the result. It
// knows no resource type of its own, and is handed their schemas.
//
// An error in code reads "file:line:column: what is wrong". It holds a *[diag.Error], for
// [errors.As], with that place and the chain of classes and functions that led there.
package lang

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/eval"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/functions/scoped"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/hiera"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/plugins"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Options say where an environment is, and which dialect it is written in.
type Options struct {
	// Name is the environment's name. The default is "production".
	Name string
	// Dir is the environment's folder. It may be empty, for code that stands alone.
	Dir string
	// ModulePath, if not nil, replaces the environment's own.
	ModulePath []string
	// BaseModulePath holds the modules that all environments share.
	BaseModulePath []string
	// Manifest, a file or a folder, replaces the environment's main manifest. So does Code.
	Manifest string
	Code     string
	// HieraConfig is the hiera.yaml of the global layer, if there is one.
	HieraConfig string
	// ModuleHieraConfigs replaces the hiera.yaml of the modules that it names. An empty path means none.
	ModuleHieraConfigs map[string]string
	// Schemas are the native resource types.
	Schemas []*resource.Schema
	// Functions add to the built-in ones. Like those, they come before a module's function of the same name.
	Functions []Function
	// AcceptNativeTypes names native types that stand in for their module's Ruby even if its source is not known.
	// Naming one type also accepts the types that it works with: concat_file accepts concat_fragment.
	AcceptNativeTypes []string
	// RealRuby runs all functions, templates and declarations of types in a Ruby worker, and none in the interpreter.
	RealRuby bool
	// PretendWindows makes Ruby code treat this machine as Windows, as rspec-puppet does for a node with such facts.
	PretendWindows bool
	// OwnFact returns a fact of this machine, or undef, for a function that asks Facter. Without it the node's facts answer.
	// Compiles call it concurrently.
	OwnFact func(name string) (value.Value, error)
	// Settings are the settings of the process, such as vardir. They add to, or replace, the settings that are
	// derived from the environment.
	Settings *value.Hash
	// HTTPSIdentity, if set, returns the certificate that Puppet's HTTP client offers, and the authorities that it trusts.
	HTTPSIdentity func() (tls.Certificate, []*x509.Certificate, error)
	// FormerVardirs are the folders in which Puppet, Puppet Server or an earlier release kept the data of functions. If
	// one has a file that the vardir lacks, a function that asks for the vardir fails.
	FormerVardirs []string
	// OnRead, if set, is told before the environment reads and keeps a file, or the matches
	// of a pattern, that may lie outside its folder and its [Environment.CodePaths].
	// Compiles call it concurrently.
	OnRead func(path string, isGlob bool)

	// Strict says how to treat questionable code, such as an unknown variable: "off", "warning" (the default) or "error".
	Strict string
	// StrictVariables makes an unknown variable an error in any case.
	StrictVariables bool
	// LegacySyntax accepts node inheritance and hyphens in class names, with a warning.
	LegacySyntax bool
}

// Environment is Puppet code, ready to compile. It is safe for concurrent use.
// It reads each file once, so open it again to see changes.
type Environment struct {
	files    *environment.Environment
	program  *eval.Program
	ruby     *plugins.Bridge
	settings *value.Hash
	realRuby bool
}

// OpenEnvironment reads environment.conf and lists the modules. Code is parsed when it is first needed.
func OpenEnvironment(options Options) (*Environment, error) {
	strict := environment.Strictness(cmp.Or(options.Strict, string(environment.StrictWarning)))
	if strict != environment.StrictOff && strict != environment.StrictWarning && strict != environment.StrictError {
		return nil, fmt.Errorf("strict is off, warning or error, not '%s'", strict)
	}
	if err := CheckFunctions(options.Functions); err != nil {
		return nil, err
	}
	files, err := environment.Open(environment.Settings{
		Name: cmp.Or(options.Name, "production"), Dir: options.Dir, Manifest: options.Manifest,
		ModulePath: options.ModulePath, BaseModulePath: options.BaseModulePath, HieraConfig: options.HieraConfig,
		Strict: strict, StrictVariables: options.StrictVariables, LegacySyntax: options.LegacySyntax, OnRead: options.OnRead,
		FormerVardirs: options.FormerVardirs, OwnFact: options.OwnFact, ModuleHieraConfigs: options.ModuleHieraConfigs,
	})
	if err != nil {
		return nil, err
	}
	var code *diag.Source
	if options.Code != "" {
		code = &diag.Source{Name: "-e", Text: options.Code}
	}
	ruby := plugins.New(files, plugins.Options{RealRuby: options.RealRuby, PretendWindows: options.PretendWindows})
	ruby.UseIdentity(options.HTTPSIdentity)
	evalLibrary := library(options.Schemas, ruby)
	for _, f := range options.Functions {
		evalLibrary.Functions = append(evalLibrary.Functions, f.forEvaluator())
	}
	evalLibrary.AcceptedTypes = options.AcceptNativeTypes
	return &Environment{
		files:    files,
		program:  eval.NewProgram(files, code, evalLibrary),
		ruby:     ruby,
		settings: settingsOf(files).Merge(options.Settings),
		realRuby: options.RealRuby,
	}, nil
}

// Compile returns the catalog of a node. With any error there is no catalog.
// It has no store of exports, and warns of code that needs one.
func (e *Environment) Compile(ctx context.Context, node Node) (*catalog.Catalog, error) {
	result, _, err := e.CompileWithExports(ctx, node, nil)
	return result, err
}

// Resolve makes the call that a Deferred value stands for, with the node's facts as variables.
func (e *Environment) Resolve(ctx context.Context, node Node, call value.Deferred) (result value.Value, err error) {
	const compile = false
	err = e.program.InTopScope(ctx, e.evalNode(node), compile, func(scope function.Scope) error {
		result, err = scoped.Resolve(&function.Call{Scope: scope}, call)
		if err != nil {
			return err
		}
		return value.CheckKnown(result)
	})
	return result, err
}

// ModuleDirs returns the folder of each module, by the module's name.
func (e *Environment) ModuleDirs() map[string]string {
	dirs := map[string]string{}
	for _, module := range e.files.Modules() {
		dirs[module.Name] = module.Dir
	}
	return dirs
}

// CodePaths returns the folders of the module path, and the main manifest. They need not exist.
func (e *Environment) CodePaths() []string {
	paths := slices.Clone(e.files.ModulePath)
	if e.files.Manifest != "" {
		paths = append(paths, e.files.Manifest)
	}
	return paths
}

// ManifestPath returns the file or the folder of the main manifest. It need not exist.
func (e *Environment) ManifestPath() string { return e.files.Manifest }

// DataDirs returns the folders of the global and the environment's Hiera data. It leaves out folders whose names
// depend on the node. They need not exist.
func (e *Environment) DataDirs() []string { return hiera.DataDirs(e.files) }

// CheckHieraFile returns the error that a lookup would meet in the environment's hiera.yaml, or in a file of YAML or JSON data.
func (e *Environment) CheckHieraFile(path string) error { return hiera.CheckFile(e.files, path) }

// Schema returns the schema of a type that a compile has used, or nil for a class or a defined type.
func (e *Environment) Schema(typeName string) *resource.Schema {
	return e.program.UsedSchema(strings.ToLower(typeName))
}

// LibDirs returns the folders that hold the Ruby of the environment and of its modules.
func (e *Environment) LibDirs() []string { return e.ruby.LibDirs() }

// UsesRealRuby reports whether [Options.RealRuby] was set.
func (e *Environment) UsesRealRuby() bool { return e.realRuby }

// Close stops the Ruby workers that compiles have started. They also end when this process does.
func (e *Environment) Close() { e.ruby.Close() }
