package impactreport

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"strings"

	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

const (
	// mostNodes is how many nodes a heading names. The JSON has them all.
	mostNodes = 6
	// openGroups is how many groups of the Markdown start unfolded.
	openGroups = 3
	// GitHub allows 65,536 characters in a comment. One group may use only a part of that, so that other groups are seen too.
	markdownRoom      = 56_000
	markdownGroupRoom = 20_000
	// formatVersion is the version of the JSON.
	formatVersion = 1
	// clearToLineEnd is the terminal's code for erasing the rest of the line.
	clearToLineEnd = "\x1b[K"
)

// Document is a report, with the names of the two sides that it compares.
type Document struct {
	From, To string
	*impact.Report
}

// phrase says what a verdict means for a number of nodes.
func phrase(verdict impact.Verdict, nodes int) string {
	meanings := map[impact.Verdict]string{
		impact.Broken:    "would break",
		impact.Unknown:   "could not be tried",
		impact.Changed:   "would change",
		impact.Fixed:     "would compile again",
		impact.Failing:   "would still not compile",
		impact.Skipped:   "had no stored facts",
		impact.Unchanged: "would not change",
	}
	return countNodes(nodes) + " " + meanings[verdict]
}

func countNodes(n int) string {
	if n == 1 {
		return "1 node"
	}
	return fmt.Sprintf("%d nodes", n)
}

func (d Document) summary() string {
	var parts []string
	counts := d.Counts()
	for _, verdict := range impact.Verdicts() {
		if counts[verdict] > 0 {
			parts = append(parts, phrase(verdict, counts[verdict]))
		}
	}
	return strings.Join(parts, ", ") + "."
}

func heading(g *impact.Group) string {
	return phrase(g.Verdict, len(g.Nodes)) + ": " + terminal.Escape(impact.Some(g.Nodes, mostNodes))
}

func details(g *impact.Group) []string {
	lines := g.Lines()
	if g.Omitted {
		lines = append(lines, "  There is no room for more details. Name one of these nodes to see them.")
	}
	return lines
}

func describe(l *impact.Limit) string {
	return terminal.Escape(l.Text) + " (" + countNodes(l.Nodes) + ")"
}

// Text prints for a terminal or a log.
func (d Document) Text(screen terminal.Screen) error {
	var out strings.Builder
	styles := map[byte]terminal.Style{'+': terminal.Green, '-': terminal.Red, '~': terminal.Cyan, '!': terminal.Yellow}
	for _, g := range d.Groups {
		if g.Verdict == impact.Unchanged {
			continue
		}
		fmt.Fprintln(&out, screen.Paint(terminal.Bold, heading(g)))
		for _, line := range details(g) {
			fmt.Fprintln(&out, screen.Paint(styles[line[0]], line))
		}
		fmt.Fprintln(&out)
	}
	for _, limit := range d.Limits {
		fmt.Fprintln(&out, screen.Paint(terminal.Yellow, "limit: ")+describe(limit))
	}
	sides := terminal.Escape("From " + d.From + " to " + d.To + ": ")
	fmt.Fprintln(&out, screen.Paint(terminal.Bold, sides+d.summary()))
	_, err := io.WriteString(screen.Out, out.String())
	return err
}

// JSON prints one object, which has every node.
func (d Document) JSON(out io.Writer) error {
	encoded, err := json.Marshal(struct {
		Version int                    `json:"version"`
		From    string                 `json:"from"`
		To      string                 `json:"to"`
		Counts  map[impact.Verdict]int `json:"counts"`
		*impact.Report
	}{Version: formatVersion, From: d.From, To: d.To, Counts: d.Counts(), Report: d.Report})
	if err == nil {
		escaped := terminal.EscapeJSON(encoded)
		_, err = out.Write(append(escaped, '\n'))
	}
	return err
}

// Markdown prints a comment for a pull request. Text from nodes and code appears only in code blocks and <code>, where it
// cannot become markup, a link or a mention.
func (d Document) Markdown(to io.Writer) error {
	var out strings.Builder
	markdownEscaper := strings.NewReplacer("`", "&#96;", "*", "&#42;", "_", "&#95;", "[", "&#91;", `\`, "&#92;", "~", "&#126;")
	code := func(text string) string {
		escaped := html.EscapeString(terminal.Escape(text))
		return "<code>" + markdownEscaper.Replace(escaped) + "</code>"
	}
	fmt.Fprintf(&out, "### Impact of %s on %s\n\n**%s**\n", code(d.To), code(d.From), d.summary())
	if len(d.Limits) > 0 {
		var lines []string
		for _, limit := range d.Limits {
			lines = append(lines, describe(limit))
		}
		fmt.Fprintf(&out, "\nLimits:\n\n%s", fenced("text", lines, markdownGroupRoom/4))
	}
	shown := 0
	leftOut := 0
	for _, g := range d.Groups {
		if g.Verdict == impact.Unchanged {
			continue
		}
		room := min(markdownRoom-out.Len(), markdownGroupRoom)
		if room <= 0 {
			leftOut++
			continue
		}
		open := ""
		shown++
		if shown <= openGroups {
			open = " open"
		}
		verdict := phrase(g.Verdict, len(g.Nodes))
		names := code(impact.Some(g.Nodes, mostNodes))
		diff := fenced("diff", details(g), room)
		fmt.Fprintf(&out, "\n<details%s><summary>%s: %s</summary>\n\n%s\n</details>\n", open, verdict, names, diff)
	}
	if leftOut > 0 {
		fmt.Fprintf(&out, "\nGroups that do not fit here: %d. The text and the JSON have them.\n", leftOut)
	}
	_, err := io.WriteString(to, out.String())
	return err
}

// fenced returns as many lines as fit, in a code block that none of them can close.
func fenced(language string, lines []string, room int) string {
	var body strings.Builder
	for i, line := range lines {
		if body.Len()+len(line) > room {
			fmt.Fprintf(&body, "  Lines that do not fit here: %d.\n", len(lines)-i)
			break
		}
		body.WriteString(line + "\n")
	}
	if body.Len() == 0 {
		return ""
	}
	fence := "```"
	for strings.Contains(body.String(), fence) {
		fence += "`"
	}
	return fence + language + "\n" + body.String() + fence + "\n"
}

// Progress returns a function that draws a bar on a terminal, and one that takes it away.
func Progress(screen terminal.Screen, total int) (draw func(done int), erase func()) {
	if screen.Size == nil {
		return func(int) {}, func() {}
	}
	draw = func(done int) {
		width, _ := screen.Size()
		count := fmt.Sprintf(" %d/%d", done, total)
		const widestBar = 40
		cells := max(min(width-len(count)-1, widestBar), 0)
		filled := cells * done / total
		behind := screen.Paint(terminal.Cyan, strings.Repeat("━", filled))
		ahead := screen.Paint(terminal.Faint, strings.Repeat("─", cells-filled))
		fmt.Fprint(screen.Out, "\r", behind, ahead, count, clearToLineEnd)
	}
	draw(0)
	return draw, func() { fmt.Fprint(screen.Out, "\r"+clearToLineEnd) }
}
