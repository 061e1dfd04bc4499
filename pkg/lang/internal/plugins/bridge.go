// Package plugins runs, in Ruby workers, what an environment's modules wrote in
// Ruby: functions, the definitions of types, and templates beyond the native engine.
//
// A worker serves one compile at a time, and only one environment ever. It is
// started when first needed, and kept for later compiles unless it breaks.
package plugins

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/internal/rubyworker"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// timeLimit is how long a plugin may run without calling back.
const timeLimit = 2 * time.Minute

// ExplainLevel is the level at which each use of Ruby is logged, once a compile.
const ExplainLevel = "ruby"

// Bridge holds an environment's workers. It is safe for concurrent use.
type Bridge struct {
	env *environment.Environment
	// cacheDir keeps the schemas of types between processes. It may be empty.
	cacheDir string

	mutex  sync.Mutex
	idle   []*rubyworker.Worker
	closed bool
}

// New returns a bridge, and starts nothing.
func New(env *environment.Environment, cacheDir string) *Bridge {
	return &Bridge{env: env, cacheDir: cacheDir}
}

// LibDirs returns the folders of an environment that hold Ruby.
func LibDirs(env *environment.Environment) []string {
	var dirs []string
	if env.Dir != "" {
		dirs = append(dirs, filepath.Join(env.Dir, "lib"))
	}
	for _, module := range env.Modules() {
		dirs = append(dirs, filepath.Join(module.Dir, "lib"))
	}
	return slices.DeleteFunc(dirs, func(dir string) bool { return !environment.Exists(dir) })
}

// session is one compile's use of Ruby.
type session struct {
	worker    *rubyworker.Worker
	functions map[string]*function.Dispatcher
	explained map[string]bool
}

func (b *Bridge) take(scope function.Scope) (*rubyworker.Worker, error) {
	for {
		b.mutex.Lock()
		last := len(b.idle) - 1
		if last < 0 {
			b.mutex.Unlock()
			return rubyworker.Start(rubyworker.Options{LibDirs: LibDirs(b.env), Limit: timeLimit})
		}
		worker := b.idle[last]
		b.idle = b.idle[:last]
		b.mutex.Unlock()
		// This also finds out whether it has died while idle.
		if _, err := worker.Call(scope.Context(), nil, "reset"); err == nil {
			return worker, nil
		}
		worker.Stop()
	}
}

// Release ends a compile's use of Ruby.
func (b *Bridge) Release(scope function.Scope) {
	worker := function.State[session](scope).worker
	if worker == nil {
		return
	}
	worker.Forget()
	b.mutex.Lock()
	keep := !worker.Broken() && !b.closed
	if keep {
		b.idle = append(b.idle, worker)
	}
	b.mutex.Unlock()
	if !keep {
		worker.Stop()
	}
}

// Close stops the idle workers, and the others as their compiles end.
func (b *Bridge) Close() {
	b.mutex.Lock()
	idle := b.idle
	b.idle, b.closed = nil, true
	b.mutex.Unlock()
	for _, worker := range idle {
		worker.Stop()
	}
}

// call runs an operation for something that is described by what, as in "the function f() is written in Ruby".
func (b *Bridge) call(scope function.Scope, pos diag.Pos, what, operation string, args ...value.Value) (value.Value, error) {
	s := function.State[session](scope)
	if s.worker == nil {
		var err error
		if s.worker, err = b.take(scope); errors.Is(err, rubyworker.ErrNoRuby) {
			return nil, fmt.Errorf("%s, and %w", what, function.ErrNeedsRuby)
		} else if err != nil {
			return nil, fmt.Errorf("%s, and %w", what, err)
		}
		s.explained = map[string]bool{}
	}
	if !s.explained[what] {
		s.explained[what] = true
		scope.Log(pos, ExplainLevel, what)
	}
	result, err := s.worker.Call(scope.Context(), (&callbacks{scope, pos, s.worker}).answer, operation, args...)
	if err != nil && s.worker.Broken() {
		return nil, fmt.Errorf("%s, and failed: %w", what, err)
	}
	return result, err
}

// Render renders a template in Ruby. Why says what the native engine lacks.
func (b *Bridge) Render(scope function.Scope, pos diag.Pos, source *diag.Source, why string) (string, error) {
	text, err := b.call(scope, pos, why, "render", value.String(source.Text), value.String(source.Name))
	if err != nil {
		return "", err
	}
	return text.String(), nil
}
