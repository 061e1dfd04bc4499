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

// Library is a worker that loads Puppet's Ruby library in the background, while facts are gathered and the catalog is compiled.
type Library struct {
	libDirs []string
	cancel  context.CancelFunc
	// loaded is closed once worker and err are set.
	loaded chan struct{}
	worker *worker.Worker
	err    error
}

// cacheDir returns the folder of Ruby's caches. The path is absolute if possible, since a provider may change the working folder.
func cacheDir(varDir string) string {
	dir := filepath.Join(varDir, "cache", "ruby")
	if absolute, err := filepath.Abs(dir); err == nil {
		return absolute
	}
	return dir
}

// preloadMarker returns the path of an empty file that exists if the last run needed the library.
func preloadMarker(varDir string) string { return filepath.Join(cacheDir(varDir), "wanted") }

// Preload starts to load the library if the last run with this varDir needed it. Otherwise it returns nil, which may be closed too.
func Preload(libDirs []string, varDir string) *Library {
	if _, err := os.Stat(preloadMarker(varDir)); err != nil || varDir == "" {
		return nil
	}
	return load(libDirs, varDir)
}

func load(libDirs []string, varDir string) *Library {
	ctx, cancel := context.WithCancel(context.Background())
	l := &Library{libDirs: libDirs, cancel: cancel, loaded: make(chan struct{})}
	options := worker.Options{LibDirs: libDirs, Limit: providerTimeout}
	// On Windows the worker cannot tell whether others may write to a file.
	if varDir != "" && runtime.GOOS != "windows" && os.MkdirAll(cacheDir(varDir), 0o700) == nil {
		options.Bytecode = filepath.Join(cacheDir(varDir), "bytecode")
	}
	go func() {
		defer close(l.loaded)
		l.worker, l.err = worker.Start(options)
		if l.err == nil {
			_, l.err = l.worker.Call(ctx, nil, "boot", value.String(varDir))
		}
	}()
	return l
}

// isFor reports whether the library is still unused, and was loaded for these modules.
func (l *Library) isFor(libDirs []string) bool {
	return l != nil && l.cancel != nil && slices.Equal(l.libDirs, libDirs)
}

// take waits until the library is loaded, and returns its worker. The caller must stop the worker.
func (l *Library) take(ctx context.Context) (*worker.Worker, error) {
	select {
	case <-l.loaded:
	case <-ctx.Done():
		l.Close()
		return nil, context.Cause(ctx)
	}
	if l.err != nil {
		l.Close()
		return nil, withInstallHint(l.err)
	}
	l.cancel()
	l.cancel = nil
	return l.worker, nil
}

// withInstallHint adds to a "no Ruby" error the names of the packages that have Puppet's library.
func withInstallHint(err error) error {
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
