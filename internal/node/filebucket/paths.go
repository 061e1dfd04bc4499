package filebucket

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

const (
	// pathsFile lists where some content was found. Only Puppet's tools read it.
	pathsFile = "paths"
	// recentPaths is how many bytes at the end of that list are searched for a path, so that
	// a backup costs the same however many files have had its content.
	recentPaths = 8 << 10
)

// notePath adds a path to the list in the directory of some content, unless it is among the recent ones.
func notePath(dir, path string) error {
	list, err := os.OpenFile(filepath.Join(dir, pathsFile), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	err = appendPath(list, path)
	return errors.Join(err, list.Close())
}

func appendPath(list *os.File, path string) error {
	info, err := list.Stat()
	if err != nil {
		return err
	}
	start := max(0, info.Size()-recentPaths)
	tail, err := io.ReadAll(io.NewSectionReader(list, start, recentPaths))
	if err != nil {
		return err
	}
	recent := string(tail)
	if start == 0 {
		recent = "\n" + recent
	}
	line := path + "\n"
	if strings.Contains(recent, "\n"+line) {
		return nil
	}
	if !strings.HasSuffix(recent, "\n") {
		// A crash cut the last line short.
		line = "\n" + line
	}
	_, err = list.WriteString(line)
	return err
}

// shortenPaths removes repeated lines from the lists of paths that belong to the pruned backups' content, if that content is
// still there.
func (b Bucket) shortenPaths(pruned []backupindex.Entry) (failures error) {
	done := map[string]bool{}
	for _, e := range pruned {
		contents, err := b.ContentPath(e.SHA256)
		if err == nil && !done[e.SHA256] {
			done[e.SHA256] = true
			list := filepath.Join(filepath.Dir(contents), pathsFile)
			failures = errors.Join(failures, removeRepeats(list))
		}
	}
	return failures
}

func removeRepeats(list string) error {
	text, err := os.ReadFile(list)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	if err != nil || len(text) <= recentPaths {
		return err
	}
	var short []byte
	seen := map[string]bool{}
	for line := range strings.Lines(string(text)) {
		if !seen[line] {
			seen[line] = true
			short = append(short, line...)
		}
	}
	if len(short) == len(text) {
		return nil
	}
	return atomicfile.Write(list, short, 0o600)
}
