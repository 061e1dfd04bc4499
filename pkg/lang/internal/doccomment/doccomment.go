// Package doccomment reads the comments that document Puppet and Ruby code, in the form that Puppet Strings reads.
package doccomment

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

var (
	// parameterTag matches "@param name text", in which a type in brackets may stand before the name.
	parameterTag = regexp.MustCompile(`^@param\s+(?:\[.*?\]\s+)?\$?(\w+)\s*(.*)`)
	// toolComment matches a comment that is meant for a program.
	toolComment = regexp.MustCompile(`^#\s*(frozen_string_literal:|rubocop:|lint:|(en)?coding:)`)
)

// Above returns the comment that ends on the line before a place, without its "#" signs.
func Above(at diag.Pos) string {
	lines := strings.Split(at.Source.Text[:at.Offset], "\n")
	var comment []string
	for _, line := range slices.Backward(lines[:len(lines)-1]) {
		line = strings.TrimSpace(line)
		if !strings.HasPrefix(line, "#") {
			break
		}
		if !toolComment.MatchString(line) {
			comment = append(comment, strings.TrimLeft(line, "#"))
		}
	}
	slices.Reverse(comment)
	return Tidy("\n" + strings.Join(comment, "\n"))
}

// Tidy removes the indentation that a text's lines share, the blank lines around it, and the tag "@summary".
func Tidy(text string) string {
	text = unindent(text)
	if rest, hasSummary := strings.CutPrefix(text, "@summary"); hasSummary {
		summary, body := cutTag(rest)
		return strings.TrimSpace(summary + "\n" + body)
	}
	return text
}

// unindent removes the indentation that the lines share. A first line that is not indented is left out of the measure,
// since it may have followed an opening quote.
func unindent(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	measured := lines
	if indentation(lines[0]) == 0 {
		measured = lines[1:]
	}
	shared := len(text)
	for _, line := range measured {
		if strings.TrimSpace(line) != "" {
			shared = min(shared, indentation(line))
		}
	}
	for i, line := range lines {
		cut := min(shared, indentation(line))
		lines[i] = strings.TrimRight(line[cut:], " \t")
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n")
}

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// cutTag splits the text after a tag in two: the tag's own text, which continues for as long as lines are indented, and the rest.
func cutTag(text string) (own, rest string) {
	lines := strings.Split(text, "\n")
	end := 1
	for i := 1; i < len(lines) && (lines[i] == "" || indentation(lines[i]) > 0); i++ {
		if lines[i] != "" {
			end = i + 1
		}
	}
	own = strings.Join(lines[:end], "\n")
	own = strings.TrimLeft(own, " \t")
	return unindent(own), strings.Join(lines[end:], "\n")
}

// SplitParameters takes the @param tags out of a comment, and returns their text by the parameter's name.
func SplitParameters(comment string) (doc string, parameters map[string]string) {
	parameters = map[string]string{}
	var kept []string
	for rest := comment; rest != ""; {
		line, after, _ := strings.Cut(rest, "\n")
		tag := parameterTag.FindStringSubmatch(line)
		if tag != nil {
			parameters[tag[1]], rest = cutTag(tag[2] + "\n" + after)
			continue
		}
		// The blank lines between the tags would otherwise pile up.
		if line != "" || len(kept) > 0 && kept[len(kept)-1] != "" {
			kept = append(kept, line)
		}
		rest = after
	}
	return strings.TrimSpace(strings.Join(kept, "\n")), parameters
}
