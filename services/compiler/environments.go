package compiler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/sys/memo"
)

var errNoEnvironment = errors.New("there is no environment")

// environments keeps the current deployment of the environments that were used last.
type environments struct {
	cfg     *Config
	opening memo.Locks[string]

	mu      sync.Mutex
	current map[string]*deployment
	// histories are keyed by environment name. A history is taken out while its environment is being opened.
	histories map[string]*deploymentHistory
	stopped   bool
}

// locate returns an environment's folder, which is empty for code that stands alone.
func (e *environments) locate(name string) (string, error) {
	only := e.cfg.Environment
	if len(e.cfg.EnvironmentPath) == 0 {
		if name != only.Name {
			return "", fmt.Errorf("there is no environment %.80q: only '%s' is served", name, only.Name)
		}
		if only.Dir == "" {
			return "", nil
		}
		return filepath.Abs(only.Dir)
	}
	if err := bus.CheckEnvironment(name); err != nil {
		return "", err
	}
	for _, folder := range e.cfg.EnvironmentPath {
		dir := filepath.Join(folder, name)
		info, err := os.Stat(dir)
		if err == nil && info.IsDir() {
			return filepath.Abs(dir)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return "", fmt.Errorf("the environment '%s' cannot be read: %w", name, err)
		}
	}
	searched := strings.Join(e.cfg.EnvironmentPath, string(filepath.ListSeparator))
	return "", fmt.Errorf("%w '%s' in %s", errNoEnvironment, name, searched)
}

// use calls work with an environment as it is now. If the environment's files change during the call, it calls work
// again. So the last call has seen only one state of the files.
func (e *environments) use(ctx context.Context, name string, work func(*deployment) error) error {
	waitCtx, cancel := context.WithTimeout(ctx, maxDeployWait)
	defer cancel()
	for range maxAttempts {
		d, err := e.acquire(waitCtx, name)
		if err != nil {
			return err
		}
		changed := false
		func() {
			defer e.release(d)
			err = work(d)
			// The files are checked after an error too, since a half-deployed tree may have caused it.
			changed = d.snapshot.Changed()
			if changed || errors.Is(err, errCompileTimeout) {
				e.retire(d)
			}
		}()
		if !changed || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return fmt.Errorf("the environment '%s' changed during each of %d attempts to use it; does its code write into it?", name, maxAttempts)
}

// acquire returns an environment's current deployment, which it opens if need be. The caller must release it.
func (e *environments) acquire(ctx context.Context, name string) (*deployment, error) {
	dir, err := e.locate(name)
	if err != nil {
		return nil, err
	}
	if d := e.reuse(name, dir); d != nil {
		return d, nil
	}
	unlock, err := e.opening.Lock(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("the environment '%s' is still being deployed", name)
	}
	defer unlock()
	// Another call may have opened it while this one waited for the lock.
	if d := e.reuse(name, dir); d != nil {
		return d, nil
	}
	earlier := e.takeHistory(name)
	defer e.keepHistory(name, earlier)
	d, err := openDeployment(ctx, e.cfg, name, dir, earlier)
	if err != nil {
		return nil, err
	}
	e.keep(d)
	return d, nil
}

func (e *environments) takeHistory(name string) *deploymentHistory {
	e.mu.Lock()
	defer e.mu.Unlock()
	earlier := cmp.Or(e.histories[name], &deploymentHistory{})
	delete(e.histories, name)
	return earlier
}

// keepHistory puts an environment's history back. If there are too many, it stops the watches of environments that are
// no longer open.
func (e *environments) keepHistory(name string, latest *deploymentHistory) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.histories == nil {
		e.histories = map[string]*deploymentHistory{}
	}
	e.histories[name] = latest
	hasTooMany := len(e.histories) > e.cfg.MaxEnvironments
	for other, history := range e.histories {
		isClosed := other != name && e.current[other] == nil
		if e.stopped || hasTooMany && isClosed {
			history.replaceSnapshot(nil)
		}
	}
}

// reuse returns the cached deployment, if it still matches the files on disk.
func (e *environments) reuse(name, dir string) *deployment {
	e.mu.Lock()
	d := e.current[name]
	if d != nil {
		d.users++
		d.used = time.Now()
	}
	e.mu.Unlock()
	if d != nil && (d.dir != dir || d.isExpired() || d.snapshot.Changed()) {
		e.retire(d)
		e.release(d)
		return nil
	}
	return d
}

// keep makes a deployment current, in place of the one that has gone unused longest if need be.
func (e *environments) keep(d *deployment) {
	e.mu.Lock()
	// The caller is one user, and being current counts as another.
	d.users = 1
	d.used = time.Now()
	var oldest *deployment
	if !e.stopped {
		isFull := len(e.current) >= e.cfg.MaxEnvironments
		for _, other := range e.current {
			if isFull && (oldest == nil || other.used.Before(oldest.used)) {
				oldest = other
			}
		}
		e.current[d.name] = d
		d.users++
	}
	if oldest != nil {
		delete(e.current, oldest.name)
	}
	e.mu.Unlock()
	if oldest != nil {
		e.release(oldest)
	}
}

// names lists the environments that are kept.
func (e *environments) names() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Collect(maps.Keys(e.current))
}

// retire stops a deployment from being given to new compiles.
func (e *environments) retire(d *deployment) {
	e.mu.Lock()
	isCurrent := e.current[d.name] == d
	if isCurrent {
		delete(e.current, d.name)
	}
	e.mu.Unlock()
	if isCurrent {
		e.release(d)
	}
}

// release closes a deployment after its last use. Being current counts as a use.
func (e *environments) release(d *deployment) {
	e.mu.Lock()
	d.users--
	unused := d.users == 0
	e.mu.Unlock()
	if unused {
		d.close()
	}
}

func (e *environments) retireIf(should func(*deployment) bool) {
	var chosen []*deployment
	e.mu.Lock()
	for _, d := range e.current {
		if should(d) {
			chosen = append(chosen, d)
		}
	}
	e.mu.Unlock()
	for _, d := range chosen {
		e.retire(d)
	}
}

// sweep frees environments that nobody asks for any more, until ctx ends.
func (e *environments) sweep(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Minute):
			e.retireIf((*deployment).isExpired)
		}
	}
}

func (e *environments) stop() {
	e.mu.Lock()
	e.stopped = true
	for _, history := range e.histories {
		history.replaceSnapshot(nil)
	}
	e.mu.Unlock()
	e.retireIf(func(*deployment) bool { return true })
}
