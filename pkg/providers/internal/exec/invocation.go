package exec

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// invocation is a command as a manifest gives it: a line, or else a program and its arguments.
type invocation struct {
	line string
	args []string
}

// program returns the first word, which may be quoted.
func (i invocation) program() string {
	if i.args != nil {
		return i.args[0]
	}
	return command.FirstWord(i.line)
}

// programs returns the first word of each line.
func (i invocation) programs() []string {
	if i.args != nil {
		return i.args[:1]
	}
	var programs []string
	for line := range strings.Lines(i.line) {
		programs = append(programs, invocation{line: line}.program())
	}
	return programs
}

// arguments returns the program and arguments to run. As in Ruby, a line of plain words runs without a shell. That
// matters because the shell's built-in echo, test and kill differ from the programs of those names.
func (i invocation) arguments(alwaysShell bool) []string {
	if i.args != nil {
		return i.args
	}
	words := strings.FieldsFunc(i.line, func(c rune) bool { return c == ' ' || c == '\t' })
	hasShellSyntax := strings.ContainsAny(i.line, "*?{}[]<>()~&|\\$;'`\"\n#")
	if alwaysShell || len(words) == 0 || hasShellSyntax || isShellWord(words[0]) {
		return command.Shell(i.line)
	}
	return words
}

// isShellWord reports whether word is an assignment, or a built-in that the shell must run even if a program has its name.
func isShellWord(word string) bool {
	builtins := []string{
		"alias", "bg", "cd", "command", "fc", "fg", "getopts", "hash", "jobs", "read", "type", "ulimit", "umask", "unalias", "wait",
	}
	isAssignment := strings.Contains(word, "=") && !strings.Contains(word, "/")
	return isAssignment || slices.Contains(builtins, word)
}
