package state

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// SecretFiles is the set of files that hold something which was written as a secret. A file
// stays in it when no resource manages it any more, since a later purge would otherwise back it up in the open.
type SecretFiles struct {
	path    string
	files   map[string]bool
	changed bool
}

// LoadSecretFiles reads the set that is kept at path. If path is empty, the set is kept only in memory.
func LoadSecretFiles(path string) (*SecretFiles, error) {
	records, err := readRecords(path, "secret-files")
	s := &SecretFiles{path: path, files: map[string]bool{}}
	for line := range strings.Lines(records) {
		if file, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			s.files[file] = true
		}
	}
	return s, err
}

// Has reports whether a file is in the set.
func (s *SecretFiles) Has(file string) bool { return s.files[file] }

// Add puts a file in the set.
func (s *SecretFiles) Add(file string) {
	if !s.files[file] {
		s.files[file] = true
		s.changed = true
	}
}

// Remove takes a file out of the set.
func (s *SecretFiles) Remove(file string) {
	if s.files[file] {
		delete(s.files, file)
		s.changed = true
	}
}

// Save forgets the files that are gone, and writes the set if it has changed.
func (s *SecretFiles) Save() error {
	out := header("secret-files")
	for _, file := range slices.Sorted(maps.Keys(s.files)) {
		if _, err := os.Lstat(file); errors.Is(err, fs.ErrNotExist) {
			s.Remove(file)
			continue
		}
		out = fmt.Appendf(out, "%q\n", file)
	}
	if !s.changed || s.path == "" {
		return nil
	}
	return atomicfile.Write(s.path, out, 0o600)
}
