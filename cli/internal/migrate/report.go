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

	// dir is the control repository, and moduleDirs holds each module's folder by its name.
	dir        string
	moduleDirs map[string]string
}

// NewReport starts a report on the code in dir, below which its places are then relative.
func NewReport(dir string, moduleDirs map[string]string, survey lang.Survey) *Report {
	r := &Report{Version: 1, Survey: survey, Nodes: []Node{}, dir: dir, moduleDirs: moduleDirs}
	for _, part := range survey.Parts {
		for i, finding := range part.Findings {
			part.Findings[i] = r.shorten(finding)
		}
	}
	return r
}

func (r *Report) shorten(finding lang.SurveyFinding) lang.SurveyFinding {
	finding.File = r.relative(finding.File)
	finding.What = r.relative(finding.What)
	return finding
}

// relative leaves the repository's folder out of the paths in a text.
func (r *Report) relative(text string) string {
	return strings.ReplaceAll(text, r.dir+string(filepath.Separator), "")
}

// AddFindings adds findings that were made after the survey. Each goes to the module whose folder it names, or else
// to the environment's own code.
func (r *Report) AddFindings(findings ...lang.SurveyFinding) {
	for _, finding := range findings {
		// The first part is the environment's own code, and the others are modules.
		owner := r.Parts[0]
		for _, part := range r.Parts[1:] {
			if strings.Contains(finding.File+" "+finding.What, r.moduleDirs[part.Name]+string(filepath.Separator)) {
				owner = part
			}
		}
		if short := r.shorten(finding); !slices.Contains(owner.Findings, short) {
			owner.Findings = append(owner.Findings, short)
		}
	}
}

// AddNode adds the result of a node.
func (r *Report) AddNode(node Node) {
	for i, obstacle := range node.Obstacles {
		node.Obstacles[i] = r.relative(obstacle)
	}
	r.Nodes = append(r.Nodes, node)
}

func isUnsupported(f lang.SurveyFinding) bool { return f.Unsupported }
func needsLibrary(f lang.SurveyFinding) bool  { return f.NeedsLibrary }
func needsRuby(f lang.SurveyFinding) bool     { return !f.Unsupported && !f.NeedsLibrary }

// IsClear reports whether nothing is unsupported, and every node is identical and can be applied.
func (r *Report) IsClear() bool {
	needsAttention := func(n Node) bool { return n.Verdict != Identical || len(n.Obstacles) > 0 }
	return len(r.places(isUnsupported)) == 0 && !slices.ContainsFunc(r.Nodes, needsAttention)
}

// places returns the locations of each finding of some kind. A finding may have none.
func (r *Report) places(isOfKind func(lang.SurveyFinding) bool) map[string][]string {
	places := map[string][]string{}
	for _, part := range r.Parts {
		for _, f := range part.Findings {
			if !isOfKind(f) {
				continue
			}
			known := places[f.What]
			if f.File != "" {
				known = append(known, diag.Location{File: f.File, Line: f.Line}.String())
			}
			places[f.What] = known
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
	inRuby := r.places(needsRuby)
	onLibrary := r.places(needsLibrary)
	unsupported := r.places(isUnsupported)
	p.findings(terminal.Yellow, "Needs Ruby", inRuby)
	p.findings(terminal.Yellow, "Needs Ruby and Puppet's library, on the nodes that use it", onLibrary)
	p.findings(terminal.Red, "Unsupported", unsupported)
	p.nodes(r.Nodes)
	needRuby := len(inRuby) + len(onLibrary)
	totals := fmt.Sprintf("Files of code: %d. Things that need Ruby: %d. Unsupported: %d.", files, needRuby, len(unsupported))
	p.line(terminal.Bold, totals)
	p.line(terminal.Bold, r.summary())
	p.needs(r.Nodes)
	_, err := fmt.Fprint(screen.Out, p.text.String())
	return err
}

func (r *Report) summary() string {
	if len(r.Nodes) == 0 {
		return "No node was compiled. Give --facts to compare each node's catalog with Puppet's."
	}
	counts := map[Verdict]int{}
	withObstacles := 0
	withLimits := 0
	for _, n := range r.Nodes {
		counts[n.Verdict]++
		if len(n.Obstacles) > 0 {
			withObstacles++
		}
		if len(n.Limits) > 0 {
			withLimits++
		}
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
	if withLimits > 0 {
		text += fmt.Sprintf("; %d could be checked only in part", withLimits)
	}
	return text + "."
}

// printer builds the text of a report. A list in it has no more than most items.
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

// group is a set of nodes for which the report has the same lines.
type group struct {
	names, lines []string
}

// groupNodes groups nodes by the lines that say gives for them, in the order of each group's first node. It leaves out nodes with no lines.
func groupNodes(nodes []Node, say func(Node) []string) []*group {
	var groups []*group
	byText := map[string]*group{}
	for _, n := range nodes {
		text := strings.Join(say(n), "\n")
		if text == "" {
			continue
		}
		if byText[text] == nil {
			byText[text] = &group{lines: strings.Split(text, "\n")}
			groups = append(groups, byText[text])
		}
		byText[text].names = append(byText[text].names, n.Name)
	}
	return groups
}

// nodes prints the nodes' results.
func (p *printer) nodes(nodes []Node) {
	styles := map[byte]terminal.Style{'+': terminal.Green, '-': terminal.Red, '~': terminal.Yellow, '!': terminal.Red}
	for _, g := range groupNodes(nodes, Node.lines) {
		p.line(terminal.Bold, impact.Some(g.names, p.most)+": "+g.lines[0])
		for _, line := range g.lines[1:] {
			p.line(styles[line[0]], line)
		}
		p.line(terminal.Plain, "")
	}
}

// needs prints the software that each node must have installed.
func (p *printer) needs(nodes []Node) {
	groups := groupNodes(nodes, func(n Node) []string {
		switch {
		case n.Needs == nil:
			return []string{"not known, since it has no catalog"}
		case len(n.Needs) == 0:
			return []string{"nothing but Bunraku"}
		}
		return n.Needs
	})
	if len(groups) > 0 {
		p.line(terminal.Plain, "")
		p.line(terminal.Bold, "What each node needs")
	}
	for _, g := range groups {
		p.line(terminal.Plain, "  "+impact.Some(g.names, p.most))
		for _, line := range g.lines {
			p.line(terminal.Plain, "      "+line)
		}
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
