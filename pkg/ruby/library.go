package ruby

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/worker"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Library is Puppet's library, loading in a worker while the run does something else.
type Library struct {
	libDirs []string
	cancel  context.CancelFunc
	// loaded is closed once worker and err are set.
	loaded chan struct{}
	worker *worker.Worker
	err    error
}

// cacheDir is absolute if it can be, since a provider may change the working folder.
func cacheDir(varDir string) string {
	dir := filepath.Join(varDir, "cache", "ruby")
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

// wantedMark is there if the last run needed the library.
func wantedMark(varDir string) string { return filepath.Join(cacheDir(varDir), "wanted") }

// Preload starts to load the library if the last run with this varDir needed it. Otherwise it returns nil, which may be closed too.
func Preload(libDirs []string, varDir string) *Library {
	if _, err := os.Stat(wantedMark(varDir)); err != nil || varDir == "" {
		return nil
	}
	return load(libDirs, varDir)
}

func load(libDirs []string, varDir string) *Library {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Library{libDirs: libDirs, cancel: cancel, loaded: make(chan struct{})}
	options := worker.Options{LibDirs: libDirs, Limit: providerLimit}
	// On Windows the worker cannot tell whether others may write to a file.
	if varDir != "" && runtime.GOOS != "windows" && os.MkdirAll(cacheDir(varDir), 0o700) == nil {
		options.Bytecode = filepath.Join(cacheDir(varDir), "bytecode")
	}
	go func() {
		defer close(l.loaded)
		if l.worker, l.err = worker.Start(options); l.err == nil {
			_, l.err = l.worker.Call(ctx, nil, "boot", value.String(varDir))
		}
	}()
	return l
}

// isFor reports whether the library is still unused, and was loaded for these modules.
func (l *Library) isFor(libDirs []string) bool {
	return l != nil && l.cancel != nil && slices.Equal(l.libDirs, libDirs)
}

// take waits for the worker, which is then the caller's to stop.
func (l *Library) take(ctx context.Context) (*worker.Worker, error) {
	select {
	case <-l.loaded:
	case <-ctx.Done():
		l.Close()
		return nil, context.Cause(ctx)
	}
	if l.err != nil {
		l.Close()
		return nil, withPackages(l.err)
	}
	l.cancel()
	l.cancel = nil
	return l.worker, nil
}

func withPackages(err error) error {
	if errors.Is(err, worker.ErrNoRuby) {
		return fmt.Errorf("%w, and for a module's types also puppet-agent (Debian, Ubuntu), puppet (Fedora, EPEL) or openvox-agent", err)
	}
	return err
}

// Close stops the worker, unless a run has taken it.
func (l *Library) Close() {
	if l == nil || l.cancel == nil {
		return
	}
	l.cancel()
	l.cancel = nil
	<-l.loaded
	if l.worker != nil {
		l.worker.Stop()
	}
}
