// Package records serves the types whose resources are entries in a shared file,
// such as hosts or a crontab. A type says how to parse and write one entry.
//
// A file is parsed once for all its resources. Text that no resource changes is kept byte for byte, and no header or time is added, so
// equal content is never rewritten.
package records

import (
	"context"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Record is one or more lines of a file. It is an entry, or else text between entries, which has no Fields.
type Record struct {
	// Key is empty for an entry that has no name.
	Key    string
	Fields *value.Hash
	// Text ends with a line break.
	Text string
}

// Field returns a field, or absent.
func (r Record) Field(name string) value.Value {
	if v, found := r.Fields.Lookup(name); found {
		return v
	}
	return resource.Absent
}

// Words returns a field's elements, or its one text, or nothing if it is absent.
func (r Record) Words(name string) []string {
	var words []string
	if v := r.Field(name); !value.Identical(v, resource.Absent) {
		for _, element := range value.Flatten(v) {
			words = append(words, element.String())
		}
	}
	return words
}

// Join returns the words of a field, joined.
func (r Record) Join(name, separator string) string { return strings.Join(r.Words(name), separator) }

// Table reads and writes the files of one resource type. A target names one of them: it is a path or, for cron, a user.
type Table struct {
	Parse func(text string) []Record
	// Render writes an entry. The record's Text is the old text of the entry, if there was any.
	Render func(r Record) (string, error)
	// Load returns the text of a target, or "" if it does not exist. Unless fresh is set, it may return a cached text.
	Load func(ctx context.Context, target string, fresh bool) (string, error)
	Save func(ctx context.Context, target, text string) error
	// Claim tells the ledger that the current resource manages an entry of a target.
	Claim func(ctx context.Context, target string)

	parsed map[string]*parsedFile
}

// parsedFile is the text of a target, with its records and their positions by key.
type parsedFile struct {
	text    string
	records []Record
	byKey   map[string][]int
}

// InFiles returns a table whose targets are paths.
func InFiles(files *textfile.Files, parse func(string) []Record, render func(Record) (string, error)) *Table {
	const isSecret = false
	return &Table{
		Parse:  parse,
		Render: render,
		Save:   files.Write,
		Claim:  func(ctx context.Context, path string) { files.Claim(ctx, path, isSecret) },
		Load:   func(_ context.Context, path string, _ bool) (string, error) { return files.ReadOrEmpty(path) },
	}
}

// ByLine makes a parser for files of one entry a line. Blank lines, comments,
// and lines for which parse gives no fields, are kept as text.
func ByLine(parse func(line string) (key string, fields *value.Hash)) func(string) []Record {
	return func(text string) []Record {
		var all []Record
		for _, line := range textfile.Lines(text) {
			r := Record{Text: line}
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' {
				r.Key, r.Fields = parse(line)
			}
			all = append(all, r)
		}
		return all
	}
}

// These are the values of the argument fresh of [Table.load].
const (
	allowCached = false
	readAfresh  = true
)

// load returns the records of a target, and parses it again only if its text has changed. fresh is passed on to Load.
func (t *Table) load(ctx context.Context, target string, fresh bool) (*parsedFile, error) {
	text, err := t.Load(ctx, target, fresh)
	if err != nil {
		return nil, err
	}
	if p := t.parsed[target]; p != nil && p.text == text {
		return p, nil
	}
	p := &parsedFile{text: text, records: t.Parse(text), byKey: map[string][]int{}}
	for i, r := range p.records {
		if r.Fields != nil {
			p.byKey[r.Key] = append(p.byKey[r.Key], i)
		}
	}
	if t.parsed == nil {
		t.parsed = map[string]*parsedFile{}
	}
	t.parsed[target] = p
	return p, nil
}

// Entries returns the entries of a target, in order.
func (t *Table) Entries(ctx context.Context, target string) ([]Record, error) {
	p, err := t.load(ctx, target, allowCached)
	if err != nil {
		return nil, err
	}
	var entries []Record
	for _, r := range p.records {
		if r.Fields != nil {
			entries = append(entries, r)
		}
	}
	return entries, nil
}

// List describes the named entries of some targets as resources, each name once.
func (t *Table) List(ctx context.Context, typeName string, targets ...string) ([]*catalog.Resource, error) {
	var found []*catalog.Resource
	// The empty key counts as seen, so that entries without a name are left out.
	seen := map[string]bool{"": true}
	for _, target := range targets {
		entries, err := t.Entries(ctx, target)
		if err != nil {
			return nil, err
		}
		for _, r := range entries {
			if !seen[r.Key] {
				seen[r.Key] = true
				found = append(found, r.Resource(typeName, r.Key, target))
			}
		}
	}
	return found, nil
}

// Resource describes an entry as a resource.
func (r Record) Resource(typeName, title, target string) *catalog.Resource {
	parameters := value.NewHash(0).Put("ensure", Present)
	parameters = parameters.Merge(r.Fields)
	parameters.Put("target", value.String(target))
	return &catalog.Resource{Ref: catalog.NewRef(typeName, title), Kind: catalog.KindNative, Parameters: parameters}
}

// SplitOutsideQuotes cuts text at each of the separators that is not between
// double quotes. It trims the parts, and drops empty ones.
func SplitOutsideQuotes(text, separators string) []string {
	var parts []string
	quoted := false
	start := 0
	for i := 0; i <= len(text); i++ {
		switch {
		case i == len(text) || !quoted && strings.IndexByte(separators, text[i]) >= 0:
			if part := strings.TrimSpace(text[start:i]); part != "" {
				parts = append(parts, part)
			}
			start = i + 1
		case text[i] == '\\' && quoted && i+1 < len(text):
			i++
		case text[i] == '"':
			quoted = !quoted
		}
	}
	return parts
}
