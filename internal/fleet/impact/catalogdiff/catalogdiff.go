// Package catalogdiff writes the difference between two catalogs for people.
package catalogdiff

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/bunraku-project/bunraku/internal/model/richdata"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// maxTextSize bounds the work of comparing line by line.
	maxTextSize = 1 << 20
	// maxNames is how many names one line lists.
	maxNames = 8
)

// Lines returns the text, escaped for a terminal. Each line starts with +, -, ~ or a space.
func Lines(d catalog.Difference) []string {
	var lines []string
	lines = appendNames(lines, "- classes ", d.RemovedClasses)
	lines = appendNames(lines, "+ classes ", d.AddedClasses)
	marks := map[catalog.Change]string{catalog.Added: "+ ", catalog.Removed: "- ", catalog.Changed: "~ "}
	for _, r := range d.Resources {
		lines = append(lines, marks[r.Change]+r.Ref().String())
		// A removed resource's parameters are not shown, since the machine is left as it is.
		if r.Change != catalog.Removed {
			lines = appendDetails(lines, r)
		}
	}
	lines = appendNames(lines, "~ declared in another order: ", d.Moved)
	for i, line := range lines {
		lines[i] = terminal.Escape(line)
	}
	return lines
}

func appendDetails(lines []string, r catalog.ResourceChange) []string {
	for _, p := range r.Parameters {
		lines = appendParameter(lines, p)
	}
	lines = appendNames(lines, "-     tags ", r.RemovedTags)
	lines = appendNames(lines, "+     tags ", r.AddedTags)
	lines = appendNames(lines, "-     contained in ", r.RemovedContainers)
	lines = appendNames(lines, "+     contained in ", r.AddedContainers)
	if r.Exported != nil {
		lines = append(lines, "~     exported is now "+strconv.FormatBool(*r.Exported))
	}
	return lines
}

func appendNames(lines []string, prefix string, names []string) []string {
	switch {
	case len(names) == 0:
		return lines
	case len(names) > maxNames:
		first := strings.Join(names[:maxNames], ", ")
		return append(lines, fmt.Sprintf("%s%s and %d more", prefix, first, len(names)-maxNames))
	}
	return append(lines, prefix+strings.Join(names, ", "))
}

func appendParameter(lines []string, p catalog.ParameterChange) []string {
	if p.Redacted && p.From != nil && p.To != nil {
		return append(lines, "~     "+p.Name+" => [redacted]")
	}
	from, fromText := p.From.(value.String)
	to, toText := p.To.(value.String)
	isOnlyText := (fromText || p.From == nil) && (toText || p.To == nil)
	if isOnlyText && strings.Contains(string(from+to), "\n") {
		lines = append(lines, "      "+p.Name+":")
		return append(lines, Text(string(from), string(to))...)
	}
	if p.From != nil {
		lines = append(lines, "-     "+p.Name+" => "+formatValue(p.From, p.Redacted))
	}
	if p.To != nil {
		lines = append(lines, "+     "+p.Name+" => "+formatValue(p.To, p.Redacted))
	}
	return lines
}

// Text returns the hunks of a unified diff, indented to stand under a parameter.
func Text(from, to string) []string {
	const indent = "       "
	if len(from) > maxTextSize || len(to) > maxTextSize || !isText(from) || !isText(to) {
		return []string{fmt.Sprintf("~%s%d bytes become %d, not shown", indent, len(from), len(to))}
	}
	_, hunks, _ := strings.Cut(udiff.Unified("a", "b", from, to), "+++ b\n")
	var lines []string
	for line := range strings.Lines(hunks) {
		line = strings.TrimSuffix(line, "\n")
		// Hunk headers and the note about a missing newline have no mark of their own.
		if line[0] == '@' || line[0] == '\\' {
			line = " " + line
		}
		lines = append(lines, terminal.Escape(line[:1]+indent+line[1:]))
	}
	return lines
}

func isText(text string) bool { return utf8.ValidString(text) && !strings.Contains(text, "\x00") }

// formatValue writes a value as JSON, so that "1" and 1 look different.
func formatValue(v value.Value, redacted bool) string {
	if redacted {
		return v.String()
	}
	if bytes, isBinary := v.(value.Binary); isBinary {
		return fmt.Sprintf("%d bytes", len(bytes))
	}
	return string(value.AppendJSON(nil, richdata.Encode(v)))
}
