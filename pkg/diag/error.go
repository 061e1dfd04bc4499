// Package diag describes mistakes in users' files: what is wrong, where, and
// what led there. One type feeds the terminal, JSON and events.
package diag

import (
	"errors"
	"fmt"
	"strings"
)

const (
	// longestExcerpt is the longest line, in bytes, that is shown with an error. A longer one would bury the message.
	longestExcerpt = 240
	// longestChain is the most frames that are shown. A longer chain, as from runaway recursion, loses its middle.
	longestChain = 24
)

// Error is a mistake in a user's file, with its location.
type Error struct {
	Location
	Message string `json:"message"`
	// Chain lists the frames that led to the error, innermost first.
	Chain []Frame `json:"chain,omitempty"`
	// Cause is the Go error behind the message, if there is one.
	Cause error `json:"-"`
}

// Frame is a class, defined resource, function or template, and where it was entered from.
type Frame struct {
	Location
	Name string `json:"name"`
}

// Errorf returns an error at a position. A %w verb sets its cause.
func Errorf(pos Pos, format string, args ...any) *Error {
	return ErrorAt(pos.Location(), format, args...)
}

// ErrorAt is Errorf for a caller that has a [Location] and no [Source].
func ErrorAt(where Location, format string, args ...any) *Error {
	formatted := fmt.Errorf(format, args...)
	return &Error{Location: where, Message: formatted.Error(), Cause: errors.Unwrap(formatted)}
}

// Error gives one line: file:line:column: what is wrong.
func (e *Error) Error() string {
	if where := e.String(); where != "" {
		return where + ": " + e.Message
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// Split returns the errors that errors.Join put together in err.
func Split(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	// An error that was formatted around several others has words of its own, which splitting would drop.
	if !ok || err.Error() != errors.Join(joined.Unwrap()...).Error() {
		return []error{err}
	}
	var all []error
	for _, part := range joined.Unwrap() {
		all = append(all, Split(part)...)
	}
	return all
}

// Render draws err, or each error joined in it, with its line and its chain.
// The text ends with a newline.
func Render(err error) string {
	var text strings.Builder
	for _, part := range Split(err) {
		text.WriteString(part.Error() + "\n")
		if located, ok := errors.AsType[*Error](part); ok {
			located.drawExcerpt(&text)
			located.drawChain(&text)
		}
	}
	return text.String()
}

func (e *Error) drawExcerpt(out *strings.Builder) {
	if strings.TrimSpace(e.Text) == "" || len(e.Text) > longestExcerpt {
		return
	}
	fmt.Fprintf(out, "%5d | %s\n", e.Line, e.Text)
	if e.Column == 0 {
		return
	}
	// Tabs are kept, so that the caret lines up with the text above it.
	indent := []rune(e.Text)
	indent = indent[:min(e.Column-1, len(indent))]
	for i, c := range indent {
		if c != '\t' {
			indent[i] = ' '
		}
	}
	fmt.Fprintf(out, "      | %s^\n", string(indent))
}

func (e *Error) drawChain(out *strings.Builder) {
	hidden := len(e.Chain) - longestChain
	for i, frame := range e.Chain {
		switch {
		case hidden > 0 && i == longestChain/2:
			fmt.Fprintf(out, "  ... and %d more\n", hidden)
		case hidden > 0 && i > longestChain/2 && i < longestChain/2+hidden:
		case frame.File == "":
			fmt.Fprintf(out, "  in %s\n", frame.Name)
		default:
			fmt.Fprintf(out, "  in %s, from %s\n", frame.Name, frame.Location)
		}
	}
}
