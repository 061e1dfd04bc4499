package rubyyaml

import (
	"fmt"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// isPrintable is narrower than the standard's set: Ruby escapes tabs and emoji too.
func isPrintable(c rune) bool {
	isExcluded := c == 0xFEFF || c == 0x2028 || c == 0x2029
	return c == '\n' || ' ' <= c && c <= '~' || 0xA0 <= c && c <= 0xFFFD && !isExcluded
}

// looksLikeSyntax reports whether a text without quotes would be read as more than a string.
func looksLikeSyntax(text string) bool {
	spaced := text + " "
	isDocumentMark := strings.HasPrefix(text, "---") || strings.HasPrefix(text, "...")
	startsWithIndicator := strings.IndexByte("#,[]{}&*!|>'\"%@` ", spaced[0]) >= 0
	startsEntry := strings.HasPrefix(spaced, "- ") || strings.HasPrefix(spaced, "? ")
	hasKeyOrComment := strings.Contains(spaced, ": ") || strings.Contains(text, " #")
	return isDocumentMark || startsWithIndicator || startsEntry || hasKeyOrComment
}

// safeStyle returns the requested style if that style can hold the text, and otherwise a quoted style that can.
func safeStyle(text string, style yaml.Style, isKey bool) yaml.Style {
	endsInSpace := strings.HasSuffix(text, " ")
	needsQuotes := isKey
	if text != "" {
		needsQuotes = looksLikeSyntax(text) || endsInSpace || strings.Contains(text, "\n")
	}
	if style == 0 && needsQuotes {
		style = yaml.SingleQuotedStyle
	}
	isUnprintable := func(c rune) bool { return !isPrintable(c) }
	switch {
	case strings.Contains(text, " \n") || strings.ContainsFunc(text, isUnprintable),
		style == yaml.SingleQuotedStyle && strings.Contains(text, "\n "),
		(style == yaml.LiteralStyle || style == yaml.FoldedStyle) && (isKey || endsInSpace):
		return yaml.DoubleQuotedStyle
	}
	return style
}

func (e *emitter) scalar(node *yaml.Node, column int, isKey bool) {
	text := node.Value
	style := safeStyle(text, node.Style&^yaml.TaggedStyle, isKey)
	if node.Tag != "" && (node.Tag != "!" || style != 0) {
		e.token(node.Tag)
	} else if text == "" && node.Style == 0 && isKey {
		e.token("!")
	}
	switch style {
	case yaml.LiteralStyle, yaml.FoldedStyle:
		e.block(text, column, style == yaml.FoldedStyle)
	case yaml.DoubleQuotedStyle:
		e.token(`"`)
		e.flow(text, column, !isKey, '"')
		e.write(`"`)
	case yaml.SingleQuotedStyle:
		e.token("'")
		e.flow(text, column, !isKey, '\'')
		e.write("'")
	default:
		if text != "" {
			e.token("")
			e.flow(text, column, !isKey, 0)
		}
	}
}

// flow writes plain or quoted text. If folds is set, it breaks the line at a space once the line is past the width.
func (e *emitter) flow(text string, column int, folds bool, quote rune) {
	for i, c := range text {
		inner := i > 0 && i < len(text)-1
		isFirstSpace := c == ' ' && inner && text[i-1] != ' '
		mayBreak := isFirstSpace && (quote == '"' || text[i+1] != ' ')
		switch {
		case folds && mayBreak && e.column > e.width:
			e.indent(column)
			if text[i+1] == ' ' {
				e.write(`\`)
			}
		case quote == '"':
			e.write(escaped(c))
		case c == '\n':
			// One line break would be read as a space.
			if i == 0 || text[i-1] != '\n' {
				e.newLine()
			}
			e.newLine()
			if !strings.HasPrefix(text[i+1:], "\n") {
				e.indent(column)
			}
		case c == '\'' && quote == '\'':
			e.write("''")
		default:
			e.write(string(c))
		}
	}
}

func escaped(c rune) string {
	const special, letters = "\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u2028\u2029", `0abtnvfre"\NLP`
	for i, known := range []rune(special) {
		if c == known {
			return `\` + letters[i:i+1]
		}
	}
	switch {
	case isPrintable(c):
		return string(c)
	case c <= 0xFF:
		return fmt.Sprintf(`\x%02X`, c)
	case c <= 0xFFFF:
		return fmt.Sprintf(`\u%04X`, c)
	}
	return fmt.Sprintf(`\U%08X`, c)
}

func (e *emitter) block(text string, column int, folded bool) {
	header := "|"
	if folded {
		header = ">"
	}
	if text[0] == ' ' || text[0] == '\n' {
		header += strconv.Itoa(e.step)
	}
	keeps := text == "\n" || strings.HasSuffix(text, "\n\n")
	if keeps {
		header += "+"
	} else if !strings.HasSuffix(text, "\n") {
		header += "-"
	}
	e.token(header)
	e.newLine()
	for line := range strings.Lines(text) {
		line, ended := strings.CutSuffix(line, "\n")
		if line != "" {
			e.indent(column)
			e.blockLine(line, column, folded)
		}
		if ended {
			e.newLine()
		}
	}
	e.openEnded = keeps
}

// blockLine writes one line of a block. In a folded block, a line that is past the width is broken at the last space of a run of spaces.
func (e *emitter) blockLine(line string, column int, folded bool) {
	for i, c := range line {
		if folded && c == ' ' && !strings.HasPrefix(line[i+1:], " ") && e.column > e.width {
			e.indent(column)
		} else {
			e.write(string(c))
		}
	}
}
