package rubyregexp

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
)

// Match is one match of a pattern in a subject.
type Match struct {
	re      *Regexp
	subject string
	// spans holds the byte offsets of the start and the end of each group, or -1 for a group that took no part in the match.
	spans []int
}

// Regexp returns the pattern that matched.
func (m *Match) Regexp() *Regexp { return m.re }

// Subject returns the whole text that was searched.
func (m *Match) Subject() string { return m.subject }

// Len returns the number of groups, counting the whole match as group 0.
func (m *Match) Len() int { return len(m.spans) / 2 }

// Span returns the byte offsets of group i, or -1, -1 if it took no part in the match.
func (m *Match) Span(i int) (start, end int) {
	if i < 0 || i >= m.Len() {
		return -1, -1
	}
	return m.spans[2*i], m.spans[2*i+1]
}

// Group returns the text of group i, and false if it took no part in the match.
func (m *Match) Group(i int) (string, bool) {
	start, end := m.Span(i)
	if start < 0 {
		return "", false
	}
	return m.subject[start:end], true
}

// Named returns the text of the last group of that name that took part in the match.
func (m *Match) Named(name string) (string, bool) {
	for i, candidate := range slices.Backward(m.re.tree.names) {
		if candidate != name {
			continue
		}
		if text, ok := m.Group(i + 1); ok {
			return text, true
		}
	}
	return "", false
}

// Before returns the text that precedes the match.
func (m *Match) Before() string { return m.subject[:m.spans[0]] }

// After returns the text that follows the match.
func (m *Match) After() string { return m.subject[m.spans[1]:] }

// scanner searches one subject, perhaps many times.
type scanner struct {
	re       *Regexp
	subject  string
	ascii    bool
	programs *programs

	// runes is the subject as the backtracking engine takes it.
	runes []rune
	// offsets holds the byte offset of each rune, and of the end. It is nil for an ASCII subject.
	offsets []int
}

func (re *Regexp) scanner(s string) scanner {
	if !isASCII(s) {
		return scanner{re: re, subject: s, programs: &re.unicode}
	}
	return scanner{re: re, subject: s, ascii: true, programs: &re.ascii}
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// find returns the first match at or after a byte offset, or nil. It uses the cheapest search that gives Ruby's answer.
func (sc *scanner) find(from int) (*Match, error) {
	if from < 0 || from > len(sc.subject) || !strings.Contains(sc.subject[from:], sc.re.tree.required) {
		return nil, nil
	}
	var spans []int
	if t := sc.re.tree; t.isLiteral {
		if at := strings.Index(sc.subject[from:], t.literal); at >= 0 {
			spans = []int{at, at + len(t.literal)}
		}
	} else if linear := sc.linear(from); linear == nil {
		return sc.backtrack(from)
	} else if t.isClass && sc.ascii {
		spans = sc.programs.findMember(linear, sc.subject[from:])
	} else {
		spans = linear.FindStringSubmatchIndex(sc.subject[from:])
	}
	if spans == nil {
		return nil, nil
	}
	for i, offset := range spans {
		if offset >= 0 {
			spans[i] += from
		}
	}
	return &Match{sc.re, sc.subject, spans}, nil
}

// findMember finds the first character of an ASCII text that is in a class. It fills a table from the engine on first
// use, and searches with that table.
func (p *programs) findMember(class *regexp.Regexp, text string) []int {
	p.membersOnce.Do(func() {
		for c := range p.members {
			p.members[c] = class.MatchString(string(rune(c)))
		}
	})
	for i := range len(text) {
		if p.members[text[i]] {
			return []int{i, i + 1}
		}
	}
	return nil
}

// linear returns Go's engine if it gives Ruby's answer for this search, else nil.
func (sc *scanner) linear(from int) *regexp.Regexp {
	t := sc.re.tree
	p := sc.programs
	if t.needsBacktracking ||
		t.looksBack && from > 0 ||
		t.wordBoundary && !sc.ascii ||
		t.finalNewline && strings.HasSuffix(sc.subject, "\n") {
		return nil
	}
	p.linearOnce.Do(func() {
		// Go refuses large nested repeats, which the other engine then takes.
		const linear = true
		compiled, err := regexp.Compile(translate(t, linear, sc.ascii))
		if err == nil && compiled.NumSubexp() == t.groups {
			p.linear = compiled
		}
	})
	return p.linear
}

// backtrack searches with the backtracking engine, which counts in runes and not in bytes.
func (sc *scanner) backtrack(from int) (*Match, error) {
	t := sc.re.tree
	p := sc.programs
	p.backtrackingOnce.Do(func() {
		const linear = false
		p.backtracking, p.err = regexp2.Compile(translate(t, linear, sc.ascii), regexp2.None)
		if p.err == nil {
			p.backtracking.MatchTimeout = sc.re.timeout
		}
	})
	if p.err != nil {
		return nil, fmt.Errorf("the regular expression /%s/ is not supported: %w", sc.re.source, p.err)
	}
	sc.decode()
	if !sc.ascii {
		from, _ = slices.BinarySearch(sc.offsets, from)
	}
	found, err := p.backtracking.FindRunesMatchStartingAt(sc.runes, from)
	if err != nil {
		return nil, &TimeoutError{Source: sc.re.source}
	}
	if found == nil {
		return nil, nil
	}
	spans := make([]int, 0, 2*t.groups+2)
	for i := range t.groups + 1 {
		start, end := sc.span(found.GroupByNumber(i))
		spans = append(spans, start, end)
	}
	if t.usesKeep {
		// \K is translated to an extra, empty group, and the match starts where that group does.
		if start, _ := sc.span(found.GroupByNumber(t.groups + 1)); start >= 0 {
			spans[0] = min(start, spans[1])
		}
	}
	return &Match{sc.re, sc.subject, spans}, nil
}

func (sc *scanner) decode() {
	if sc.runes != nil {
		return
	}
	sc.runes = []rune(sc.subject)
	if !sc.ascii {
		sc.offsets = make([]int, 0, len(sc.runes)+1)
		for offset := range sc.subject {
			sc.offsets = append(sc.offsets, offset)
		}
		sc.offsets = append(sc.offsets, len(sc.subject))
	}
}

func (sc *scanner) span(g *regexp2.Group) (start, end int) {
	switch {
	case g == nil || len(g.Captures) == 0:
		return -1, -1
	case sc.ascii:
		return g.Index, g.Index + g.Length
	}
	return sc.offsets[g.Index], sc.offsets[g.Index+g.Length]
}

// after returns the offset of the character that follows the one at offset.
func (sc *scanner) after(offset int) int {
	_, size := utf8.DecodeRuneInString(sc.subject[offset:])
	return offset + max(size, 1)
}
