// Package ini edits one setting of an INI file, and leaves the layout of the rest as it is.
package ini

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Dialect says how a file spells sections and settings.
type Dialect struct {
	// Separator is written between a new key and its value. When reading, the spaces around it do not count.
	Separator                    string
	SectionPrefix, SectionSuffix string
	IndentChar                   string
	// IndentWidth is negative to follow the section's least indented setting.
	IndentWidth int
	// Quirks are the quirks of the installed release of inifile.
	Quirks resource.Quirks
}

// Document is the lines of a file. The part before any header is the section "".
type Document struct {
	Dialect
	lines []string
}

// Parse reads a file's text.
func Parse(text string, dialect Dialect) *Document {
	return &Document{Dialect: dialect, lines: textfile.Lines(text)}
}

func (d *Document) String() string { return strings.Join(d.lines, "") }

// header returns the name of the section that a line starts, if it starts one.
func (d *Document) header(line string) (name string, ok bool) {
	name, opens := strings.CutPrefix(strings.TrimSpace(line), d.SectionPrefix)
	name, closes := strings.CutSuffix(name, d.SectionSuffix)
	if d.Quirks.Has(originals.NoPrefixInSectionName) && strings.ContainsAny(name, d.SectionPrefix) {
		return "", false
	}
	return name, opens && closes
}

// span is the lines of a section after its header.
type span struct{ from, to int }

// section finds the last section of a name.
func (d *Document) section(name string) (s span, found bool) {
	inside := name == ""
	s = span{from: 0, to: len(d.lines)}
	found = inside
	for i, line := range d.lines {
		header, isHeader := d.header(line)
		if isHeader && inside {
			s.to = i
			inside = false
		}
		if isHeader && header == name {
			s = span{from: i + 1, to: len(d.lines)}
			found = true
			inside = true
		}
	}
	return s, found
}

// HasSection reports whether the section is there.
func (d *Document) HasSection(name string) bool {
	_, found := d.section(name)
	return found
}

// split parses a line of the form "key = value". It returns the key, and the offset in the line at which the value starts.
func (d *Document) split(line string) (key string, valueAt int, ok bool) {
	text := strings.TrimLeft(line, " \t")
	separator := strings.TrimSpace(d.Separator)
	if separator == "" {
		separator = " "
	}
	if text == "" || text[0] == '#' || text[0] == ';' {
		return "", 0, false
	}
	// A key has at least one character, so the search starts at the second.
	length := strings.Index(text[1:], separator) + 1
	if length == 0 {
		return "", 0, false
	}
	value := strings.TrimLeft(text[length+len(separator):], " \t")
	return strings.TrimSpace(text[:length]), len(line) - len(value), true
}

// find returns the positions of the lines that set a key.
func (d *Document) find(section, key string) (positions []int) {
	s, found := d.section(section)
	for i := s.from; i < s.to && found; i++ {
		if name, _, ok := d.split(d.lines[i]); ok && name == key {
			positions = append(positions, i)
		}
	}
	return positions
}

// Get returns the values of a key, in order. If a key is meant to have only one value, the last one counts.
func (d *Document) Get(section, key string) []string {
	var values []string
	for _, i := range d.find(section, key) {
		_, valueAt, _ := d.split(d.lines[i])
		values = append(values, strings.TrimRight(d.lines[i][valueAt:], "\r\n"))
	}
	if len(values) > 1 && d.Quirks.Has(originals.OneValue) {
		return values[len(values)-1:]
	}
	return values
}

// AddSection adds a section at the end, unless it is there.
func (d *Document) AddSection(name string) {
	if d.HasSection(name) {
		return
	}
	if len(d.lines) > 0 {
		d.lines = append(d.lines, d.ending())
	}
	d.lines = append(d.lines, d.SectionPrefix+name+d.SectionSuffix+d.ending())
}

// ending is the line break that the file uses.
func (d *Document) ending() string {
	if len(d.lines) > 0 && strings.HasSuffix(d.lines[0], "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// Set gives a key one line for each value, in the place of its last line. A new key goes after a
// commented-out line for the same key, or else at the end of the section.
func (d *Document) Set(section, key string, values ...string) {
	positions := d.find(section, key)
	if positions == nil {
		d.add(section, key, values)
		return
	}
	last := positions[len(positions)-1]
	for _, i := range slices.Backward(positions) {
		var lines []string
		if i == last || d.Quirks.Has(originals.OneValue) {
			_, valueAt, _ := d.split(d.lines[i])
			lines = d.linesFor(d.lines[i][:valueAt], values)
		}
		d.lines = slices.Replace(d.lines, i, i+1, lines...)
	}
}

func (d *Document) add(section, key string, values []string) {
	d.AddSection(section)
	s, _ := d.section(section)
	indent := strings.Repeat(d.IndentChar, d.indent(s))
	lines := d.linesFor(indent+key+d.Separator, values)
	// A setting that goes above the first header is set off from it by a blank line.
	if s.to == 0 && len(d.lines) > 0 {
		lines = append(lines, d.ending())
	}
	d.lines = slices.Insert(d.lines, d.placeFor(s, key), lines...)
}

func (d *Document) linesFor(start string, values []string) []string {
	lines := make([]string, len(values))
	for i, value := range values {
		lines[i] = start + value + d.ending()
	}
	return lines
}

// placeFor returns the index at which a new key's line is inserted.
func (d *Document) placeFor(s span, key string) int {
	place := s.from
	for i := s.from; i < s.to; i++ {
		line := strings.TrimLeft(d.lines[i], " \t")
		if comment := strings.TrimLeft(line, "#;"); comment != line {
			if name, _, ok := d.split(comment); ok && name == key {
				return i + 1
			}
		}
		if strings.TrimSpace(line) != "" {
			place = i + 1
		}
	}
	return place
}

// indent returns how far a new setting of a section is indented.
func (d *Document) indent(s span) int {
	var widths []int
	for _, line := range d.lines[s.from:s.to] {
		if _, _, ok := d.split(line); ok {
			widths = append(widths, len(line)-len(strings.TrimLeft(line, " \t")))
		}
	}
	if d.IndentWidth >= 0 || widths == nil {
		return max(d.IndentWidth, 0)
	}
	return slices.Min(widths)
}

// Remove removes a key. With some releases of inifile, a section that becomes empty is removed too.
func (d *Document) Remove(section, key string) {
	positions := d.find(section, key)
	for _, i := range slices.Backward(positions) {
		d.lines = slices.Delete(d.lines, i, i+1)
	}
	s, _ := d.section(section)
	if positions != nil && section != "" && d.isDisposable(s) {
		d.lines = slices.Delete(d.lines, s.from-1, s.to)
	}
}

// isDisposable reports whether the installed release of inifile would remove a section that has only these lines left.
func (d *Document) isDisposable(s span) bool {
	if d.Quirks.Has(originals.BlankSectionGoes) {
		return !slices.ContainsFunc(d.lines[s.from:s.to], func(line string) bool { return line != d.ending() })
	}
	return d.Quirks.Has(originals.EmptiedSectionGoes) && s.from == s.to
}
