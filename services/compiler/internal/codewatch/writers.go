package codewatch

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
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
	if earlier.notifier != nil && s.notifier != nil {
		earlier.drain()
		maps.Copy(s.notifier.unclosed, earlier.notifier.unclosed)
	}
}

// BeingWritten returns a file that some program has changed and still has open, or "" if none is known.
func (s *Snapshot) BeingWritten() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	unclosed := map[string]bool{}
	if s.notifier != nil {
		s.drain()
		maps.Copy(unclosed, s.notifier.unclosed)
	}
	suspects := slices.Sorted(maps.Keys(unclosed))
	for _, change := range s.recent {
		suspects = append(suspects, change.Path)
	}
	for _, path := range suspects {
		if isSwapFile(path) {
			continue
		}
		isOpen, isKnown := isOpenForWriting(path)
		if isOpen || !isKnown && unclosed[path] && wasLastWritten(path) {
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
