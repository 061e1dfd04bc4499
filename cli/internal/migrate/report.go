package migrate

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/internal/fleet/impact/catalogdiff"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang"
)

// mostListed is how many names or places a line has, unless all are asked for.
const mostListed = 3

// Report is the verdict on a control repository.
type Report struct {
	Version int `json:"version"`
	lang.Survey
	// Reference says what the nodes were compared with.
	Reference string `json:"reference,omitempty"`
	Nodes     []Node `json:"nodes"`
}

// NewReport starts a report on the code in dir, below which its places are then relative.
func NewReport(dir string, survey lang.Survey) *Report {
	for _, part := range survey.Parts {
		for i := range part.Findings {
			part.Findings[i].File = strings.TrimPrefix(part.Findings[i].File, dir+string(filepath.Separator))
		}
	}
	return &Report{Version: 1, Survey: survey, Nodes: []Node{}}
}

// IsClear reports whether nothing is unsupported, and every node is identical and can be applied.
func (r *Report) IsClear() bool {
	return len(r.places(true)) == 0 && !slices.ContainsFunc(r.Nodes, func(n Node) bool { return n.Verdict != Identical || len(n.Obstacles) > 0 })
}

// places returns the locations of each finding: of those that are unsupported, or else of those that need Ruby.
func (r *Report) places(unsupported bool) map[string][]string {
	places := map[string][]string{}
	for _, part := range r.Parts {
		for _, f := range part.Findings {
			if f.Unsupported == unsupported {
				places[f.What] = append(places[f.What], diag.Location{File: f.File, Line: f.Line}.String())
			}
		}
	}
	return places
}

// Text writes the report for people. With all, no list is cut short.
func (r *Report) Text(screen terminal.Screen, all bool) error {
	p := &printer{screen: screen, most: mostListed}
	if all {
		p.most = math.MaxInt
	}
	var native []string
	files := 0
	for _, part := range r.Parts {
		files += part.Files
		if len(part.Findings) == 0 && part.Name != "" {
			native = append(native, part.Name)
		} else if len(part.Findings) == 0 && part.Files > 0 {
			native = append(native, "the environment's own code")
		}
	}
	if len(native) > 0 {
		p.line(terminal.Green, "Runs natively")
		p.line(terminal.Plain, "  "+strings.Join(native, ", "))
		p.line(terminal.Plain, "")
	}
	inRuby := r.places(false)
	unsupported := r.places(true)
	p.findings(terminal.Yellow, "Needs Ruby", inRuby)
	p.findings(terminal.Red, "Unsupported", unsupported)
	p.nodes(r.Nodes)
	p.line(terminal.Bold, fmt.Sprintf("Files of code: %d. Things that need Ruby: %d. Unsupported: %d.", files, len(inRuby), len(unsupported)))
	p.line(terminal.Bold, r.summary())
	_, err := fmt.Fprint(screen.Out, p.text.String())
	return err
}

func (r *Report) summary() string {
	if len(r.Nodes) == 0 {
		return "No node was compiled. Give --facts to compare each node's catalog with Puppet's."
	}
	counts := map[Verdict]int{}
	withObstacles := 0
	for _, n := range r.Nodes {
		counts[n.Verdict]++
		withObstacles += min(len(n.Obstacles), 1)
	}
	parts := []string{fmt.Sprintf("Nodes compared with %s: %d of %d identical", r.Reference, counts[Identical], len(r.Nodes))}
	for _, verdict := range []Verdict{Different, Failing, Skipped} {
		if counts[verdict] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[verdict], verdict))
		}
	}
	text := strings.Join(parts, ", ")
	if withObstacles > 0 {
		text += fmt.Sprintf("; the agent could not fully apply %d", withObstacles)
	}
	return text + "."
}

type printer struct {
	screen terminal.Screen
	most   int
	text   strings.Builder
}

func (p *printer) line(style terminal.Style, text string) {
	p.text.WriteString(p.screen.Paint(style, terminal.Escape(text)) + "\n")
}

func (p *printer) findings(style terminal.Style, heading string, places map[string][]string) {
	if len(places) == 0 {
		return
	}
	p.line(style, heading)
	for _, what := range slices.Sorted(maps.Keys(places)) {
		p.line(terminal.Plain, "  "+what)
		for _, place := range places[what][:min(p.most, len(places[what]))] {
			p.line(terminal.Faint, "      "+place)
		}
		if more := len(places[what]) - p.most; more > 0 {
			p.line(terminal.Faint, fmt.Sprintf("      and %d more", more))
		}
	}
	p.line(terminal.Plain, "")
}

// nodes prints the nodes' results, and groups the nodes whose results are the same.
func (p *printer) nodes(nodes []Node) {
	var order []string
	names := map[string][]string{}
	for _, n := range nodes {
		said := strings.Join(n.lines(), "\n")
		if names[said] == nil {
			order = append(order, said)
		}
		names[said] = append(names[said], n.Name)
	}
	styles := map[byte]terminal.Style{'+': terminal.Green, '-': terminal.Red, '~': terminal.Yellow, '!': terminal.Red}
	for _, said := range order {
		lines := strings.Split(said, "\n")
		p.line(terminal.Bold, impact.Some(names[said], p.most)+": "+lines[0])
		for _, line := range lines[1:] {
			p.line(styles[line[0]], line)
		}
		p.line(terminal.Plain, "")
	}
}

// lines gives the verdict, and then its details.
func (n Node) lines() []string {
	lines := []string{string(n.Verdict)}
	if !n.Difference.IsEmpty() {
		lines[0] += " (- Puppet, + Bunraku)"
	}
	add := func(prefix string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				lines = append(lines, prefix+strings.Join(terminal.EscapeLines(text), "\n  "))
			}
		}
	}
	add("! ", n.Reason)
	add("! Puppet fails: ", n.PuppetError)
	add("! Bunraku fails: ", n.BunrakuError)
	lines = append(lines, catalogdiff.Lines(n.Difference)...)
	add("! the agent cannot apply it: ", n.Obstacles...)
	add("  ", n.Limits...)
	return lines
}
