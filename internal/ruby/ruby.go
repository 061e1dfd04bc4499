// Package ruby runs the Ruby of modules: functions, Hiera back ends, templates,
// custom facts and the declarations of types.
//
// Each call is first made in the interpreter of package vm. The interpreter "refuses" code that it does not implement.
// The call is then made again in a worker, a process of real Ruby, and so are the later calls of the same plugin. Both
// run the same plugin API, which is in the folder api. That API reaches the compile by asking a [Host] a [Question].
// Each answer is recorded in a journal, and the worker is answered from the journal, so that no side effect happens
// twice.
//
// A [Runtime] belongs to an environment, and a [Session] to one compile or one gathering of facts.
package ruby

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/api"
	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib"
	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/ruby/webclient"
	"github.com/bunraku-project/bunraku/internal/ruby/worker"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// timeLimit is how long a plugin may run in a worker without calling back.
const timeLimit = 2 * time.Minute

// ErrNoRuby is the cause of an error about code that needs real Ruby on a machine that has no Ruby.
var ErrNoRuby = worker.ErrNoRuby

// Library returns all the classes of the interpreter. It is built once, and never changes.
var Library = sync.OnceValue(func() *vm.Library {
	return vm.NewLibrary(slices.Concat(core.Definitions(), stdlib.Definitions())...)
})

// Prepare builds the library and parses the API in advance, so that the first call into the interpreter need not.
func Prepare() {
	Library()
	api.ParseUsualFiles()
}

// PrepareForTypes is [Prepare] for the part of the API that the declarations of types use.
func PrepareForTypes() { api.ParseTypeFiles() }

// Runtime holds the state that the sessions of one environment share. It is safe for concurrent use.
type Runtime struct {
	libDirs func() []string
	hasRuby func() bool
	// RealRuby, if it is set before the first session, sends every call to a worker.
	RealRuby bool
	// PretendsWindows, if it is set before the first session, gives File the separators of Windows, by which plugins
	// tell the platform. It is for rspec-puppet, which does that for a node with the facts of Windows.
	PretendsWindows bool
	// Identity, if it is set before the first session, gives the client certificate and the trusted authorities for plugins'
	// HTTPS requests.
	Identity webclient.Identity
	// programs holds the *syntax.Program of each file that has been read.
	programs sync.Map
	memo     vm.Memo
	// inModule caches the result of isInModule for each path.
	inModule sync.Map
	// refusals holds, for each plugin that the interpreter has refused, the error that says why.
	refusals sync.Map

	mutex  sync.Mutex
	idle   []*worker.Worker
	closed bool
}

// NewRuntime returns a runtime, and starts nothing. LibDirs lists the lib folders of the environment, and is called at most once.
func NewRuntime(libDirs func() []string) *Runtime {
	return &Runtime{libDirs: sync.OnceValue(libDirs), hasRuby: sync.OnceValue(worker.IsInstalled)}
}

// LibDirs returns the lib folders of the environment.
func (r *Runtime) LibDirs() []string { return r.libDirs() }

// Parse returns the tree of a script, or of a file of the API.
func (r *Runtime) Parse(path string) (*syntax.Program, error) {
	if name, internal := strings.CutPrefix(path, vm.InternalPrefix); internal {
		return api.Program(name)
	}
	if known, found := r.programs.Load(path); found {
		return known.(*syntax.Program), nil
	}
	program, err := vm.ParseFile(path)
	if err == nil {
		r.programs.Store(path, program)
	}
	return program, err
}

// takeWorker returns a worker that serves nobody else, and has forgotten its last session.
func (r *Runtime) takeWorker(ctx context.Context) (*worker.Worker, error) {
	for {
		r.mutex.Lock()
		last := len(r.idle) - 1
		if last < 0 {
			r.mutex.Unlock()
			return worker.Start(worker.Options{LibDirs: r.libDirs(), API: apiSources(), Limit: timeLimit})
		}
		taken := r.idle[last]
		r.idle = r.idle[:last]
		r.mutex.Unlock()
		// This also finds out whether it has died while idle.
		if _, err := taken.Call(ctx, nil, "reset"); err == nil {
			return taken, nil
		}
		taken.Stop()
	}
}

func apiSources() []*diag.Source {
	var sources []*diag.Source
	for _, name := range api.WorkerFiles() {
		sources = append(sources, api.Source(name))
	}
	return sources
}

func (r *Runtime) releaseWorker(used *worker.Worker) {
	used.Forget()
	r.mutex.Lock()
	keep := !used.Broken() && !r.closed
	if keep {
		r.idle = append(r.idle, used)
	}
	r.mutex.Unlock()
	if !keep {
		used.Stop()
	}
}

// Close stops the idle workers, and stops the busy workers as their sessions end.
func (r *Runtime) Close() {
	r.mutex.Lock()
	idle := r.idle
	r.idle = nil
	r.closed = true
	r.mutex.Unlock()
	for _, waiting := range idle {
		waiting.Stop()
	}
}
