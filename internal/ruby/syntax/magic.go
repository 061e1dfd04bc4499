package syntax

import (
	"strings"
	"unicode/utf8"
)

const blanks = " \t\v\f\r"

// magicComments reads the settings in the comments that come before a script's first token.
func (p *parser) magicComments() {
	encodingLine := 1
	if p.lookingAt("#!") {
		encodingLine = 2
	}
	p.lineStart()
	for number := 1; !p.atEnd(); number++ {
		line := strings.Trim(p.src[p.pos:p.lineEnd(p.pos)], blanks)
		comment, isComment := strings.CutPrefix(line, "#")
		if !isComment && line != "" {
			break
		}
		if number == encodingLine {
			p.setEncoding(namedEncoding(comment))
		}
		switch frozenSetting(comment) {
		case "true":
			p.program.FrozenStrings = true
		case "false":
			p.program.FrozenStrings = false
		}
		p.pos = p.lineEnd(p.pos)
		if !p.atEnd() {
			p.newline()
		}
	}
}

// frozenSetting returns the value that a comment gives frozen_string_literal, in lower case.
func frozenSetting(comment string) string {
	settings := []string{comment}
	if fields := strings.SplitN(comment, "-*-", 3); len(fields) == 3 {
		settings = strings.Split(fields[1], ";")
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, ":")
		name = strings.ReplaceAll(strings.Trim(name, blanks), "-", "_")
		if strings.EqualFold(name, "frozen_string_literal") {
			return strings.ToLower(strings.Trim(value, blanks+`"`))
		}
	}
	return ""
}

// namedEncoding returns the name that follows "coding:" or "coding=" in a comment, in lower case.
func namedEncoding(comment string) string {
	rest := strings.ToLower(comment)
	for rest != "" {
		_, rest, _ = strings.Cut(rest, "coding")
		rest = strings.TrimLeft(rest, blanks)
		if rest == "" || !oneOf(rest[0], ":=") {
			continue
		}
		rest = strings.TrimLeft(rest[1:], blanks)
		end := 0
		for end < len(rest) && (isWord(rest[end]) || rest[end] == '-') {
			end++
		}
		return rest[:end]
	}
	return ""
}

func (p *parser) setEncoding(name string) {
	switch name {
	case "", "utf-8", "utf-8-unix", "utf-8-dos":
		return
	case "binary", "ascii-8bit":
		p.program.Encoding = Binary
	case "ascii", "us-ascii":
		p.program.Encoding = ASCII
	}
	p.encoding = name
	singleByte := name == "binary" || strings.Contains(name, "ascii") || strings.HasPrefix(name, "iso-8859-")
	// In some multibyte encodings the second byte of a character looks like a backslash or a brace.
	if !singleByte && !isASCII(p.src) {
		p.refuse(p.here(), "a script in the encoding "+name)
	}
}

// checkTemplateEncoding refuses a template whose code is not UTF-8, or whose first comment changes how it is read.
func (p *parser) checkTemplateEncoding() {
	text := p.program.Source.Text
	if !utf8.ValidString(text) {
		valid := text[:firstInvalidByte(text)]
		if strings.LastIndex(valid, "<%") > strings.LastIndex(valid, "%>") {
			p.refuse(At(len(valid)), "code that is not UTF-8")
		}
	}
	line, _, _ := strings.Cut(text, "\n")
	if !strings.HasPrefix(line, "<%#") {
		return
	}
	otherEncoding := strings.Contains(line, "coding:") && !strings.Contains(strings.ToLower(line), "utf-8")
	if otherEncoding || strings.Contains(line, "frozen_string_literal: true") {
		p.refuse(0, "this magic comment")
	}
}

func firstInvalidByte(text string) int {
	for offset, r := range text {
		if r == utf8.RuneError && !strings.HasPrefix(text[offset:], string(utf8.RuneError)) {
			return offset
		}
	}
	return len(text)
}
