package bus

import (
	"errors"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// maxText is the longest text in an event. JSON can make it six times as long,
// and two such texts must still fit in [store.MaxEventSize].
const maxText = 4 << 10

// Clip cuts a text to the length that one field of an event may hold.
func Clip(text string) string { return ClipTo(text, maxText) }

// ClipTo cuts a text that is longer than limit bytes, and marks the cut.
func ClipTo(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// ClipProblem returns a copy of a problem that fits in an event, or nil for nil.
func ClipProblem(p *events.Problem) *events.Problem {
	if p == nil {
		return nil
	}
	clipped := *p
	clipped.Message = Clip(p.Message)
	clipped.File = Clip(p.File)
	return &clipped
}

// Problem describes an error for an event. It takes its file and line from the first part of the error that has them.
// A line of code may hold a secret, so it is quoted only if quoteCode is set.
func Problem(err error, quoteCode bool) *events.Problem {
	var p events.Problem
	for _, part := range diag.Split(err) {
		if located, ok := errors.AsType[*diag.Error](part); ok {
			if p.File == "" {
				p.File = located.File
				p.Line = located.Line
				p.Column = located.Column
			}
			if !quoteCode {
				bare := *located
				bare.Text = ""
				part = &bare
			}
		}
		p.Message += diag.Render(part)
	}
	p.Message = strings.TrimSuffix(p.Message, "\n")
	return ClipProblem(&p)
}
