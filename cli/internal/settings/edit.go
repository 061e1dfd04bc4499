package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// Setting is a key and its value.
type Setting struct{ Key, Value string }

// Write sets keys in a section of a file, which need not exist. Other lines and the file's mode stay.
func Write(path, section string, changes []Setting) error {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	lines, err := readLines(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(lines) > 0 && lines[len(lines)-1] == "" {
		lines = lines[:len(lines)-1]
	}
	for _, change := range changes {
		entries, err := parseLines(path, lines)
		if err != nil {
			return err
		}
		if lines, err = put(lines, entries, section, change); err != nil {
			return err
		}
	}
	mode := fs.FileMode(0o644)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	} else if err == nil {
		mode = info.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	text := []byte(strings.Join(lines, "\n") + "\n")
	const readableByAll = 0o004
	if mode&readableByAll == 0 {
		// A new file would lose the owner and the group that may read this one, such as the server's.
		return os.WriteFile(path, text, mode)
	}
	return atomicfile.Write(path, text, mode)
}

// put sets one key. It replaces the key's first line in the section and drops any others, or else adds a line at the section's end.
func put(lines []string, entries file, section string, change Setting) ([]string, error) {
	value := change.Value
	isUnwritable := func(c rune) bool { return c == '\'' || unicode.IsControl(c) }
	if strings.ContainsFunc(value, isUnwritable) {
		return nil, fmt.Errorf("%s: %q cannot be written in a settings file", change.Key, value)
	} else if strings.ContainsAny(value, `$#;" `) {
		value = "'" + value + "'"
	}
	line := change.Key + " = " + value
	// last is the number of the section's last line, and replaced the index of the key's line. Each is -1 if there is none.
	last := -1
	replaced := -1
	for _, e := range slices.Backward(entries) {
		if e.section != section {
			continue
		}
		last = max(last, e.where.Line)
		if flagName(e.key) == flagName(change.Key) {
			if replaced >= 0 {
				lines = slices.Delete(lines, replaced, replaced+1)
			}
			replaced = e.where.Line - 1
		}
	}
	switch {
	case replaced >= 0:
		lines[replaced] = line
		return lines, nil
	case last >= 0:
		return slices.Insert(lines, last, line), nil
	}
	return append(lines, "["+section+"]", line), nil
}
