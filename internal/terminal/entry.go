package terminal

import (
	"fmt"
	"strings"
)

// entry is one thing to tell about a run: a line that starts with a label, and perhaps more lines below it.
// Its texts are not yet escaped.
type entry struct {
	style    Style
	label    string
	headline string
	// details go on indented lines. Each may hold several lines, or none.
	details []string
}

// layout says how the entries of a [Printer] or a [View] are lined up.
type layout struct {
	// prefix starts every line.
	prefix     string
	labelWidth int
	// detailMargin comes between the prefix and a line of details.
	detailMargin string
}

// format returns the lines of an entry, with all of its text escaped.
func (l layout) format(screen Screen, e entry) string {
	label := screen.Paint(e.style, pad(Escape(e.label), l.labelWidth))
	return l.prefix + label + " " + Escape(e.headline) + "\n" + l.formatDetails(e.details...)
}

func (l layout) formatDetails(details ...string) string {
	var out strings.Builder
	for _, detail := range details {
		for _, line := range EscapeLines(detail) {
			out.WriteString(l.prefix + l.detailMargin + line + "\n")
		}
	}
	return out.String()
}

// messageEntry returns the entry for a message about a subject. Either may be empty.
// A message of several lines goes below the subject, so that its lines stay aligned.
func messageEntry(style Style, label, subject, message string) entry {
	e := entry{style: style, label: label, headline: subject}
	switch {
	case strings.Contains(message, "\n"):
		e.details = []string{message}
	case subject != "" && message != "":
		e.headline += ": " + message
	default:
		e.headline += message
	}
	return e
}

// withLocation adds the place in a manifest to a subject, if the place is known.
func withLocation(subject, file string, line int) string {
	if file == "" {
		return subject
	}
	return fmt.Sprintf("%s (%s:%d)", subject, file, line)
}

func pad(text string, width int) string { return fmt.Sprintf("%-*s", width, text) }
