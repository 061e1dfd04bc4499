package tool

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// TryLine is like Try for a whole Windows command line, which the program gets as it is. Dir may be empty.
func (r Runner) TryLine(ctx context.Context, line, dir string) (Result, error) {
	program, rest := splitLine(strings.TrimSpace(line))
	c := command.Command{Args: []string{program}, Line: `"` + program + `"` + rest, Dir: dir}
	r.KeepLocale = true
	return r.change(ctx, c)
}

// splitLine splits a Windows command line into its program and the rest. Installers often leave a path with spaces unquoted, so
// the program is taken to end at an extension such as .exe. Taking only the first word would run C:\Program.exe.
func splitLine(line string) (program, rest string) {
	if quoted, ok := strings.CutPrefix(line, `"`); ok {
		program, rest, _ = strings.Cut(quoted, `"`)
		return program, rest
	}
	first, _, _ := strings.Cut(line, " ")
	if strings.ContainsAny(first, `\/`) {
		for end, r := range line + " " {
			if r != ' ' {
				continue
			}
			extension := strings.ToLower(path.Ext(line[:end]))
			if slices.Contains([]string{".exe", ".com", ".bat", ".cmd"}, extension) {
				return line[:end], line[end:]
			}
		}
	}
	return first, line[len(first):]
}
