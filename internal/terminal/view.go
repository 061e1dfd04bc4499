package terminal

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

const (
	// frameInterval is how long new lines wait, so that several are painted together.
	frameInterval = 40 * time.Millisecond
	// maxNameWidth keeps one long name from pushing every line to the right.
	maxNameWidth = 32
	// maxUnpainted is how much text may wait for the next frame.
	maxUnpainted = 64 << 10

	// eraseBelow clears the screen from the cursor down.
	eraseBelow = "\x1b[J"
	// With wrapping off, a bar takes one row however wide its characters are.
	wrapOff = "\x1b[?7l"
	wrapOn  = "\x1b[?7h"
)

// View shows events as lines. On a terminal it also keeps a progress bar for each
// node below them. It is safe for concurrent use.
type View struct {
	screen Screen
	zone   *time.Location

	mu        sync.Mutex
	nameWidth int
	bars      map[string]*bar
	// unpainted holds the lines that wait for the next frame.
	unpainted strings.Builder
	// rows is how many rows the bars take on the screen now.
	rows int
	// frame is set while a frame is due.
	frame  *time.Timer
	closed bool
	// unchanged is set if unchanged resources get a line.
	unchanged bool
	// err is the first error in writing to the screen.
	err error
}

// NewView returns a view that draws on a screen until it is closed.
func NewView(screen Screen) *View {
	return &View{screen: screen, zone: time.Local, bars: map[string]*bar{}}
}

// MakeRoom widens the column of names for nodes whose events are yet to come, so
// that the first lines align with the rest.
func (v *View) MakeRoom(nodes []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, node := range nodes {
		v.widen(node)
	}
}

func (v *View) widen(node string) { v.nameWidth = min(max(v.nameWidth, len(node)), maxNameWidth) }

// Show adds an event to the view. An error means that the screen cannot be written to.
func (v *View) Show(e events.Event) error {
	payload, err := e.Payload()
	what, worthALine := describe(payload)
	if e.Type == events.TypeFleetPaused || e.Type == events.TypeFleetResumed {
		what.label = strings.TrimPrefix(e.Type.Name(), "fleet.")
	}
	if _, isAboutMachine := payload.(events.Machine); isAboutMachine {
		what.label = "machine"
		step := strings.TrimPrefix(e.Type.Name(), "machine.")
		what.headline = strings.ReplaceAll(step, ".", " ") + ": " + what.headline
	}
	if err != nil && !errors.Is(err, events.ErrUnknownType) {
		what = entry{style: Yellow, label: "malformed", headline: err.Error()}
		worthALine = true
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	worthALine = worthALine || v.unchanged && e.Type == events.TypeResourceUnchanged
	v.widen(e.Node)
	if v.live() && err == nil {
		v.advance(e, payload)
	}
	var lines string
	if worthALine {
		lines = v.render(e, what)
	}
	v.print(lines)
	return v.err
}

// ShowUnchanged gives unchanged resources a line from now on.
func (v *View) ShowUnchanged() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.unchanged = true
}

// ShowGap says that some of a run's events were lost.
func (v *View) ShowGap(gap events.Gap) {
	lost := fmt.Sprintf("events %d to %d of this run were lost", gap.First, gap.Last)
	if gap.First == gap.Last {
		lost = fmt.Sprintf("event %d of this run was lost", gap.First)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.widen(gap.Node)
	when := events.Event{Node: gap.Node, Time: time.Now()}
	v.print(v.render(when, entry{style: Yellow, label: "gap", headline: lost}))
}

// Write prints whole lines above the bars, as they are. It lets a log share the screen.
func (v *View) Write(lines []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.print(string(lines))
	return len(lines), v.err
}

// Close draws the last frame, and leaves it on the screen.
func (v *View) Close() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.paint()
	v.closed = true
	return v.err
}

// live reports whether the view is drawing bars on a terminal.
func (v *View) live() bool { return v.screen.Size != nil && !v.closed }

func (v *View) print(lines string) {
	if !v.live() {
		v.write(lines)
		return
	}
	v.unpainted.WriteString(lines)
	if v.unpainted.Len() > maxUnpainted {
		v.paint()
	} else if v.frame == nil {
		v.frame = time.AfterFunc(frameInterval, func() {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.paint()
		})
	}
}

// paint erases the bars, and writes the waiting lines and then new bars. It does so in one write, so that nothing flickers.
func (v *View) paint() {
	if v.frame != nil {
		v.frame.Stop()
		v.frame = nil
	}
	if !v.live() {
		return
	}
	var out strings.Builder
	if v.rows > 0 {
		// This moves the cursor up to the first row of the bars.
		fmt.Fprintf(&out, "\r\x1b[%dA%s", v.rows, eraseBelow)
	}
	out.WriteString(v.unpainted.String())
	v.unpainted.Reset()
	width, height := v.screen.Size()
	v.rows = 0
	if bars := v.drawBars(width, max(height/2, 1)); len(bars) > 0 {
		out.WriteString(wrapOff + "\n" + strings.Join(bars, "\n") + "\n" + wrapOn)
		v.rows = 1 + len(bars)
	}
	v.write(out.String())
}

func (v *View) write(text string) {
	if text != "" && v.err == nil {
		_, v.err = io.WriteString(v.screen.Out, text)
	}
}
