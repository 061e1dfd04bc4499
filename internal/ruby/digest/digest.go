// Package digest computes a checksum of Ruby source that ignores comments and layout.
//
// The sum is taken over the syntax tree, so it also ignores the choice of quotes, the
// names of local variables, and the documentation that a type gives with desc or @doc.
// Digests are kept in tables, so what is written for each node must never change.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// Files holds the text of Ruby files, by their paths below a lib folder, with slashes.
type Files map[string]string

// Read gathers the named files, and the Ruby files below the named folders, from lib folders.
// As on Ruby's load path, a file in an earlier lib folder hides one of the same name in a later.
func Read(libDirs, names []string) (Files, error) {
	files := Files{}
	for _, dir := range libDirs {
		for _, name := range names {
			err := files.add(dir, name)
			if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
				return nil, err
			}
		}
	}
	return files, nil
}

func (f Files) add(dir, name string) error {
	if !strings.HasSuffix(name, ".rb") {
		return f.addFolder(dir, name)
	}
	if _, hidden := f[name]; hidden {
		return nil
	}
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	f[name] = string(text)
	return nil
}

func (f Files) addFolder(dir, name string) error {
	entries, err := os.ReadDir(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasSuffix(entry.Name(), ".rb") {
			continue
		}
		err = f.add(dir, path.Join(name, entry.Name()))
		if err != nil {
			return err
		}
	}
	return nil
}

// AreEmpty reports whether all the files are empty.
func (f Files) AreEmpty() bool {
	for _, text := range f {
		if text != "" {
			return false
		}
	}
	return true
}

// Sum returns the digest of the files' names and code, as 32 hexadecimal digits.
// It fails for code that the parser cannot read in full.
func (f Files) Sum() (string, error) {
	var e encoder
	for _, name := range slices.Sorted(maps.Keys(f)) {
		// The source's name is the value of __FILE__, so it must not say where the module is installed.
		program, err := syntax.Parse(&diag.Source{Name: name, Text: f[name]})
		if err != nil {
			return "", err
		}
		e.write("file", name, program.Main)
		if e.err != nil {
			return "", fmt.Errorf("%s: %w", name, e.err)
		}
	}
	sum := sha256.Sum256(e.out)
	return hex.EncodeToString(sum[:16]), nil
}
