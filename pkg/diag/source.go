package diag

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Source is the text of a file that errors can point into. It is safe for concurrent use.
type Source struct {
	Name string
	Text string

	indexOnce  sync.Once
	lineStarts []int
}

// Pos is a byte of a source. The zero Pos is unknown.
type Pos struct {
	Source *Source
	Offset int
}

// At returns the position of a byte.
func (s *Source) At(offset int) Pos { return Pos{Source: s, Offset: offset} }

// index finds the offset at which each line starts.
func (s *Source) index() {
	s.lineStarts = make([]int, 1, strings.Count(s.Text, "\n")+1)
	for start := 0; ; {
		length := strings.IndexByte(s.Text[start:], '\n')
		if length < 0 {
			return
		}
		start += length + 1
		s.lineStarts = append(s.lineStarts, start)
	}
}

// File returns the name of the source, or "".
func (p Pos) File() string {
	if p.Source == nil {
		return ""
	}
	return p.Source.Name
}

// Line returns the line, counted from 1, or 0.
func (p Pos) Line() int {
	if p.Source == nil {
		return 0
	}
	p.Source.indexOnce.Do(p.Source.index)
	following, _ := slices.BinarySearch(p.Source.lineStarts, p.Offset+1)
	return following
}

// Location returns the file, line and column of p.
func (p Pos) Location() Location {
	line := p.Line()
	if line == 0 {
		return Location{}
	}
	start := p.Source.lineStarts[line-1]
	text, _, _ := strings.Cut(p.Source.Text[start:], "\n")
	column := 1 + utf8.RuneCountInString(text[:min(p.Offset-start, len(text))])
	end := start + len(strings.TrimSuffix(text, "\r"))
	text = withoutSensitiveLiterals(p.Source.Text, start, end)
	return Location{File: p.Source.Name, Line: line, Column: column, Text: text}
}

func (p Pos) String() string { return p.Location().String() }

// Location is a place in a file. Any of its fields may be unknown, and then is zero.
type Location struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Text is the line itself, with stars for passwords and for the arguments of Sensitive. It may still hold a secret, so it is not sent
	// with the other fields.
	Text string `json:"-"`
}

// String gives file:line:column, as far as they are known.
func (l Location) String() string {
	switch {
	case l.Line == 0:
		return l.File
	case l.Column == 0:
		return fmt.Sprintf("%s:%d", l.File, l.Line)
	}
	return fmt.Sprintf("%s:%d:%d", l.File, l.Line, l.Column)
}
