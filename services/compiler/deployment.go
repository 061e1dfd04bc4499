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
	// maxAttempts is how often a compile is tried while the code keeps changing under it.
	maxAttempts = 5
	// recheckInterval is how often the files are checked during a wait for them to stop changing.
	recheckInterval = 200 * time.Millisecond

	// A deployment caches each lookup of a file, and facts can name any number of files. So it is opened afresh after
	// maxAge, or once it has cached about maxCachedBytes. Each lookup counts as bytesPerLookup and the length of its
	// path.
	maxAge         = time.Hour
	maxCachedBytes = 64 << 20
	bytesPerLookup = 256
)

// deployment is one state of an environment's files, with everything that has been parsed or cached from them.
type deployment struct {
	name, dir string
	code      *lang.Environment
	// modules holds each module's folder, by the module's name.
	modules     map[string]string
	snapshot    *codewatch.Snapshot
	opened      time.Time
	cachedBytes atomic.Int64
	// codeDigest caches the result of [codeDigests.of]. It is needed only while a job holds new code back from nodes.
	codeDigest atomic.Pointer[string]
	// isRolloutEnsured says that [Service.ensureRollout] has succeeded.
	isRolloutEnsured atomic.Bool
	// foreignDir is for previews: see [deployment.noteForeignPath].
	foreignDir atomic.Pointer[string]

	// listings holds a *listing for each puppet:/// path, and one for the plugins.
	listings sync.Map
	// listingLocks lets only one compile at a time make the listing for a key.
	listingLocks memo.Locks[string]

	// users and used are guarded by the lock of [environments].
	users int
	used  time.Time
}

// deploymentHistory is the state of an environment that is carried from one deployment to the next.
type deploymentHistory struct {
	landmarks landmarks
	// snapshot is out of date, but is kept because its watches still report which files are being written. It may be
	// nil.
	snapshot *codewatch.Snapshot
}

// replaceSnapshot closes the snapshot that is kept, and keeps the next one, which may be nil.
func (h *deploymentHistory) replaceSnapshot(next *codewatch.Snapshot) {
	if h.snapshot != nil {
		h.snapshot.Close()
	}
	h.snapshot = next
}

// openDeployment waits until an environment's files have stopped changing and look complete, and opens it.
func openDeployment(ctx context.Context, cfg *Config, name, dir string, earlier *deploymentHistory) (*deployment, error) {
	options := cfg.Environment
	options.Name = cmp.Or(cfg.alias, name)
	options.Dir = dir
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

// open makes one attempt to open the environment. It returns false and no error if the files have changed meanwhile.
func (d *deployment) open(
	ctx context.Context, cfg *Config, options lang.Options, roots []string, earlier *deploymentHistory,
) (opened bool, err error) {
	if isUnchanged, err := d.settle(ctx, cfg); !isUnchanged {
		return false, err
	}
	if closed, err := d.awaitWriters(ctx); !closed {
		return false, err
	}
	// findRoots opened the environment before the snapshot was taken, so the files that it read may have changed. The
	// environment is opened once more.
	options.OnRead = func(path string, isGlob bool) {
		d.noteForeignPath(cfg, path)
		d.watchBeforeRead(path, isGlob, cfg.Settle)
	}
	d.code, err = lang.OpenEnvironment(options)
	// A change is looked for before the error, since the change may have caused the error.
	hasSameRoots := slices.Equal(roots, rootsOf(cfg, d.dir, d.code))
	if !hasSameRoots || d.snapshot.Changed() {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	found := findLandmarks(cfg, d.dir, d.code)
	// A deploy that r10k has finished counts as complete, even if it lacks a landmark.
	vanished := found.checkKept(d.name, earlier.landmarks)
	if vanished != nil && !d.isFinishedByR10K(earlier.landmarks.deployed) {
		// The deploy may only have paused. If the files change soon, the caller tries again.
		if isUnchanged, _ := d.waitUnchanged(ctx, cfg.DeployPause); !isUnchanged && ctx.Err() == nil {
			return false, nil
		}
		return false, vanished
	}
	earlier.landmarks = found
	d.modules = d.code.ModuleDirs()
	for _, path := range d.code.CodePaths() {
		d.noteForeignPath(cfg, path)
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
		case <-time.After(recheckInterval):
		}
		if d.snapshot.Changed() {
			return false, nil
		}
	}
	return true, nil
}

func (d *deployment) errChanging() error {
	newest := d.snapshot.Newest
	return fmt.Errorf("the environment '%s' is still being deployed: %s changed at %s", d.name, newest.Path, newest.Time.Format(time.RFC3339))
}

func (d *deployment) logOpened(cfg *Config) {
	cfg.Log.Debug().Str("environment", d.name).Msg("read an environment")
	if why := d.snapshot.WatchError(); why != nil && len(cfg.EnvironmentPath) > 0 {
		cfg.Log.Warn().Str("environment", d.name).AnErr("reason", why).Msg("compiles will be slower, since each must look at every file")
	}
}

// findRoots opens an environment only to learn which files and folders must be watched.
func findRoots(cfg *Config, options lang.Options) []string {
	code, err := lang.OpenEnvironment(options)
	if err == nil {
		defer code.Close()
	}
	return rootsOf(cfg, options.Dir, code)
}

// rootsOf lists the files and folders to watch. The code is nil if the environment cannot be opened.
func rootsOf(cfg *Config, dir string, code *lang.Environment) []string {
	var roots []string
	switch {
	case len(cfg.EnvironmentPath) > 0:
		roots = []string{dir}
	case dir != "":
		// A single folder with no environment path is somebody's working copy. It may also hold logs and state, so
		// only its code is watched.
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

// settle waits until the files have been unchanged for long enough, and returns true. It returns false as soon as they
// change, or with an error if the deploy is unfinished.
func (d *deployment) settle(ctx context.Context, cfg *Config) (isUnchanged bool, err error) {
	period := cfg.Settle
	var r10k r10kState
	var unfinished error
	if len(cfg.EnvironmentPath) > 0 {
		r10k = readR10K(d.dir)
		switch {
		case r10k.unfinished:
			unfinished = fmt.Errorf("r10k has not finished deploying the environment '%s': %s is not for the commit that is checked out; deploy it again", d.name, r10kRecord)
		case r10k.failed:
			return false, fmt.Errorf("r10k's last deploy of the environment '%s' failed, as %s says; deploy it again", d.name, r10kRecord)
		case isBeingCloned(d.dir):
			unfinished = fmt.Errorf("the environment '%s' is a clone with nothing checked out; deploy it again", d.name)
		}
	}
	switch {
	case unfinished != nil:
		period = maxDeployWait
	case r10k.manages && d.snapshot.Modified.After(r10k.finished):
		period = max(period, cfg.DeployPause)
	}
	if isUnchanged, err := d.waitUnchanged(ctx, period); !isUnchanged {
		return false, err
	}
	return unfinished == nil, unfinished
}

// waitUnchanged waits until the files have been unchanged for a period, and returns true. It returns false as soon as
// they change.
func (d *deployment) waitUnchanged(ctx context.Context, period time.Duration) (isUnchanged bool, err error) {
	remaining := d.snapshot.Newest.Unsettled(period)
	end := time.Now().Add(remaining)
	for time.Now().Before(end) {
		select {
		case <-ctx.Done():
			return false, d.errChanging()
		case <-time.After(min(time.Until(end), recheckInterval)):
		}
		if d.snapshot.Changed() {
			return false, nil
		}
	}
	return true, nil
}

// watchBeforeRead watches a file that a compile is about to read, and lets it settle first.
func (d *deployment) watchBeforeRead(path string, isGlob bool, settle time.Duration) {
	d.cachedBytes.Add(int64(bytesPerLookup + len(path)))
	if isGlob {
		d.snapshot.IncludeGlob(path)
	} else {
		stamp := d.snapshot.Include(path)
		time.Sleep(stamp.Unsettled(settle))
	}
}

func (d *deployment) isExpired() bool {
	return time.Since(d.opened) > maxAge || d.cachedBytes.Load() > maxCachedBytes
}

func (d *deployment) close() {
	if d.code != nil {
		d.code.Close()
	}
	d.snapshot.Close()
}

// secrets returns a function that reports whether a type's schema marks a parameter as secret. The function is not
// safe for concurrent use.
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
