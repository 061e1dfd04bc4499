// Package plugins connects a compile to the Ruby of its modules: functions, templates and the declarations of types.
//
// Package ruby runs the code. This package makes the calls, and answers the code's questions about the compile.
package plugins

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/internal/ruby/webclient"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// ExplainLevel is the level at which a compile ends by logging where each plugin ran.
const ExplainLevel = "ruby"

// rubyStepsPerStep is how many steps of the interpreter cost about as much as one of Puppet code.
const rubyStepsPerStep = 4

// Bridge runs the Ruby of one environment for its compiles. It is safe for concurrent use.
type Bridge struct {
	env     *environment.Environment
	runtime *ruby.Runtime
	// functions holds the *rubyFunction of each file that has been described.
	functions sync.Map
	// vardirChecked is set once the former vardirs are known to hold no data that the present one lacks.
	vardirChecked atomic.Bool
}

// Options say how plugins run. lang.Options explains the fields.
type Options struct{ RealRuby, PretendWindows bool }

// New returns the bridge of an environment.
func New(env *environment.Environment, options Options) *Bridge {
	runtime := ruby.NewRuntime(func() []string { return libDirs(env) })
	runtime.RealRuby = options.RealRuby
	runtime.PretendsWindows = options.PretendWindows
	return &Bridge{env: env, runtime: runtime}
}

// UseIdentity sets the client certificate and the trusted authorities for HTTPS requests. Call it before the first compile.
func (b *Bridge) UseIdentity(identity webclient.Identity) { b.runtime.Identity = identity }

// LibDirs returns the folders of the environment that hold Ruby.
func (b *Bridge) LibDirs() []string { return slices.Clone(b.runtime.LibDirs()) }

func libDirs(env *environment.Environment) []string {
	var dirs []string
	if own := filepath.Join(env.Dir, "lib"); env.Dir != "" && environment.Exists(own) {
		dirs = append(dirs, own)
	}
	for _, module := range env.ModulesWithRuby() {
		dirs = append(dirs, filepath.Join(module.Dir, "lib"))
	}
	return dirs
}

// Close stops the idle workers, and the others as their compiles end.
func (b *Bridge) Close() { b.runtime.Close() }

// compileState is the bridge's state for one compile.
type compileState struct {
	session *ruby.Session
	// firstCalls holds where each plugin was first called.
	firstCalls map[string]diag.Pos
	// renamedFacts maps the name of an instance variable to its fact, for facts whose names have characters that Ruby does
	// not allow.
	renamedFacts map[string]string
}

// compileOf returns the state of a scope's compile, and starts its Ruby session if it has none yet.
func (b *Bridge) compileOf(scope function.Scope) *compileState {
	c := function.State[compileState](scope)
	if c.session == nil {
		node := scope.Node()
		c.session = b.runtime.NewSession(ruby.Options{
			Context: scope.Context(), Changes: scope.Changes(), Kind: rubyClassOf, Debug: node.Debug, Timed: node.ExplainRuby,
			Spend: func(steps int) error { return scope.Spend(steps / rubyStepsPerStep) },
		})
		if node.ExplainRuby {
			c.firstCalls = map[string]diag.Pos{}
		}
	}
	return c
}

// call makes a request for Puppet code that stands at pos.
func (b *Bridge) call(scope function.Scope, pos diag.Pos, request ruby.Request) (value.Value, error) {
	c := b.compileOf(scope)
	if _, known := c.firstCalls[request.Plugin]; c.firstCalls != nil && !known {
		c.firstCalls[request.Plugin] = pos
	}
	request.Host = &host{bridge: b, scope: scope, pos: pos}
	return c.session.Call(request)
}

// PrepareInterpreter sets up what the first call of any plugin or template would otherwise wait for.
func (b *Bridge) PrepareInterpreter() {
	if !b.runtime.RealRuby && len(b.runtime.LibDirs()) > 0 {
		ruby.Prepare()
	}
}

// PrepareType is [Bridge.Prepare] for the file of a resource type.
func (b *Bridge) PrepareType(path string) {
	if !b.runtime.RealRuby {
		ruby.PrepareForTypes()
	}
	b.Prepare(path)
}

// Prepare parses a plugin's file ahead of its use, and caches it for all compiles. It drops any error, which the call
// that runs the file reports.
func (b *Bridge) Prepare(path string) {
	if b.runtime.RealRuby {
		return
	}
	ruby.Prepare()
	_, _ = b.runtime.Parse(path)
}

// HasRun reports whether a compile has run any Ruby.
func (*Bridge) HasRun(scope function.Scope) bool {
	return function.State[compileState](scope).session != nil
}

// ForCatalog converts any Ruby objects in a value to the form that a catalog carries.
func (b *Bridge) ForCatalog(scope function.Scope, v value.Value) value.Value {
	return b.compileOf(scope).session.ForCatalog(v)
}

// CheckLateChanges fails if Ruby has changed a value in a way that the compile could not follow.
func (b *Bridge) CheckLateChanges(scope function.Scope) error {
	return b.compileOf(scope).session.CheckLateChanges()
}

// Release ends a compile's use of Ruby.
func (*Bridge) Release(scope function.Scope) {
	c := function.State[compileState](scope)
	if c.session == nil {
		return
	}
	c.session.Close()
	if c.firstCalls != nil {
		for _, usage := range c.session.Usage() {
			scope.Log(c.firstCalls[usage.File], ExplainLevel, usage.String())
		}
	}
}

// Render runs a template in the scope of a call.
func (b *Bridge) Render(c *function.Call, template *ruby.Template, what string) (value.Value, error) {
	plugin := template.Source.Name
	if template.IsInline {
		// An inline template is identified by the position of its call. So refusals are remembered for each call, and their
		// number stays bounded even if the text differs for every node.
		plugin = c.Pos.String()
	}
	variables := &templateVariables{scope: c.Scope, visible: c.Scope.VisibleVariables(), compileState: b.compileOf(c.Scope)}
	request := ruby.Request{Plugin: plugin, What: what, Template: template, Args: value.Array{c.Scope}, Variables: variables}
	output, err := b.call(c.Scope, c.Pos, request)
	// A wrapped error comes from a function that the template called, and is located already.
	raised, isRaised := err.(*ruby.Error) //nolint:errorlint // See above.
	if isRaised && raised.Location.File != "" {
		return nil, diag.ErrorAt(raised.Location, "%w", templateError{raised})
	}
	return output, err
}

// templateError formats an exception without its location, for an error that already names the template's line.
type templateError struct{ raised *ruby.Error }

func (e templateError) Error() string { return e.raised.Message + " (" + e.raised.Class + ")" }
func (e templateError) Unwrap() error { return e.raised }

// errorForRuby wraps an error of a Puppet function or lambda, so that Ruby code can rescue only the errors that it
// could rescue under Puppet.
func errorForRuby(err error, class string) error {
	_, located := errors.AsType[*diag.Error](err)
	_, fatal := errors.AsType[ruby.Fatal](err)
	_, unknown := errors.AsType[value.UnknownError](err)
	switch {
	case err == nil || fatal:
		return err
	case unknown:
		return ruby.Fatal{Err: err}
	case errors.Is(err, function.ErrBreak):
		return ruby.Raise{Class: "StopIteration", Err: err}
	case !located:
		// A real error has a location by now. An error without a location is a jump, such as return().
		return ruby.Jump{Err: err}
	}
	return ruby.Raise{Class: class, Err: err}
}
