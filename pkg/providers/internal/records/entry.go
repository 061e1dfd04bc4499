package records

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Present is the value of ensure when the entry is there.
const Present = value.String("present")

// Entry is a declared entry. It implements [resource.Instance] and [resource.Flusher].
type Entry struct {
	Table       *Table
	Key, Target string
	Absent      bool
	// Wanted holds the fields that are managed. The value absent removes one.
	Wanted *value.Hash
	// Elsewhere lists other targets in which to look for the entry. If it is found in one of them, it is moved to Target.
	Elsewhere []string
	// Adopts, if set, is used when no entry has the key. It reports whether an entry without a name is this one.
	Adopts func(Record) bool
	// Excludes, if set, reports whether an entry with this key is in fact another resource's, and
	// must be left alone. namesakes is the number of entries with the key.
	Excludes func(r Record, namesakes int) bool
	// Prefers, if set, helps to choose among several entries with this key. It reports whether an entry is likely to be the declared one.
	Prefers func(Record) bool
	// Same replaces the usual comparison of a field.
	Same func(name string, current, desired value.Value) bool
	// Save, if set, is used in place of the table's Save.
	Save func(ctx context.Context, target, text string) error

	// ensured is set if the manifest gives ensure.
	ensured bool
	// found is the record that Read found, in the target foundIn. It has no fields if there was nothing.
	found   Record
	foundIn string
}

// Declare reads the attributes that all these types share: ensure, provider, and a target that is a path.
func Declare(table *Table, a *attributes.Reader, provider, key, defaultTarget string) *Entry {
	a.Choice("provider", provider)
	e := &Entry{
		Table:   table,
		Key:     key,
		Target:  a.Text("target", defaultTarget),
		Wanted:  value.NewHash(4),
		Absent:  a.Choice("ensure", "present", "absent") == "absent",
		ensured: a.Has("ensure"),
	}
	if e.Target != defaultTarget {
		e.Target = filepath.Clean(e.Target)
		if !filepath.IsAbs(e.Target) {
			a.Refuse("target", "an absolute path")
		}
		e.Elsewhere = []string{defaultTarget}
	}
	if key == "" || strings.ContainsAny(key, "\r\n") {
		a.Refuse("name", "one line of text")
	}
	return e
}

// Want manages a field, if its attribute is given. Its text cannot hold a line break, or any of the forbidden characters.
func (e *Entry) Want(a *attributes.Reader, name, forbidden string) {
	if a.Has(name) {
		text := checked(a, name, a.Text(name, ""), forbidden)
		e.Wanted.Put(name, value.String(text))
	}
}

// WantAll is Want for a list.
func (e *Entry) WantAll(a *attributes.Reader, name, forbidden string) {
	if !a.Has(name) {
		return
	}
	var words []string
	for _, word := range a.Texts(name) {
		if checked(a, name, word, forbidden) != "" {
			words = append(words, word)
		}
	}
	if slices.Equal(words, []string{"absent"}) {
		words = nil
	}
	e.Wanted.Put(name, value.Strings(words...))
}

// checked returns text, and records an error if it has a character that would start another field or line in the file.
func checked(a *attributes.Reader, name, text, forbidden string) string {
	if i := strings.IndexAny(text, forbidden+"\r\n\x00"); i >= 0 {
		a.Fail("%s cannot hold the character %q", name, text[i])
	}
	return text
}

func (e *Entry) same(name string, current, desired value.Value) bool {
	if e.Same != nil {
		return e.Same(name, current, desired)
	}
	return value.Identical(current, desired)
}

// matching returns the positions of the entry in a target.
func (e *Entry) matching(p *parsedFile) []int {
	positions := slices.Clone(p.byKey[e.Key])
	if positions == nil && e.Adopts != nil {
		nameless := slices.Clone(p.byKey[""])
		return slices.DeleteFunc(nameless, func(i int) bool { return !e.Adopts(p.records[i]) })
	}
	if e.Excludes != nil {
		namesakes := len(positions)
		return slices.DeleteFunc(positions, func(i int) bool { return e.Excludes(p.records[i], namesakes) })
	}
	return positions
}

// closest returns the position of the entry that is most like the declaration, so that a change spares the others of the same name. The
// fields count in the order in which they were wanted. In a tie, the last entry wins.
func (e *Entry) closest(p *parsedFile, positions []int) int {
	narrow := func(fits func(Record) bool) {
		fitting := slices.DeleteFunc(slices.Clone(positions), func(i int) bool { return !fits(p.records[i]) })
		if len(fitting) > 0 {
			positions = fitting
		}
	}
	if e.Prefers != nil {
		narrow(e.Prefers)
	}
	for name, desired := range e.Wanted.All() {
		narrow(func(r Record) bool { return e.same(name.String(), r.Field(name.String()), desired) })
	}
	return positions[len(positions)-1]
}

// IsRight reports whether a record has every wanted field.
func (e *Entry) IsRight(r Record) bool {
	for name, desired := range e.Wanted.All() {
		if !e.same(name.String(), r.Field(name.String()), desired) {
			return false
		}
	}
	return true
}

// Found returns the record that Read found.
func (e *Entry) Found() Record { return e.found }

// Read implements [resource.Instance]. The first property that it returns is always ensure.
func (e *Entry) Read(ctx context.Context) ([]resource.Property, error) {
	e.found = Record{}
	e.foundIn = e.Target
	e.Table.Claim(ctx, e.Target)
	for _, target := range append([]string{e.Target}, e.Elsewhere...) {
		p, err := e.Table.load(ctx, target, allowCached)
		if err != nil {
			return nil, err
		}
		if positions := e.matching(p); len(positions) > 0 {
			e.found = p.records[e.closest(p, positions)]
			e.foundIn = target
			break
		}
	}
	if e.foundIn != e.Target {
		e.Table.Claim(ctx, e.foundIn)
	}
	properties := []resource.Property{Ensure(e.found.Fields != nil, !e.Absent)}
	if !e.ensured && e.Wanted.Len() == 0 {
		// A resource that declares nothing is only observed.
		properties[0].Desired = nil
	}
	for _, name := range e.found.Fields.Merge(e.Wanted).Keys() {
		desired, _ := e.Wanted.Get(name)
		properties = append(properties, resource.Property{
			Name:    name.String(),
			Current: e.found.Field(name.String()),
			Desired: desired,
			InSync:  func(current, desired value.Value) bool { return e.same(name.String(), current, desired) },
		})
	}
	return append(properties, resource.Property{Name: "target", Current: value.String(e.foundIn), Desired: value.String(e.Target)}), nil
}

// Ensure returns the property of something that is either there or not.
func Ensure(exists, wanted bool) resource.Property {
	p := resource.Property{Name: "ensure", Current: resource.Absent, Desired: resource.Absent, Message: "removed"}
	if exists {
		p.Current = Present
	}
	if wanted {
		p.Desired = Present
		p.Message = "created"
	}
	return p
}

// Change has nothing to do: Flush writes the whole entry.
func (*Entry) Change(context.Context, resource.Property) error { return nil }

// Flush writes the entry to its target before it takes it out of another, so that a failure loses nothing.
func (e *Entry) Flush(ctx context.Context) error {
	if e.Absent {
		return e.rewrite(ctx, e.foundIn, "")
	}
	text, err := e.Table.Render(Record{Key: e.Key, Fields: e.found.Fields.Merge(e.Wanted), Text: e.found.Text})
	if err == nil {
		err = e.rewrite(ctx, e.Target, text)
	}
	if err == nil && e.foundIn != e.Target {
		err = e.rewrite(ctx, e.foundIn, "")
	}
	return err
}

// rewrite replaces the entry in a target with text, or appends text if the entry is
// not there. An empty text removes every matching entry.
func (e *Entry) rewrite(ctx context.Context, target, text string) error {
	p, err := e.Table.load(ctx, target, readAfresh)
	if err != nil {
		return err
	}
	positions := e.matching(p)
	if text != "" && len(positions) > 1 {
		positions = []int{e.closest(p, positions)}
	}
	var whole strings.Builder
	whole.Grow(len(p.text) + len(text) + 1)
	for i, r := range p.records {
		if slices.Contains(positions, i) {
			r.Text = text
			text = ""
		}
		whole.WriteString(r.Text)
	}
	whole.WriteString(text)
	switch {
	case whole.String() == p.text:
		return nil
	case e.Save != nil:
		return e.Save(ctx, target, whole.String())
	}
	return e.Table.Save(ctx, target, whole.String())
}
