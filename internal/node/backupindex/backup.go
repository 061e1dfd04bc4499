// Package backupindex describes the index of backups, which has the same entries on
// a node and on the server: how they are found, and which of them are kept.
package backupindex

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// Access is a file's owner, its group, and the twelve bits that chmod takes.
type Access struct {
	UID  int `json:"uid"`
	GID  int `json:"gid"`
	Mode int `json:"mode"`
}

// Entry describes the content that a path had until a run replaced or removed it.
type Entry struct {
	Node string `json:"node,omitempty"`
	Path string `json:"path"`
	// RawPath is set if the path is not UTF-8, which JSON cannot hold. Path is then only for display.
	RawPath []byte    `json:"raw_path,omitempty"`
	Time    time.Time `json:"time"`
	// Previous is the Time of the node's previous entry for this path, if that is known. With it, a bucket can tell that it never
	// received that version.
	Previous time.Time `json:"previous,omitzero"`
	RunID    string    `json:"run_id"`
	// SHA256 is empty for a directory, and for content that was omitted from the bucket.
	SHA256 string `json:"sha256,omitempty"`
	Size   int64  `json:"size"`
	// Access is nil if it is not known.
	Access    *Access `json:"access,omitempty"`
	Directory bool    `json:"directory,omitempty"`
	// Secret says that the content is known to hold a secret.
	Secret bool `json:"secret,omitempty"`
	// Omitted says why the content is not in the bucket.
	Omitted string `json:"omitted,omitempty"`
	// Interim says that the run had already changed the path, so this is not the content that the path had before the run.
	Interim bool `json:"interim,omitempty"`
	// Created says that the path did not exist before the run.
	Created bool `json:"created,omitempty"`
}

// SplitPath returns the Path and the RawPath that stand for a path in JSON.
func SplitPath(file string) (path string, raw []byte) {
	if utf8.ValidString(file) {
		return file, nil
	}
	return rawtext.Show(file), []byte(file)
}

// File returns the path as the operating system spells it.
func (e Entry) File() string { return cmp.Or(string(e.RawPath), e.Path) }

// ID is the same for a backup on its node and on the server, and differs between a node's backups.
func (e Entry) ID() string { return e.RunID + " " + e.SHA256 + " " + e.File() }

// Sort puts entries in order of time, and keeps the order of entries that have the same time.
func Sort(entries []Entry) {
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.Time.Compare(b.Time) })
}

// Query selects entries. An empty field selects all.
type Query struct {
	Node string `json:"node,omitempty"`
	// Path is a file, or a directory that stands for all the paths below it.
	Path string `json:"path,omitempty"`
	// RawPath takes the place of a Path that is not UTF-8.
	RawPath []byte `json:"raw_path,omitempty"`
	// Exact leaves out the paths below Path, which spares the server a look at the node's other backups.
	Exact bool `json:"exact,omitempty"`
	// WithGaps selects the notes of pruned backups too.
	WithGaps bool `json:"with_gaps,omitempty"`
	// RunID and SHA256 are prefixes.
	RunID  string `json:"run_id,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// File returns the path as the operating system spells it.
func (q Query) File() string { return cmp.Or(string(q.RawPath), q.Path) }

// Matches reports whether the query selects an entry.
func (q Query) Matches(e Entry) bool {
	if q.Node != "" && q.Node != e.Node || e.IsGap() && !q.WithGaps {
		return false
	}
	if e.Omitted == Forgotten {
		// Such a note is about all of the node's paths.
		return q.RunID == "" && q.SHA256 == ""
	}
	return q.covers(e.File()) && strings.HasPrefix(e.RunID, q.RunID) && strings.HasPrefix(e.SHA256, q.SHA256)
}

func (q Query) covers(file string) bool {
	top := q.File()
	if top == "" || top == file {
		return true
	}
	if q.Exact {
		return false
	}
	below := strings.TrimSuffix(filepath.ToSlash(top), "/") + "/"
	return strings.HasPrefix(filepath.ToSlash(file), below)
}
