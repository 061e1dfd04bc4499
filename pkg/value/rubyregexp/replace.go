package rubyregexp

import (
	"fmt"
	"iter"
	"slices"
	"strings"
)

// maxResult bounds the text that a replacement may build.
const maxResult = 256 << 20

// All yields the successive matches in s, as scan and gsub see them. An error ends the sequence.
func (re *Regexp) All(s string) iter.Seq2[*Match, error] {
	return func(yield func(*Match, error) bool) {
		sc := re.scanner(s)
		for from := 0; ; {
			m, err := sc.find(from)
			if m == nil && err == nil {
				return
			}
			if !yield(m, err) || err != nil {
				return
			}
			from = m.spans[1]
			// After an empty match the search moves on by one character, or it would find the same match again.
			if m.spans[0] == from {
				from = sc.after(from)
			}
		}
	}
}

// Sub replaces the first match with a template; see Match.Expand.
func (re *Regexp) Sub(s, template string) (string, error) {
	return re.SubFunc(s, func(m *Match) (string, error) { return m.Expand(template) })
}

// Gsub replaces every match with a template; see Match.Expand.
func (re *Regexp) Gsub(s, template string) (string, error) {
	return re.GsubFunc(s, func(m *Match) (string, error) { return m.Expand(template) })
}

// SubFunc replaces the first match with the result of replace.
func (re *Regexp) SubFunc(s string, replace func(*Match) (string, error)) (string, error) {
	m, err := re.Find(s, 0)
	if m == nil {
		return s, err
	}
	text, err := replace(m)
	if err != nil {
		return "", err
	}
	return m.Before() + text + m.After(), nil
}

// GsubFunc replaces every match with the result of replace.
func (re *Regexp) GsubFunc(s string, replace func(*Match) (string, error)) (string, error) {
	var b strings.Builder
	copied := 0
	for m, err := range re.All(s) {
		if err != nil {
			return "", err
		}
		text, err := replace(m)
		if err != nil {
			return "", err
		}
		if b.Len()+len(text) > maxResult {
			return "", errTooLarge()
		}
		b.WriteString(s[copied:max(copied, m.spans[0])])
		b.WriteString(text)
		copied = m.spans[1]
	}
	b.WriteString(s[copied:])
	return b.String(), nil
}

func errTooLarge() error {
	return fmt.Errorf("the result of the replacement is larger than the limit of %d MiB", maxResult>>20)
}

// Expand fills in a replacement template: \0 to \9, \k<name>, \&, \`, \', \+ and \\.
// Any other backslash stands for itself.
func (m *Match) Expand(template string) (string, error) {
	var b strings.Builder
	for {
		at := strings.IndexByte(template, '\\')
		if at < 0 || at == len(template)-1 {
			return b.String() + template, nil
		}
		b.WriteString(template[:at])
		c := template[at+1]
		text := template[at : at+2]
		template = template[at+2:]
		switch {
		case c == '0' || c == '&':
			text, _ = m.Group(0)
		case c >= '1' && c <= '9':
			text = ""
			// Ruby gives nothing for a numbered group once the pattern has named ones.
			if m.re.tree.names == nil {
				text, _ = m.Group(int(c - '0'))
			}
		case c == 'k' && strings.HasPrefix(template, "<"):
			name, rest, closed := strings.Cut(template[1:], ">")
			if !closed || !slices.Contains(m.re.tree.names, name) {
				return "", fmt.Errorf("the replacement refers to a group '%s' that /%s/ does not have", name, m.re.source)
			}
			text, _ = m.Named(name)
			template = rest
		case c == '`':
			text = m.Before()
		case c == '\'':
			text = m.After()
		case c == '+':
			text = m.lastGroup()
		case c == '\\':
			text = `\`
		}
		if b.Len()+len(text) > maxResult {
			return "", errTooLarge()
		}
		b.WriteString(text)
	}
}

// lastGroup returns the text of the last group that took part in the match.
func (m *Match) lastGroup() string {
	for i := m.Len() - 1; i > 0; i-- {
		if text, ok := m.Group(i); ok {
			return text
		}
	}
	return ""
}

// Split cuts s at each match, as String#split does: captured groups join the result, a
// limit of 0 drops trailing empty fields, a positive one caps the fields, a negative one keeps all.
func (re *Regexp) Split(s string, limit int) ([]string, error) {
	if s == "" {
		return nil, nil
	}
	var fields []string
	sc := re.scanner(s)
	fieldStart := 0
	from := 0
	for count := 1; limit <= 0 || count < limit; {
		m, err := sc.find(from)
		if err != nil {
			return nil, err
		}
		if m == nil {
			break
		}
		start, end := m.Span(0)
		if end == fieldStart {
			// An empty match at the start of a field cuts nothing.
			from = sc.after(from)
			continue
		}
		fields = append(fields, s[fieldStart:max(fieldStart, start)])
		fieldStart = end
		from = end
		for i := 1; i < m.Len(); i++ {
			if text, ok := m.Group(i); ok {
				fields = append(fields, text)
			}
		}
		count++
	}
	fields = append(fields, s[fieldStart:])
	for limit == 0 && len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return fields, nil
}
