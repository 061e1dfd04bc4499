package syntax

import (
	"strconv"
	"strings"
)

// Bytes that stand in the script for the template's output.
const (
	textMark  = "\x01"
	valueMark = "\x02"
)

const bufferName = "_erbout"

// translator turns a template into a script.
type translator struct {
	scriptWriter
	source  string
	midLine bool
}

// translate scans a template in trim mode "-".
func translate(source string) *script {
	t := &translator{source: source}
	t.isTemplate = true
	for pos := 0; pos < len(source); {
		text, tag := scanText(source, pos)
		t.text(text, pos)
		if tag < 0 {
			break
		}
		pos = t.tag(tag)
	}
	t.insert("\n", max(len(source)-1, 0))
	return t.finish()
}

// scanText returns the text up to the next tag, and the tag's position, which is -1 if there is no further tag.
func scanText(source string, pos int) (text string, tag int) {
	var escaped strings.Builder
	for {
		i := strings.Index(source[pos:], "<%")
		if i < 0 {
			return escaped.String() + source[pos:], -1
		}
		tag = pos + i
		if strings.HasPrefix(source[tag:], "<%%") {
			escaped.WriteString(source[pos : tag+len("<%")])
			pos = tag + len("<%%")
			continue
		}
		text = source[pos:tag]
		// ERB's scanner sees a line start wherever it resumes, so also right after a tag.
		trimmed := strings.TrimRight(text, " \t")
		startsLine := trimmed == "" || strings.HasSuffix(trimmed, "\n")
		if startsLine && strings.HasPrefix(source[tag:], "<%-") {
			text = trimmed
		}
		return escaped.String() + text, tag
	}
}

func (t *translator) startStatement() {
	if t.midLine {
		t.out.WriteString("; ")
	}
	t.midLine = true
}

func (t *translator) text(text string, from int) {
	if text == "" {
		return
	}
	t.startStatement()
	t.insert(textMark+strconv.Itoa(len(t.texts))+" ", from)
	t.texts = append(t.texts, text)
	// A comment in an earlier tag runs to here, and swallows the text, as in ERB.
	if strings.Contains(text, "\n") {
		t.out.WriteByte('\n')
	}
}

// tag translates the tag at start, and returns where text resumes.
func (t *translator) tag(start int) int {
	from := start + len("<%")
	kind := byte('-')
	if from < len(t.source) && oneOf(t.source[from], "-=#") {
		kind = t.source[from]
		from++
	}
	end := t.tagEnd(from)
	if end < 0 {
		// ERB prints the text after a tag that is never closed.
		t.text(strings.ReplaceAll(t.source[from:], "%%>", "%>"), from)
		return len(t.source)
	}
	code, trim := strings.CutSuffix(t.source[from:end], "-")
	code = strings.ReplaceAll(code, "%%>", "%>")
	switch kind {
	case '-':
		t.startStatement()
		t.copy(code, from)
		t.insert("", end)
		t.midLine = !strings.HasSuffix(code, "\n")
	case '=':
		t.startStatement()
		t.insert(valueMark+"((", start)
		t.copy(code, from)
		t.insert("))", end)
	}
	t.tagEnds = append(t.tagEnds, t.out.Len())
	end += len("%>")
	for _, ending := range []string{"\n", "\r\n"} {
		if trim && strings.HasPrefix(t.source[end:], ending) {
			t.out.WriteByte('\n')
			t.midLine = false
			return end + len(ending)
		}
	}
	return end
}

// tagEnd finds the first "%>" that is not escaped as "%%>", or returns -1.
func (t *translator) tagEnd(from int) int {
	for end := from; ; end += len("%>") {
		i := strings.Index(t.source[end:], "%>")
		if i < 0 {
			return -1
		}
		end += i
		if end == from || t.source[end-1] != '%' {
			return end
		}
	}
}

func (p *parser) atOutput() bool {
	return p.script.isTemplate && oneOf(p.peek(0), textMark+valueMark)
}

// output reads the code that the translator wrote for a run of text or for a <%= tag.
func (p *parser) output(at At) Node {
	node := &Output{At: at, Buffer: p.variableOrCall(at, bufferName)}
	mark := p.take(1)
	if mark == valueMark && p.peek(0) == '(' {
		node.Value = p.parenthesized(p.here())
		return node
	}
	digits := p.take(len(p.name()))
	index, err := strconv.Atoi(digits)
	if err != nil || index >= len(p.script.texts) {
		p.invalid(at, "unexpected control character")
	}
	node.Value = &Text{At: at, Text: p.script.texts[index]}
	return node
}
