package command

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// FirstWord returns the program of a line, which may be quoted.
func FirstWord(line string) string {
	line = strings.TrimSpace(line)
	for _, quote := range []string{`"`, `'`} {
		if rest, quoted := strings.CutPrefix(line, quote); quoted {
			if word, _, closed := strings.Cut(rest, quote); closed {
				return word
			}
		}
	}
	for word := range strings.FieldsSeq(line) {
		return word
	}
	return ""
}

// Verbatim returns the Args and Line that run a command line of Windows. Only the
// slashes in the program's own name change, since cmd.exe would take them for options.
func Verbatim(given string) (args []string, line string) {
	program := FirstWord(given)
	withBackslashes := strings.ReplaceAll(program, "/", `\`)
	return []string{program}, strings.Replace(strings.TrimSpace(given), program, withBackslashes, 1)
}

// PowerShell returns the arguments that give a script to "powershell" or "pwsh" on Windows. It looks in dirs, then in that PowerShell's
// usual folder, and then in the PATH.
func PowerShell(ctx context.Context, program, script string, dirs []string) ([]string, error) {
	installed := filepath.Join(os.Getenv("SystemRoot"), `System32\WindowsPowerShell\v1.0`)
	if program == "pwsh" {
		installed = filepath.Join(os.Getenv("ProgramFiles"), `PowerShell\7`)
	}
	pathDirs := filepath.SplitList(Getenv(ctx, "PATH"))
	path, err := Find(program+".exe", slices.Concat(dirs, []string{installed}, pathDirs))
	return []string{path, "-NoProfile", "-NonInteractive", "-NoLogo", "-ExecutionPolicy", "Bypass", "-File", script}, err
}
