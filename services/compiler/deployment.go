package compiler

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bunraku-project/bunraku/internal/sys/memo"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/services/compiler/internal/codewatch"
)

const (
	// maxDeployWait is how long a call waits for a deploy to end.
	maxDeployWait = 2 * time.Minute
	maxAttempts   = 5
	// recheckEvery is how often a wait for stillness looks at the files.
	recheckEvery = 200 * time.Millisecond

	// Facts can name files to look up without end, and each answer is kept. So a
	// deployment is read afresh after a time, or after keeping roughly so many bytes.
	maxAge        = time.Hour
	maxWear       = 64 << 20
	wearPerLookup = 256
)

// deployment is one state of an environment's files, with all that has been worked out from it.
type deployment struct {
	name, dir string
	code      *lang.Environment
	// modules holds each module's folder, by the module's name.
	modules  map[string]string
	snapshot *codewatch.Snapshot
	opened   time.Time
	wear     atomic.Int64
	// codeDigest is set once a hold has called for it.
	codeDigest atomic.Pointer[string]
	// borrowed is for previews: see [deployment.noteBorrowed].
	borrowed atomic.Pointer[string]

	// listings holds a *listing for each puppet:/// path, and one for the plugins.
	listings sync.Map
	listing  memo.Locks[string]

	// users and used belong to the lock of [environments].
	users int
	used  time.Time
}

// deploymentHistory is what is remembered of an environment from one deployment to the next.
type deploymentHistory struct {
	landmarks landmarks
	// snapshot is no longer true, but goes on hearing which files are being written. It may be nil.
	snapshot *codewatch.Snapshot
}

// replaceSnapshot takes a snapshot over, and closes it when it is replaced in turn.
func (p *deploymentHistory) replaceSnapshot(next *codewatch.Snapshot) {
	if p.snapshot != nil {
		p.snapshot.Close()
	}
	p.snapshot = next
}

// openDeployment waits until an environment's files are still and whole, and opens it.
func openDeployment(ctx context.Context, cfg *Config, name, dir string, earlier *deploymentHistory) (*deployment, error) {
	options := cfg.Environment
	options.Name, options.Dir = cmp.Or(cfg.alias, name), dir
	for {
		d := &deployment{name: name, dir: dir, opened: time.Now()}
		roots := findRoots(cfg, options)
		var err error
		if d.snapshot, err = codewatch.Take(roots); err != nil {
			return nil, err
		}
		d.snapshot.Inherit(earlier.snapshot)
		earlier.replaceSnapshot(d.snapshot.Share())
		opened, err := d.open(ctx, cfg, options, roots, earlier)
		if opened {
			d.logOpened(cfg)
			return d, nil
		}
		d.close()
		if err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, d.errChanging()
		}
	}
}

// open returns neither true nor an error if the files have changed meanwhile.
func (d *deployment) open(ctx context.Context, cfg *Config, options lang.Options, roots []string, earlier *deploymentHistory) (opened bool, err error) {
	if still, err := d.settle(ctx, cfg); !still {
		return false, err
	}
	if closed, err := d.awaitWriters(ctx); !closed {
		return false, err
	}
	// Only what is read after the snapshot counts, so the environment is opened once more.
	options.OnRead = func(path string, isGlob bool) {
		d.noteBorrowed(cfg, path)
		d.willRead(path, isGlob, cfg.Settle)
	}
	d.code, err = lang.OpenEnvironment(options)
	if !slices.Equal(roots, rootsOf(cfg, d.dir, d.code)) || d.snapshot.Changed() {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	found := findLandmarks(cfg, d.dir, d.code)
	// What r10k has finished is whole, whatever it lacks.
	if vanished := found.checkKept(d.name, earlier.landmarks); vanished != nil && !d.isFinishedByR10K(earlier.landmarks.deployed) {
		if still, _ := d.stayStill(ctx, cfg.DeployPause); !still && ctx.Err() == nil {
			return false, nil
		}
		return false, vanished
	}
	earlier.landmarks, d.modules = found, d.code.ModuleDirs()
	for _, path := range d.code.CodePaths() {
		d.noteBorrowed(cfg, path)
	}
	return true, nil
}

// isFinishedByR10K reports whether the files are as r10k left them, in a deploy after the one that ended at before.
func (d *deployment) isFinishedByR10K(before time.Time) bool {
	finished := readR10K(d.dir).finished
	if finished.IsZero() || finished.Equal(before) || d.snapshot.Modified.After(finished) {
		return false
	}
	// The folder's own time is the only trace of a file that was removed from it.
	info, err := os.Stat(d.dir)
	return err == nil && !info.ModTime().After(finished)
}

// awaitWriters waits until no file is open for writing, and returns true, or until the files change.
func (d *deployment) awaitWriters(ctx context.Context) (closed bool, err error) {
	for path := d.snapshot.BeingWritten(); path != ""; path = d.snapshot.BeingWritten() {
		select {
		case <-ctx.Done():
			return false, fmt.Errorf("the environment '%s' is still being deployed: %s is open for writing", d.name, path)
		case <-time.After(recheckEvery):
		}
		if d.snapshot.Changed() {
			return false, nil
		}
	}
	return true, nil
}

func (d *deployment) errChanging() error {
	return fmt.Errorf("the environment '%s' is still being deployed: %s changed at %s", d.name, d.snapshot.Newest.Path, d.snapshot.Newest.Time.Format(time.RFC3339))
}

func (d *deployment) logOpened(cfg *Config) {
	cfg.Log.Debug().Str("environment", d.name).Msg("read an environment")
	if why := d.snapshot.Blind(); why != nil && len(cfg.EnvironmentPath) > 0 {
		cfg.Log.Warn().Str("environment", d.name).AnErr("reason", why).Msg("compiles will be slower, since each must look at every file")
	}
}

func findRoots(cfg *Config, options lang.Options) []string {
	code, err := lang.OpenEnvironment(options)
	if err == nil {
		defer code.Close()
	}
	return rootsOf(cfg, options.Dir, code)
}

// rootsOf lists what to watch. The code is nil if the environment cannot be opened.
func rootsOf(cfg *Config, dir string, code *lang.Environment) []string {
	var roots []string
	switch {
	case len(cfg.EnvironmentPath) > 0:
		roots = []string{dir}
	case dir != "":
		// A lone folder is somebody's working copy, which may also hold logs and state.
		for _, part := range []string{"environment.conf", "lib", "functions", "types", ".resource_types"} {
			roots = append(roots, filepath.Join(dir, part))
		}
	}
	if code != nil {
		for _, path := range code.CodePaths() {
			if path, err := filepath.Abs(path); err == nil {
				roots = append(roots, path)
			}
		}
	}
	return roots
}

// settle waits until the files have been still for long enough, and returns true, or until they change.
func (d *deployment) settle(ctx context.Context, cfg *Config) (still bool, err error) {
	period := cfg.Settle
	var r10k r10kState
	var unfinished error
	if len(cfg.EnvironmentPath) > 0 {
		if r10k = readR10K(d.dir); r10k.unfinished {
			unfinished = fmt.Errorf("r10k has not finished deploying the environment '%s': %s is not for the commit that is checked out; deploy it again", d.name, r10kRecord)
		} else if r10k.failed {
			return false, fmt.Errorf("r10k's last deploy of the environment '%s' failed, as %s says; deploy it again", d.name, r10kRecord)
		} else if isBeingCloned(d.dir) {
			unfinished = fmt.Errorf("the environment '%s' is a clone with nothing checked out; deploy it again", d.name)
		}
	}
	switch {
	case unfinished != nil:
		period = maxDeployWait
	case r10k.manages && d.snapshot.Modified.After(r10k.finished):
		period = max(period, cfg.DeployPause)
	}
	if still, err := d.stayStill(ctx, period); !still {
		return false, err
	}
	return unfinished == nil, unfinished
}

// stayStill waits until the files have been still for a period, and returns true, or until they change.
func (d *deployment) stayStill(ctx context.Context, period time.Duration) (still bool, err error) {
	for end := time.Now().Add(d.snapshot.Newest.Unsettled(period)); time.Now().Before(end); {
		select {
		case <-ctx.Done():
			return false, d.errChanging()
		case <-time.After(min(time.Until(end), recheckEvery)):
		}
		if d.snapshot.Changed() {
			return false, nil
		}
	}
	return true, nil
}

// willRead watches a file that a compile is about to read, and lets it settle first.
func (d *deployment) willRead(path string, isGlob bool, settle time.Duration) {
	d.wear.Add(int64(wearPerLookup + len(path)))
	if isGlob {
		d.snapshot.IncludeGlob(path)
	} else {
		time.Sleep(d.snapshot.Include(path).Unsettled(settle))
	}
}

func (d *deployment) isWorn() bool { return time.Since(d.opened) > maxAge || d.wear.Load() > maxWear }

func (d *deployment) close() {
	if d.code != nil {
		d.code.Close()
	}
	d.snapshot.Close()
}

// secrets returns a test, for one goroutine, of whether a type's schema marks a parameter as secret.
func (d *deployment) secrets() func(typeName, parameter string) bool {
	byType := map[string][]string{}
	return func(typeName, parameter string) bool {
		names, known := byType[typeName]
		if !known {
			if schema := d.code.Schema(typeName); schema != nil {
				for _, attribute := range schema.Attributes {
					if attribute.Secret {
						names = append(names, attribute.Name)
					}
				}
			}
			byType[typeName] = names
		}
		return slices.Contains(names, parameter)
	}
}
