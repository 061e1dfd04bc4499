// Package shadow holds the code that the user and group types share: the account databases, field by field, and the
// properties that are read from them.
package shadow

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
)

// Entry is the fields of one line. The first is the name.
type Entry []string

// Field returns a field, or "" if the line is too short.
func (e Entry) Field(i int) string {
	if i < len(e) {
		return e[i]
	}
	return ""
}

// ID returns the number of a user or a group.
func (e Entry) ID() string { return e.Field(2) }

// Members returns the users in a group.
func (e Entry) Members() []string {
	return strings.FieldsFunc(e.Field(3), func(r rune) bool { return r == ',' })
}

// Table is one of the databases passwd, group and shadow. It reads its file once, and again when that changes.
type Table struct {
	database string
	run      tool.Runner
	loaded   os.FileInfo
	entries  []Entry
	byName   map[string]Entry
}

// NewTable returns the table of a database.
func NewTable(database string, run tool.Runner) *Table {
	run.Secret = database == "shadow"
	return &Table{database: database, run: run}
}

// Forget makes the next look-up read the file, whose time may be too coarse to show a change.
func (t *Table) Forget() { t.loaded = nil }

// Local returns the entries of the file.
func (t *Table) Local() ([]Entry, error) {
	path := "/etc/" + t.database
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	old := t.loaded
	isUnchanged := old != nil && os.SameFile(old, info) && old.Size() == info.Size() && old.ModTime().Equal(info.ModTime())
	if isUnchanged {
		return t.entries, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t.loaded = info
	t.entries = parse(string(data))
	t.byName = map[string]Entry{}
	// The entries are taken backwards, so that the first entry with a name wins.
	for _, entry := range slices.Backward(t.entries) {
		t.byName[entry[0]] = entry
	}
	return t.entries, nil
}

// AnySource is the value of the argument localOnly with which [Table.Find] asks directory services too.
const AnySource = false

// Find returns the entry of a name, or nil. Unless localOnly is set, it asks directory services too.
func (t *Table) Find(ctx context.Context, name string, localOnly bool) (Entry, error) {
	if _, err := t.Local(); err != nil {
		return nil, err
	}
	if entry := t.byName[name]; entry != nil || localOnly {
		return entry, nil
	}
	found, err := t.getent(ctx, "--", name)
	// getent treats a name that is all digits as an ID.
	if len(found) == 0 || !strings.EqualFold(found[0][0], name) {
		return nil, err
	}
	return found[0], nil
}

// All returns the entries of the file, and then those that directory services list.
func (t *Table) All(ctx context.Context) ([]Entry, error) {
	local, err := t.Local()
	if err != nil {
		return nil, err
	}
	listed, err := t.getent(ctx)
	seen := map[string]bool{}
	all := slices.DeleteFunc(slices.Concat(local, listed), func(entry Entry) bool {
		repeated := seen[entry[0]]
		seen[entry[0]] = true
		return repeated
	})
	return all, err
}

func (t *Table) getent(ctx context.Context, args ...string) ([]Entry, error) {
	if !tool.Has(ctx, "getent") {
		return nil, nil
	}
	result, err := t.run.Ask(ctx, append([]string{"getent", t.database}, args...)...)
	return parse(result.Stdout), err
}

// parse leaves out comments, and the lines with + or - that stand for NIS.
func parse(text string) (entries []Entry) {
	for line := range strings.Lines(text) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), ":")
		if len(fields) >= 3 && !strings.ContainsAny(line[:1], "#+-:") {
			entries = append(entries, fields)
		}
	}
	return entries
}
