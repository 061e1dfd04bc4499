// Package worker runs Ruby in another process, and talks to it.
//
// The Ruby side, in the folder ruby, is embedded and sent when a worker starts.
// docs/internals/ruby.md describes the protocol.
package worker

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

//go:embed ruby/*.rb
var sources embed.FS

// boot is the script that Ruby starts with. It reads the settings, which include our Ruby files, from standard input, and runs
// those files. It reads an exact number of bytes without buffering, because the first call may follow at once.
const boot = `require 'json'; require 'rbconfig'
text, size = ''.b, Integer(ARGV.shift)
text << $stdin.sysread(size - text.size) while text.size < size
settings = JSON.parse(text.force_encoding('UTF-8'))
settings['files'].each do |name, text|
  eval(text, TOPLEVEL_BINDING.dup, name)
  Bunraku::Worker.current = Bunraku::Worker.new(settings) if name == 'bunraku/worker.rb'
end
settings['services'].each { |name| Bunraku::Worker.current.serve(Bunraku.const_get(name).new) }
Bunraku::Worker.current.run`

const (
	// killGrace is how long after its limit a worker has to say where it hangs.
	killGrace = 5 * time.Second
	// keptOutput is how many bytes of a worker's standard error are kept, to show if it dies.
	keptOutput = 2000
)

// ErrNoRuby says that there is no Ruby to start.
var ErrNoRuby = errors.New("no ruby is on the PATH; install the package ruby (2.7 or later)")

// Options describe a worker.
type Options struct {
	// LibDirs are the lib folders of one environment.
	LibDirs []string
	// API is the files of the plugin API, which need only Ruby. Without them the worker starts on Puppet's own library, to
	// apply resources or process reports.
	API []*diag.Source
	// Limit is how long Ruby may run without sending a message.
	Limit time.Duration
	// Bytecode, if set, is the file that keeps the compiled form of Puppet's library.
	Bytecode string
}

// Worker is one Ruby process. One goroutine uses it at a time.
type Worker struct {
	limit   time.Duration
	process *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader
	printed tailBuffer
	// broken is the reason that the worker can take no more calls, or nil.
	broken error

	// handles are the Go values that Ruby refers to by number. handleNumbers finds the number of a value that is a pointer.
	handles       []value.Value
	handleNumbers map[value.Value]value.Integer
	// forgotten counts the handles of earlier compiles, whose numbers are never used again.
	forgotten int
	// relayed are the errors that handlers returned to Ruby. Ruby refers to them by their index.
	relayed []error
}

// Start starts a worker. It ends by itself when this process does.
func Start(options Options) (*Worker, error) {
	forProviders := options.API == nil
	program, err := findRuby(forProviders)
	if err != nil {
		return nil, err
	}
	encodedSettings := value.AppendJSON(nil, settings(options))
	w := &Worker{limit: options.Limit, handleNumbers: map[value.Value]value.Integer{}}
	w.process = exec.Command(program, "--disable-gems", "-W0", "-EUTF-8", "-e", boot, strconv.Itoa(len(encodedSettings)))
	w.process.Stderr = &w.printed
	w.process.WaitDelay = time.Second
	detach(w.process)
	input, inputErr := w.process.StdinPipe()
	output, outputErr := w.process.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	if err := w.process.Start(); err != nil {
		return nil, fmt.Errorf("ruby does not start: %w", err)
	}
	w.input = input
	w.output = bufio.NewReaderSize(output, 64<<10)
	// A failure shows at the first call, along with Ruby's output.
	_, _ = input.Write(encodedSettings)
	return w, nil
}

// IsInstalled reports whether there is a Ruby to start for the plugin API.
func IsInstalled() bool {
	const forProviders = false
	_, err := findRuby(forProviders)
	return err == nil
}

// findRuby returns the path of Ruby. For providers it prefers the Ruby of Puppet's own packages, which has Puppet's library.
func findRuby(providers bool) (string, error) {
	programs := []string{"ruby"}
	if providers {
		programs = []string{"/opt/puppetlabs/puppet/bin/ruby", "ruby"}
	}
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path, nil
		}
	}
	return "", ErrNoRuby
}

// settings returns the settings that the boot script reads. The Ruby files are in the order in which they must be run.
func settings(options Options) *value.Hash {
	files := value.NewHash(8)
	add := func(names ...string) {
		for _, name := range names {
			// The names are those of the embedded files.
			text, _ := sources.ReadFile("ruby/" + name)
			files.Put("bunraku/"+name, value.String(text))
		}
	}
	add("wire.rb", "worker.rb")
	services := value.Strings("Applying", "Reporting")
	if options.API == nil {
		add("bytecode.rb", "library.rb", "assignments.rb", "declarations.rb", "run_catalog.rb")
		add("relationships.rb", "isolation.rb", "providers.rb", "reports.rb")
	} else {
		add("lending.rb", "libraries.rb")
		for _, source := range options.API {
			files.Put(source.Name, value.String(source.Text))
		}
		add("plugins.rb")
		services = value.Strings("Plugins")
	}
	return value.NewHash(4).
		Put("files", files).
		Put("services", services).
		Put("lib_dirs", value.Strings(options.LibDirs...)).
		Put("limit", value.Float(options.Limit.Seconds())).
		Put("bytecode", value.String(options.Bytecode))
}

// write ignores a failure: the worker has died, and the next read reports that, along with the worker's output.
func (w *Worker) write(message value.Value) {
	line := append(value.AppendJSON(nil, message), '\n')
	_, _ = w.input.Write(line)
}

// read returns the next message. If the context ends or the limit passes first, it kills the worker, which ends the wait.
func (w *Worker) read(ctx context.Context) (value.Array, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, w.limit+killGrace, fmt.Errorf("it gave no answer in %s", w.limit))
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { kill(w.process.Process) })
	defer stopWatching()
	line, err := w.output.ReadBytes('\n')
	if err != nil {
		cause := context.Cause(ctx)
		w.Stop()
		if cause != nil {
			return nil, fmt.Errorf("the Ruby worker was stopped: %w", cause)
		}
		printed := cmp.Or(w.printed.String(), "it printed nothing")
		return nil, fmt.Errorf("the Ruby worker ended (%s): %s", w.process.ProcessState, printed)
	}
	parsed, err := value.ParseJSON(line)
	message, ok := parsed.(value.Array)
	if !ok || len(message) < 2 {
		return nil, errors.Join(errors.New("the Ruby worker gave an answer that cannot be read"), err)
	}
	return message, nil
}

// Broken reports whether the worker has to be replaced.
func (w *Worker) Broken() bool { return w.broken != nil }

// Stop ends the process.
func (w *Worker) Stop() {
	if w.broken == nil {
		w.broken = errors.New("the Ruby worker has been stopped")
	}
	if w.process.ProcessState == nil {
		_ = w.input.Close()
		// An idle worker ends when its input does.
		timer := time.AfterFunc(time.Second, func() { kill(w.process.Process) })
		_ = w.process.Wait()
		timer.Stop()
	}
}

// tailBuffer keeps the end of a worker's output.
type tailBuffer struct {
	mutex sync.Mutex
	text  []byte
}

func (t *tailBuffer) Write(data []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.text = append(t.text, data...)
	t.text = t.text[max(0, len(t.text)-keptOutput):]
	return len(data), nil
}

func (t *tailBuffer) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return strings.TrimSpace(string(t.text))
}
