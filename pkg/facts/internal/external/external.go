// Package external reads the facts that people add: files and programs in a
// facts.d folder, and FACTER_* variables.
package external

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/node/factfile"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	programTimeout = 5 * time.Minute
	maxOutputBytes = 16 << 20
	byteOrderMark  = "\uFEFF"
)

// ReadEnvironment adds a fact for each FACTER_* variable.
func ReadEnvironment(facts *value.Hash) {
	for _, setting := range os.Environ() {
		name, text, _ := strings.Cut(setting, "=")
		if name, isFact := strings.CutPrefix(rawtext.ToLower(name), "facter_"); isFact && name != "" {
			facts.Put(name, value.String(text))
		}
	}
}

// List returns the paths of the files in a folder, in the order of their names. A folder that does not exist has none.
func List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var paths []string
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return paths, fmt.Errorf("external facts: %w", err)
	}
	return paths, nil
}

// Read returns the facts that a file holds or a program prints, with their names in lower case.
func Read(ctx context.Context, path string) (*value.Hash, error) {
	found, err := readFile(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("external facts: %s: %w", path, err)
	}
	facts := value.NewHash(found.Len())
	for name, fact := range found.All() {
		facts.Put(rawtext.ToLower(name.String()), fact)
	}
	return facts, nil
}

// readFile reads a file by its extension, or runs it. It skips hidden files, backup copies and whatever else holds no facts.
func readFile(ctx context.Context, path string) (*value.Hash, error) {
	extension := strings.ToLower(filepath.Ext(path))
	if strings.HasPrefix(filepath.Base(path), ".") || extension == ".bak" || extension == ".orig" {
		return nil, nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	if extension != ".txt" && extension != ".json" && extension != ".yaml" {
		if !isProgram(extension, info.Mode()) {
			return nil, nil
		}
		return runProgram(ctx, path)
	}
	data, err := os.ReadFile(path)
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	if err != nil || len(bytes.TrimSpace(data)) == 0 {
		return nil, err
	}
	switch extension {
	case ".txt":
		return parseLines(string(data)), nil
	case ".json":
		return asFacts(value.ParseFacts(data))
	}
	return asFacts(parseYAML(path, data))
}

func isProgram(extension string, mode fs.FileMode) bool {
	if runtime.GOOS == "windows" {
		return slices.Contains([]string{".exe", ".com", ".bat", ".cmd", ".ps1"}, extension)
	}
	return mode&0o111 != 0
}

// runProgram runs an executable fact. Its output is a hash in JSON or YAML, or else lines of name=value.
func runProgram(ctx context.Context, path string) (*value.Hash, error) {
	path, err := filepath.Abs(path)
	args := []string{path}
	isPowerShell := runtime.GOOS == "windows" && strings.EqualFold(filepath.Ext(path), ".ps1")
	if err == nil && isPowerShell {
		args, err = command.PowerShell(ctx, "powershell", path, nil)
	}
	if err != nil {
		return nil, err
	}
	out := command.Capture{Limit: maxOutputBytes}
	result, err := command.Command{
		Args:    args,
		Env:     append(os.Environ(), "LANG=C", "LC_ALL=C"),
		Stdout:  &out,
		Timeout: programTimeout,
	}.Run(ctx)
	if err = cmp.Or(out.Err(), err); err != nil {
		return nil, err
	}
	if result.Status != 0 && len(out.Bytes()) == 0 {
		return nil, fmt.Errorf("it ended with status %d: %s", result.Status, strings.TrimSpace(result.Output))
	}
	first, _, _ := strings.Cut(out.String(), "\n")
	name, _, hasEquals := strings.Cut(first, "=")
	// A colon before the equals sign shows that the line is YAML or JSON, with that sign in a value.
	isSetting := hasEquals && !strings.Contains(name, ":")
	if !isSetting {
		if facts, err := asFacts(parseYAML(path, out.Bytes())); err == nil {
			return facts, nil
		}
	}
	return parseLines(out.String()), nil
}

func parseYAML(path string, data []byte) (value.Value, error) {
	return factfile.ParseYAML(&diag.Source{Name: path, Text: string(data)})
}

func parseLines(text string) *value.Hash {
	facts := value.NewHash(0)
	for line := range strings.Lines(text) {
		name, fact, found := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		if found && name != "" && fact != "" && name[0] != '#' {
			facts.Put(name, value.String(fact))
		}
	}
	return facts
}

func asFacts(document value.Value, err error) (*value.Hash, error) {
	facts, isHash := document.(*value.Hash)
	if err == nil && !isHash && !value.IsUndef(document) {
		err = fmt.Errorf("it holds %s, not a hash of facts", document.TypeName())
	}
	return facts, err
}
