package codewatch

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// maxRecent is how many of the most recently changed files are checked for being open. A copy that has stalled is
// among them.
const maxRecent = 64

// noteRecent keeps the regular files that changed last, in no order.
func (w *walker) noteRecent(path string, info fs.FileInfo, changed time.Time) {
	if !info.Mode().IsRegular() {
		return
	}
	w.recent = append(w.recent, Change{Path: path, Time: changed})
	// The list is cut back only now and then, so that it is not sorted for each file.
	if len(w.recent) >= 4*maxRecent {
		w.recent = newest(w.recent)
	}
}

func newest(changes []Change) []Change {
	slices.SortFunc(changes, func(a, b Change) int { return b.Time.Compare(a.Time) })
	return changes[:min(len(changes), maxRecent)]
}

// Inherit takes over, from an earlier snapshot of the same trees, the list of files that are being written. Call it
// before anything else, while the earlier snapshot is still open.
func (s *Snapshot) Inherit(earlier *Snapshot) {
	if earlier == nil {
		return
	}
	earlier.mu.Lock()
	defer earlier.mu.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	// A file that was included must stay watched, or nobody would hear that it is closed.
	for _, path := range earlier.unclosed() {
		if !s.isBelowRoot(path) {
			s.files[path] = s.watchFile(path)
		}
	}
	// The earlier snapshot is asked again, since a file may have been closed before its watch began.
	for _, path := range earlier.unclosed() {
		if s.notifier != nil && s.includes(path) {
			s.notifier.unclosed[path] = true
		}
	}
}

// unclosed lists the snapshot's files that were reported as written, and not as closed. The caller holds s.mu.
func (s *Snapshot) unclosed() []string {
	if s.notifier == nil {
		return nil
	}
	s.drain()
	// An included file is watched through its folder, which also reports on other files, such as a log.
	isOther := func(path string) bool { return !s.includes(path) }
	paths := slices.Sorted(maps.Keys(s.notifier.unclosed))
	return slices.DeleteFunc(paths, isOther)
}

// includes reports whether a file is in the snapshot's trees, or was included. The caller holds s.mu.
func (s *Snapshot) includes(path string) bool {
	_, isIncluded := s.files[path]
	return isIncluded || s.isBelowRoot(path)
}

func (s *Snapshot) isBelowRoot(path string) bool {
	return slices.ContainsFunc(s.roots, func(root string) bool {
		return strings.HasPrefix(path, root+string(filepath.Separator))
	})
}

// noteIfOpen marks the snapshot as changed if a newly included file is open for writing, so that anything that is read from it is thrown
// away. The next snapshot inherits the file. The caller holds s.mu.
func (s *Snapshot) noteIfOpen(path string) {
	if isOpen, _ := isOpenForWriting(path); isOpen && s.notifier != nil {
		s.notifier.unclosed[path] = true
		s.changed = true
	}
}

// BeingWritten returns a file that some program has changed and still has open, or "" if none is known.
func (s *Snapshot) BeingWritten() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	unclosed := s.unclosed()
	candidates := slices.Clone(unclosed)
	for _, change := range s.recent {
		candidates = append(candidates, change.Path)
	}
	for _, path := range candidates {
		if isSwapFile(path) {
			continue
		}
		isOpen, isKnown := isOpenForWriting(path)
		// If the kernel cannot say whether the file is open, its reports decide.
		seemsOpen := !isKnown && slices.Contains(unclosed, path) && wasLastWritten(path)
		if isOpen || seemsOpen {
			return path
		}
	}
	return ""
}

// drain remembers that there were reports, for the next call of Changed. The caller holds s.mu.
func (s *Snapshot) drain() {
	if s.notifier.drain() {
		s.reported = true
	}
}

// isSwapFile reports whether a file is the swap file that vim holds open beside the one that it edits.
func isSwapFile(path string) bool {
	matches, _ := filepath.Match(".*.sw?", filepath.Base(path))
	return matches
}

// wasLastWritten reports whether a file's last change was a write, and not a change of its time. The kernel reports
// both alike.
func wasLastWritten(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	stamp := StampOf(info)
	return stamp.modified == stamp.changed
}
