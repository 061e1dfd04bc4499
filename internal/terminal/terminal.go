// Package terminal shows runs to people.
//
// Whatever is told about a run becomes an entry (entry.go), whose wording is in lines.go and whose format comes from a layout. A [Printer]
// writes the entries of a run on this machine. A [View] writes those of events from the bus, each with its time and node, and on a terminal
// keeps a progress bar for each node below them. Text from a node can never command the terminal: see [Escape].
package terminal

import (
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// Screen is an output, with its capabilities such as colour.
type Screen struct {
	Out io.Writer
	// Colour allows colours.
	Colour bool
	// Size returns the columns and rows of a terminal, and is nil for anything else.
	Size func() (width, height int)
}

// Detect finds out whether a writer is a terminal and can show colour. It honours NO_COLOR and TERM=dumb.
func Detect(out io.Writer) Screen {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" {
		return Screen{Out: out}
	}
	if isEnabled := enableEscapes(file); !isEnabled {
		return Screen{Out: out}
	}
	size := func() (int, int) {
		width, height, err := term.GetSize(int(file.Fd()))
		if err != nil || width == 0 || height == 0 {
			const usualWidth, usualHeight = 80, 24
			return usualWidth, usualHeight
		}
		return width, height
	}
	return Screen{Out: out, Colour: os.Getenv("NO_COLOR") == "", Size: size}
}

// Style is a way to paint text.
type Style string

// The styles, as ANSI parameters.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Paint returns text in a style, if the screen has colour.
func (s Screen) Paint(style Style, text string) string {
	if !s.Colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}

// Escape makes text safe to print within a line. Whatever could move the cursor,
// command the terminal or reorder the text is written as in a Go string.
func Escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		invalid := r == utf8.RuneError && size == 1
		if invalid || (r != '\t' && !unicode.IsGraphic(r)) {
			quoted := strconv.Quote(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(text[:size])
		}
		text = text[size:]
	}
	return out.String()
}

// EscapeLines splits text into lines, and escapes each.
func EscapeLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		lines = append(lines, Escape(strings.TrimRight(line, "\r\n")))
	}
	return lines
}
