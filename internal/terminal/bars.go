package terminal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
)

// phase is where a node's run stands. With too little room, earlier phases are shown first.
type phase int

const (
	running phase = iota
	failed
	waiting
	done
)

// bar is the state of one node's latest run.
type bar struct {
	node, runID string
	phase       phase
	noop        bool
	// planned is 0 for a run that began before the view did.
	planned int
	counts  events.Counts
	// current is the slow resource that the node is applying, if any.
	current string
}

// advance applies an event to its node's bar.
func (v *View) advance(e events.Event, payload any) {
	b := v.bars[e.Node]
	if e.Type.FromAgent() && (b == nil || b.runID != e.RunID) {
		b = &bar{node: e.Node, runID: e.RunID}
		v.bars[e.Node] = b
	}
	switch p := payload.(type) {
	case events.RunRequest:
		if b == nil || b.phase != running {
			v.bars[e.Node] = &bar{node: e.Node, phase: waiting}
		}
	case events.RunStarted:
		b.planned = p.Total
		b.noop = p.Noop
	case events.ResourceStarted:
		b.current = p.Type + "[" + p.Title + "]"
	case events.Resource:
		b.counts.Add(p)
		b.current = ""
	case events.RunFinished:
		b.phase = done
		b.noop = p.Noop
		b.counts = p.Counts
		b.planned = p.Counts.Total
		b.current = ""
		if p.Status == events.StatusFailed {
			b.phase = failed
		}
	}
}

// drawBars returns at most height lines of at most width characters.
func (v *View) drawBars(width, height int) []string {
	bars := slices.Collect(maps.Values(v.bars))
	// Shorter names go first, so that node2 comes before node10.
	byName := func(a, b *bar) int {
		return cmp.Or(cmp.Compare(len(a.node), len(b.node)), cmp.Compare(a.node, b.node))
	}
	var more []string
	if len(bars) > height {
		slices.SortFunc(bars, func(a, b *bar) int { return cmp.Or(cmp.Compare(a.phase, b.phase), byName(a, b)) })
		// The last line sums up the hidden bars, and so takes the place of one more bar.
		hidden := len(bars) - height + 1
		more = []string{v.fit(width, span{Faint, "and " + count(hidden, "more node")})}
		bars = bars[:height-1]
	}
	slices.SortFunc(bars, byName)
	var lines []string
	for _, b := range bars {
		lines = append(lines, v.drawBar(b, width))
	}
	return append(lines, more...)
}

func (v *View) drawBar(b *bar, width int) string {
	const (
		fewestCells = 5
		mostCells   = 30
	)
	cells := min(max(width/4, fewestCells), mostCells)
	filled := 0
	progress := fmt.Sprintf("%d/?", b.counts.Total)
	total := max(b.planned, b.counts.Total)
	if b.planned > 0 {
		filled = max(0, int(float64(cells)*float64(b.counts.Total)/float64(total)))
		progress = fmt.Sprintf("%d/%d", b.counts.Total, total)
	}
	style := Cyan
	mark := "▸"
	status := outcomes.Tally(b.counts, b.noop)
	switch b.phase {
	case waiting:
		style = Faint
		mark = "·"
		progress = ""
		status = "waiting"
	case done:
		style = Green
		mark = "✓"
		filled = cells
		progress = fmt.Sprintf("%d/%[1]d", b.counts.Total)
	case failed:
		style = Red
		mark = "✗"
		if b.counts.Total == 0 {
			progress = ""
			status = "failed"
		}
	case running:
		if b.counts.Failed > 0 {
			style = Red
		}
	}
	current := ""
	if b.current != "" {
		current = "  " + strings.ReplaceAll(Escape(b.current), "\t", " ")
	}
	name := pad(Escape(b.node), v.nameWidth)
	return v.fit(width,
		span{style, mark + " "},
		span{Bold, name + " "},
		span{style, strings.Repeat("█", filled)},
		span{Faint, strings.Repeat("░", cells-filled)},
		span{Plain, fmt.Sprintf(" %7s  %s", progress, status)},
		span{Faint, current},
	)
}

// span is a piece of a row in one style.
type span struct {
	style Style
	text  string
}

// fit paints spans in a row, and cuts the row at a width.
func (v *View) fit(width int, spans ...span) string {
	var out strings.Builder
	for _, s := range spans {
		runes := []rune(s.text)
		if len(runes) >= width {
			start := string(runes[:max(width-1, 0)])
			out.WriteString(v.screen.Paint(s.style, start+"…"))
			break
		}
		out.WriteString(v.screen.Paint(s.style, s.text))
		width -= len(runes)
	}
	return out.String()
}
