// Package filewatch says when files may have changed, from the kernel's events.
//
// It watches folders, not files, since editors replace a file by renaming another
// over it. It watches every folder on the way too, since any may be moved, or removed and made again.
package filewatch

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

const (
	// debounce is how long events are collected after the first, so that one save counts once.
	debounce = 100 * time.Millisecond
	// pollInterval is how often files are looked at while some folder cannot be watched.
	pollInterval = time.Second
)

// Watcher watches a set of files. It is not safe for concurrent use.
type Watcher struct {
	// kernel is nil while the system refuses to create a watcher.
	kernel *fsnotify.Watcher
	files  map[string]bool
	// dirs holds the folders to watch, and whether each is watched.
	dirs    map[string]bool
	polling bool
}

// Set replaces the files to watch, and starts watching folders that have been created since the last call. It reports whether anything is
// newly watched, since such a file may have changed unnoticed until now. After an error the watcher still works, by waking every second.
func (w *Watcher) Set(files []string) (grown bool, err error) {
	old := w.files
	dirs := map[string]bool{}
	w.files = make(map[string]bool, len(files))
	for _, path := range files {
		w.files[path] = true
		grown = grown || !old[path]
		for dir := filepath.Dir(path); ; dir = filepath.Dir(dir) {
			if _, listed := dirs[dir]; listed {
				break
			}
			dirs[dir] = w.dirs[dir]
		}
	}
	w.unwatch(func(dir string) bool {
		_, wanted := dirs[dir]
		return !wanted
	})
	w.dirs = dirs
	if w.kernel == nil {
		if w.kernel, err = fsnotify.NewWatcher(); err != nil {
			w.kernel = nil
			w.polling = true
			return false, err
		}
	}
	// Parents come first, so that a folder that is created meanwhile causes a notification.
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if dirs[dir] {
			continue
		}
		if failure := w.kernel.Add(dir); failure == nil {
			dirs[dir] = true
			grown = true
		} else if !safefs.IsMissing(failure) && err == nil {
			err = fmt.Errorf("%s: %w", dir, failure)
		}
	}
	w.polling = err != nil
	return grown, err
}

func (w *Watcher) unwatch(chosen func(dir string) bool) {
	for dir, watched := range w.dirs {
		if watched && chosen(dir) {
			// An error is ignored, since the kernel may have ended the watch already.
			_ = w.kernel.Remove(dir)
			w.dirs[dir] = false
		}
	}
}

// Wait returns when any file may have changed, or ctx ends. It lists the files that are known to have been touched; others may
// have been too. Call [Watcher.Set] before calling it again.
func (w *Watcher) Wait(ctx context.Context) (touched map[string]bool) {
	var notifications <-chan fsnotify.Event
	var failures <-chan error
	if w.kernel != nil {
		notifications = w.kernel.Events
		failures = w.kernel.Errors
	}
	timer := time.NewTimer(pollInterval)
	gathering := false
	if !w.polling {
		timer.Stop()
	}
	defer timer.Stop()
	touched = map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return touched
		case <-timer.C:
			return touched
		case err := <-failures:
			// Events were lost, as when the queue overflows, so every watch starts afresh.
			w.unwatch(func(string) bool { return err != nil })
		case event := <-notifications:
			path := filepath.Clean(event.Name)
			if _, isDir := w.dirs[path]; isDir && event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) {
				// The folder has been made, removed or moved, so the next Set must watch it and those below it anew.
				prefix := path + string(filepath.Separator)
				w.unwatch(func(dir string) bool { return dir == path || strings.HasPrefix(dir, prefix) })
			} else if w.files[path] {
				touched[path] = true
			} else {
				continue
			}
		}
		if !gathering {
			gathering = true
			timer.Reset(debounce)
		}
	}
}

// Close ends every watch.
func (w *Watcher) Close() {
	if w.kernel != nil {
		// Nothing is lost if this fails.
		_ = w.kernel.Close()
	}
}
