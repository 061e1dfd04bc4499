// Package codewatch tells whether any file below some folders has changed.
//
// A [Snapshot] decides by comparing each file's [Stamp], which takes a walk over every file. Where the kernel reports changes through
// inotify, it walks only after a report. The reports are read when [Snapshot.Changed] is called and not in the background, so the answer
// never lags. [Content] also gives a digest of the files' contents.
package codewatch

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyglob"
)

// maxTimeBetweenWalks forces a walk now and then, for the changes that the kernel does not report: a write through a hard link elsewhere or
// through a memory map, or a new mount.
const maxTimeBetweenWalks = time.Minute

// Snapshot is the state of some trees at one time. It is safe for concurrent use.
type Snapshot struct {
	// Newest is the file that changed last.
	Newest Change
	// Modified is the latest time of modification below the first root.
	Modified time.Time

	roots []string
	sum   [sha256.Size]byte
	// recent are the regular files that changed last.
	recent []Change

	mu sync.Mutex
	// extraOwners counts the calls of Share that no call of Close has matched yet.
	extraOwners int
	// notifier is nil if every check must walk the files, and watchErr then says why.
	notifier *notifier
	watchErr error
	// anchors are the paths, such as links and roots, whose target can change without a report from the kernel.
	anchors map[string]anchor
	// files and globs have been added by Include and IncludeGlob.
	files   map[string]Stamp
	globs   map[string][]string
	changed bool
	// reported is set if the kernel has reported something since the last walk.
	reported bool
	// checked and walked are when the last check and the last walk began.
	checked, walked time.Time
}

// Change says when a file changed.
type Change struct {
	Path string
	Time time.Time
}

// Take notes the state of files or folders, given by absolute paths. They need not exist.
func Take(roots []string) (*Snapshot, error) { return take(roots, nil) }

func take(roots []string, visit visitor) (*Snapshot, error) {
	s := &Snapshot{roots: roots, anchors: map[string]anchor{}, files: map[string]Stamp{}, globs: map[string][]string{}}
	s.notifier, s.watchErr = newNotifier()
	w, err := s.walk(visit)
	if err != nil {
		s.Close()
		return nil, err
	}
	s.sum = w.sum()
	s.Newest = w.newest
	s.Modified = w.modified
	s.recent = newest(w.recent)
	return s, nil
}

// Share returns the snapshot, which then takes one more call of Close to be closed.
func (s *Snapshot) Share() *Snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.extraOwners++
	return s
}

// Close frees the kernel's watches.
func (s *Snapshot) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.extraOwners > 0 {
		s.extraOwners--
		return
	}
	s.stopWatching(os.ErrClosed)
}

// WatchError says why each call of Changed must walk every file, or returns nil.
func (s *Snapshot) WatchError() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.watchErr
}

// Changed reports whether anything has changed between Take and this call. Calls
// that wait together share one check.
func (s *Snapshot) Changed() bool {
	asked := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.changed && !s.checked.After(asked) {
		s.checked = time.Now()
		s.changed = s.check()
	}
	return s.changed
}

// check reports whether anything differs from the snapshot. The caller holds s.mu.
func (s *Snapshot) check() bool {
	for path, was := range s.anchors {
		if anchorOf(path) != was {
			return true
		}
	}
	for pattern, was := range s.globs {
		if !slices.Equal(rubyglob.Glob(pattern), was) {
			return true
		}
	}
	if s.notifier != nil {
		s.drain()
	}
	if s.notifier != nil && !s.reported && time.Since(s.walked) < maxTimeBetweenWalks {
		return false
	}
	s.reported = false
	for path, was := range s.files {
		if s.watchFile(path) != was {
			return true
		}
	}
	w, err := s.walk(nil)
	return err != nil || w.sum() != s.sum
}

// Include adds a file, which need not exist, as it is now. It returns the file's
// stamp, or a zero one if the snapshot covered it already.
func (s *Snapshot) Include(path string) Stamp {
	path, err := filepath.Abs(path)
	if err != nil || s.covers(path) {
		return Stamp{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.files[path]; !known {
		s.files[path] = s.watchFile(path)
		s.noteIfOpen(path)
	}
	return s.files[path]
}

// IncludeGlob adds the list of paths that match a pattern.
func (s *Snapshot) IncludeGlob(pattern string) {
	if s.covers(filepath.Clean(pattern)) && !strings.Contains(pattern, "..") {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, known := s.globs[pattern]; !known {
		s.globs[pattern] = rubyglob.Glob(pattern)
	}
}

// covers reports whether the walk is sure to visit a path.
func (s *Snapshot) covers(path string) bool {
	const separator = string(filepath.Separator)
	mayBeSkipped := func(name string) bool { return name == gitFolder || holdsNoCode(name) }
	for _, root := range s.roots {
		rest, isBelow := strings.CutPrefix(path, root+separator)
		if isBelow && !slices.ContainsFunc(strings.Split(rest, separator), mayBeSkipped) {
			return true
		}
	}
	return false
}

// watchFile watches a single file through the nearest folder above it that exists, and returns the file's stamp.
func (s *Snapshot) watchFile(path string) Stamp {
	for below := path; ; below = filepath.Dir(below) {
		if isLink(below) {
			s.anchor(below)
		}
		folder := filepath.Dir(below)
		info, err := os.Stat(folder)
		isFolder := err == nil && info.IsDir()
		isTop := folder == below
		if isFolder || isTop {
			s.anchor(folder)
			s.watch(folder)
			break
		}
	}
	info, err := os.Stat(path)
	if err != nil {
		return Stamp{}
	}
	return StampOf(info)
}

func (s *Snapshot) watch(folder string) {
	if s.notifier == nil {
		return
	}
	if err := s.notifier.add(folder); err != nil {
		s.stopWatching(err)
	}
}

func (s *Snapshot) stopWatching(why error) {
	if s.notifier != nil {
		s.notifier.close()
		s.notifier = nil
		s.watchErr = why
	}
}

// anchor is the state of a path that is checked directly at each call of Changed. It has the stamp of the path's target and, if the path is
// a link, the link's own stamp.
type anchor struct{ link, target Stamp }

func (s *Snapshot) anchor(path string) {
	if _, known := s.anchors[path]; !known {
		s.anchors[path] = anchorOf(path)
	}
}

func anchorOf(path string) (a anchor) {
	info, err := os.Lstat(path)
	if err == nil && info.Mode()&os.ModeSymlink != 0 {
		a.link = StampOf(info)
		info, err = os.Stat(path)
	}
	if err != nil {
		return a
	}
	a.target = StampOf(info)
	if info.IsDir() {
		// Changes within a folder are reported by the folder's watch, and not by its anchor.
		a.target = Stamp{device: a.target.device, inode: a.target.inode, mode: a.target.mode}
	}
	return a
}

func isLink(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode()&os.ModeSymlink != 0
}
