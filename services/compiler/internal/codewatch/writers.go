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

// mostRecent is how many of the files that changed last the kernel is asked about. A copy that has stalled is among them.
const mostRecent = 64

// noteRecent keeps the regular files that changed last, in no order.
func (w *walker) noteRecent(path string, info fs.FileInfo, changed time.Time) {
	if !info.Mode().IsRegular() {
		return
	}
	w.recent = append(w.recent, Change{path, changed})
	if len(w.recent) >= 4*mostRecent {
		w.recent = newest(w.recent)
	}
}

func newest(changes []Change) []Change {
	slices.SortFunc(changes, func(a, b Change) int { return b.Time.Compare(a.Time) })
	return changes[:min(len(changes), mostRecent)]
}

// Inherit takes over what an earlier snapshot of the same trees has heard of files that are being written.
// Call it before anything else, while the earlier one is still open.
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
	// The earlier one is asked again, since a file may have been closed before its watch began.
	for _, path := range earlier.unclosed() {
		if s.notifier != nil && s.isPart(path) {
			s.notifier.unclosed[path] = true
		}
	}
}

// unclosed lists the snapshot's files that were reported as written, and not as closed. It needs s.mu.
func (s *Snapshot) unclosed() []string {
	if s.notifier == nil {
		return nil
	}
	s.drain()
	// An included file is watched through its folder, which also reports on others, such as a log.
	isOther := func(path string) bool { return !s.isPart(path) }
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.notifier.unclosed)), isOther)
}

// isPart reports whether a file is in the snapshot's trees, or was included. It needs s.mu.
func (s *Snapshot) isPart(path string) bool {
	_, isIncluded := s.files[path]
	return isIncluded || s.isBelowRoot(path)
}

func (s *Snapshot) isBelowRoot(path string) bool {
	return slices.ContainsFunc(s.roots, func(root string) bool {
		return strings.HasPrefix(path, root+string(filepath.Separator))
	})
}

// noteIfOpen takes a file that is being written as it is included for a change, so that
// what is read of it is thrown away. The next snapshot inherits the file. It needs s.mu.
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
	suspects := slices.Clone(unclosed)
	for _, change := range s.recent {
		suspects = append(suspects, change.Path)
	}
	for _, path := range suspects {
		if isSwapFile(path) {
			continue
		}
		isOpen, isKnown := isOpenForWriting(path)
		if isOpen || !isKnown && slices.Contains(unclosed, path) && wasLastWritten(path) {
			return path
		}
	}
	return ""
}

// drain remembers that there were reports, for the next call of Changed. It needs s.mu.
func (s *Snapshot) drain() {
	if s.notifier.drain() {
		s.reported = true
	}
}

// isSwapFile knows the file that vim holds open beside the one that it edits.
func isSwapFile(path string) bool {
	matches, _ := filepath.Match(".*.sw?", filepath.Base(path))
	return matches
}

// wasLastWritten tells a write from a change of the file's time, which the kernel reports alike.
func wasLastWritten(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return false
	}
	stamp := StampOf(info)
	return stamp.modified == stamp.changed
}
