package compiler

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bunraku-project/bunraku/internal/memo"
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

// openDeployment waits until an environment's files are still, and opens it.
func openDeployment(ctx context.Context, cfg *Config, name, dir string) (*deployment, error) {
	options := cfg.Environment
	options.Name, options.Dir = cmp.Or(cfg.alias, name), dir
	for {
		d := &deployment{name: name, dir: dir, opened: time.Now()}
		roots := findRoots(cfg, options)
		var err error
		if d.snapshot, err = codewatch.Take(roots); err != nil {
			return nil, err
		}
		still, err := d.settle(ctx, cfg)
		if still {
			// Only what is read after the snapshot counts, so the environment is opened once more.
			watched := options
			watched.OnRead = func(path string, isGlob bool) {
				d.noteBorrowed(cfg, path)
				d.willRead(path, isGlob, cfg.Settle)
			}
			d.code, err = lang.OpenEnvironment(watched)
			still = slices.Equal(roots, rootsOf(cfg, dir, d.code)) && !d.snapshot.Changed()
			if still && err == nil {
				d.modules = d.code.ModuleDirs()
				for _, path := range d.code.CodePaths() {
					d.noteBorrowed(cfg, path)
				}
				d.logOpened(cfg)
				return d, nil
			}
			if !still {
				err = nil
			}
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

func (d *deployment) errChanging() error {
	return fmt.Errorf("the environment '%s' is still being deployed: %s changed at %s", d.name, d.snapshot.Newest.Path, d.snapshot.Newest.Time.Format(time.RFC3339))
}

func (d *deployment) logOpened(cfg *Config) {
	cfg.Log.Debug().Str("environment", d.name).Msg("read an environment")
	if why := d.snapshot.Blind(); why != nil && len(cfg.EnvironmentPath) > 0 {
		cfg.Log.Warn().Str("environment", d.name).AnErr("reason", why).Msg("compiles will be slower, since each must look at every file")
	}
	if readR10K(d.dir).failed {
		cfg.Log.Warn().Str("environment", d.name).Msg("r10k's last deploy reported a failure")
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
	return unfinished == nil, unfinished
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
