package impact

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/fleet/impact/catalogdiff"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// maxCauses is how many causes of a refresh its line names.
const maxCauses = 3

// Lines returns the result for people, escaped for a terminal. Each starts with +, -, ~, ! or a space.
func (r Result) Lines() []string {
	var lines []string
	say := func(mark, heading, text string) {
		for i, line := range terminal.EscapeLines(heading + text) {
			if i > 0 {
				line = "    " + line
			}
			lines = append(lines, mark+" "+line)
		}
	}
	if r.OldError != "" {
		say(" ", "failed before: ", r.OldError)
	}
	if r.Error != "" {
		say("!", "error: ", r.Error)
	}
	for _, cycle := range r.NewCycles {
		say("!", "new dependency cycle: ", strings.Join(cycle, " -> ")+" -> "+cycle[0])
	}
	for _, failure := range r.NewFailures {
		say("!", "would fail: ", failure)
	}
	for _, cycle := range r.FixedCycles {
		say(" ", "fixed dependency cycle: ", strings.Join(cycle, " -> ")+" -> "+cycle[0])
	}
	lines = append(lines, catalogdiff.Lines(r.Catalog)...)
	for _, f := range r.Files {
		marks := map[catalog.Change]string{catalog.Added: "+", catalog.Removed: "-", catalog.Changed: "~"}
		heading := "content of " + f.Resource
		if f.Path != "" {
			heading = f.Path + " in " + f.Resource
		}
		if f.Withheld != "" {
			heading += " [" + f.Withheld + "]"
		}
		lines = append(lines, marks[f.Change]+" "+terminal.Escape(heading))
		lines = append(lines, catalogdiff.Text(f.From, f.To)...)
	}
	if !r.Exports.IsEmpty() {
		lines = append(lines, "  exported:")
		lines = append(lines, catalogdiff.Lines(r.Exports)...)
	}
	for _, refresh := range r.Refreshes {
		say("!", "would "+refresh.Action+" ", refresh.Resource+", for "+Some(refresh.Causes, maxCauses))
	}
	return lines
}

// Some lists the first few names, and counts the rest.
func Some(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
