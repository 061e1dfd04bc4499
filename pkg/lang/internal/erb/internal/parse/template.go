package parse

import (
	"sort"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/diag"
)

// Bytes that stand in the script for the template's output.
const (
	textMark  = '\x01'
	valueMark = '\x02'
)

// BufferSlot is the template's local variable _erbout, which collects its output.
const BufferSlot = 0

// Template is a parsed template. It is safe for concurrent use.
type Template struct {
	Source *diag.Source
	Main   *Function
	// Unsupported lists the constructs that will fail if they are reached.
	Unsupported []*Unsupported
	// Constants lists the constants that are read but not assigned.
	Constants []*Constant
}

// script is the Ruby that a template stands for.
type script struct {
	code  strings.Builder
	texts []string
	// origins map the script back to the template, in order.
	origins []origin
	// tagEnds are where the code of each tag ends in the script.
	tagEnds []int
	midLine bool
}

type origin struct {
	script, template int
	copied           bool
}

func (s *script) templateOffset(offset int) int {
	i := sort.Search(len(s.origins), func(i int) bool { return s.origins[i].script > offset }) - 1
	switch {
	case i < 0:
		return 0
	case s.origins[i].copied:
		return s.origins[i].template + offset - s.origins[i].script
	}
	return s.origins[i].template
}

func (s *script) write(code string, from int, copied bool) {
	s.origins = append(s.origins, origin{s.code.Len(), from, copied})
	s.code.WriteString(code)
}

func (s *script) startStatement() {
	if s.midLine {
		s.code.WriteString("; ")
	}
	s.midLine = true
}

func (s *script) endLine() {
	s.code.WriteByte('\n')
	s.midLine = false
}

func (s *script) text(text string, from int) {
	if text == "" {
		return
	}
	s.startStatement()
	s.write(string(textMark)+strconv.Itoa(len(s.texts))+" ", from, false)
	s.texts = append(s.texts, text)
	// A comment in an earlier tag runs to here, and swallows the text, as in ERB.
	if strings.Contains(text, "\n") {
		s.code.WriteByte('\n')
	}
}

// translate scans a template in trim mode "-".
func translate(source string) *script {
	s := &script{}
	for pos := 0; pos < len(source); {
		text, tag := scanText(source, pos)
		s.text(text, pos)
		if tag < 0 {
			break
		}
		pos = s.tag(source, tag)
	}
	s.write("\n", max(len(source)-1, 0), false)
	return s
}

// scanText returns the text up to the next tag, and where that starts, or -1.
func scanText(source string, pos int) (text string, tag int) {
	var escaped strings.Builder
	for {
		i := strings.Index(source[pos:], "<%")
		if i < 0 {
			return escaped.String() + source[pos:], -1
		}
		tag, text = pos+i, source[pos:pos+i]
		if strings.HasPrefix(source[tag:], "<%%") {
			escaped.WriteString(source[pos : tag+2])
			pos = tag + 3
			continue
		}
		// ERB's scanner sees a line start wherever it resumes, so also right after a tag.
		if trimmed := strings.TrimRight(text, " \t"); strings.HasPrefix(source[tag:], "<%-") && (trimmed == "" || trimmed[len(trimmed)-1] == '\n') {
			text = trimmed
		}
		return escaped.String() + text, tag
	}
}

// tag translates the tag at start, and returns where text resumes.
func (s *script) tag(source string, start int) int {
	from, kind := start+2, byte('-')
	if from < len(source) && strings.IndexByte("-=#", source[from]) >= 0 {
		from, kind = from+1, source[from]
	}
	end := from
	for {
		i := strings.Index(source[end:], "%>")
		if i < 0 {
			// ERB prints what follows a tag that is never closed.
			s.text(strings.ReplaceAll(source[from:], "%%>", "%>"), from)
			return len(source)
		}
		if end += i; end == from || source[end-1] != '%' {
			break
		}
		end += 2
	}
	code, trim := strings.CutSuffix(source[from:end], "-")
	code = strings.ReplaceAll(code, "%%>", "%>")
	switch kind {
	case '-':
		s.startStatement()
		s.write(code, from, true)
		s.midLine = !strings.HasSuffix(code, "\n")
		s.write("", end, false)
	case '=':
		s.startStatement()
		s.write(string(valueMark)+"((", start, false)
		s.write(code, from, true)
		s.write("))", end, false)
	}
	s.tagEnds = append(s.tagEnds, s.code.Len())
	end += 2
	for _, ending := range []string{"\n", "\r\n"} {
		if trim && strings.HasPrefix(source[end:], ending) {
			s.endLine()
			return end + len(ending)
		}
	}
	return end
}
