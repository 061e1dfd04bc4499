package codewatch

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

const (
	maxFiles  = 1_000_000
	gitFolder = ".git"
)

// holdsNoCode names the folders of a module whose links are not followed. They may
// lead anywhere, and one that leaves its module is not served.
func holdsNoCode(name string) bool { return name == "files" || name == "spec" }

// visitor is called for each file, with the index of the root that led to it.
type visitor func(root int, path string, info fs.FileInfo)

// walker hashes the stamps of all the files of a snapshot.
type walker struct {
	*Snapshot
	hash  hash.Hash
	count int
	// entered holds the real paths of the roots and linked folders that have been walked.
	entered  map[string]bool
	newest   Change
	recent   []Change
	modified time.Time
	// root is the index of the root that is being walked.
	root  int
	visit visitor
}

func (s *Snapshot) walk(visit visitor) (*walker, error) {
	s.walked = time.Now()
	w := &walker{Snapshot: s, visit: visit, hash: sha256.New(), entered: map[string]bool{}}
	for i, root := range s.roots {
		if s.covers(root) {
			continue
		}
		w.root = i
		// A link above the root may be swapped, and even swapped back.
		for above := root; above != filepath.Dir(above); above = filepath.Dir(above) {
			if info, err := os.Lstat(above); err == nil && info.Mode()&fs.ModeSymlink != 0 {
				s.anchor(above)
				const countsAsModified = false
				w.note(above, info, countsAsModified)
			}
		}
		w.follow(root)
		if w.count > maxFiles {
			return nil, fmt.Errorf("with %s the environment has more than %d files, which is the limit", root, maxFiles)
		}
	}
	return w, nil
}

func (w *walker) sum() [sha256.Size]byte { return [sha256.Size]byte(w.hash.Sum(nil)) }

// follow walks the target of a root or a link.
func (w *walker) follow(path string) {
	w.anchor(path)
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	const countsAsModified = false
	w.note(path, info, countsAsModified)
	if !info.IsDir() {
		return
	}
	if resolved, _ := filepath.EvalSymlinks(path); !w.entered[resolved] {
		w.entered[resolved] = true
		const isCode = true
		w.folder(path, isCode)
	}
}

// folder walks a folder. If isCode is set, it follows links and skips Git's own folder.
func (w *walker) folder(path string, isCode bool) {
	// The watch comes first, so that nothing can change unseen after the folder is listed.
	w.watch(path)
	entries, err := os.ReadDir(path)
	if err != nil {
		// The error is part of the folder's state, so it counts as a change when it goes away.
		fmt.Fprintln(w.hash, err)
	}
	marksModule := func(e fs.DirEntry) bool { return e.Name() == "manifests" || e.Name() == "metadata.json" }
	isModule := slices.ContainsFunc(entries, marksModule)
	for _, entry := range entries {
		if w.count > maxFiles {
			return
		}
		info, err := entry.Info()
		if err != nil || isCode && entry.Name() == gitFolder {
			continue
		}
		below := filepath.Join(path, entry.Name())
		countsAsModified := w.root == 0
		w.note(below, info, countsAsModified)
		switch {
		case info.IsDir():
			isModuleData := isModule && holdsNoCode(entry.Name())
			w.folder(below, isCode && !isModuleData)
		case info.Mode()&fs.ModeSymlink != 0 && isCode:
			w.follow(below)
		}
	}
}

// note adds one file to the hash. countsAsModified says whether its time may become [Snapshot.Modified].
func (w *walker) note(path string, info fs.FileInfo, countsAsModified bool) {
	w.count++
	if w.visit != nil {
		w.visit(w.root, path, info)
	}
	stamp := StampOf(info)
	_, _ = w.hash.Write(stamp.appendTo([]byte(path)))
	changed := time.Unix(0, stamp.changed)
	w.noteRecent(path, info, changed)
	if changed.After(w.newest.Time) {
		w.newest = Change{Path: path, Time: changed}
	}
	// Unpacking an archive can set any time of modification, even one in the future, so the inode's time bounds it.
	modified := time.Unix(0, min(stamp.modified, stamp.changed))
	if countsAsModified && modified.After(w.modified) {
		w.modified = modified
	}
}
