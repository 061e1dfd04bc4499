package system

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// shellWords are the reserved words and built-in commands of the shell, for which there is no program to run.
const shellWords = `! . : alias bg break case cd command continue do done elif else esac eval exec exit export fc fg fi for getopts
hash if in jobs read readonly return set shift then times trap type ulimit umask unalias unset until wait while`

// stepsPerCommand is the cost of starting a program, in steps of the run's work limit.
const stepsPerCommand = 10_000

// CommandArguments returns the program and arguments to run. A list of several words is used as it is. Like Ruby, it runs a single string
// through the shell only if the string uses shell syntax, as "ls *" or "cd /" does, and otherwise splits it into words.
func CommandArguments(args []string) []string {
	if len(args) != 1 {
		return args
	}
	words := strings.FieldsFunc(args[0], func(c rune) bool { return c == ' ' || c == '\t' })
	if len(words) == 0 || strings.ContainsAny(args[0], "*?{}[]<>()~&|\\$;'`\"\n#") {
		return command.Shell(args[0])
	}
	beforeSlash, _, _ := strings.Cut(words[0], "/")
	if strings.Contains(beforeSlash, "=") || slices.Contains(strings.Fields(shellWords), words[0]) {
		return command.Shell(args[0])
	}
	return words
}

// Output keeps a command's output, up to the size limit of a string.
type Output struct {
	kept bytes.Buffer
	// Overflowed says that the output exceeded the limit.
	Overflowed bool
}

func (o *Output) Write(data []byte) (int, error) {
	if o.kept.Len()+len(data) > vm.MaxBytes {
		o.Overflowed = true
		return 0, io.ErrShortWrite
	}
	return o.kept.Write(data)
}

func (o *Output) String() string { return o.kept.String() }

// launch is a command that a script wants run.
type launch struct {
	command.Command
	output, errorOutput Output
}

// newLaunch converts the words of a command, which may follow a hash of variables.
func newLaunch(c vm.Call, args []vm.Value, folder vm.Value) *launch {
	refuseOnWindows(c)
	env := &Variables{settings: Environment(c.Machine).Settings()}
	if len(args) > 0 {
		if changes, ok := args[0].(*vm.Hash); ok {
			for name, v := range changes.All(c.Machine) {
				env.set(c, name, v)
			}
			args = args[1:]
		}
	}
	var words []string
	for _, word := range args {
		switch word.(type) {
		case *vm.Array, *vm.Hash:
			c.Refuse("%s with these arguments", c.Name)
		}
		// Every word is converted like a path, so that a Pathname is accepted and a NUL byte raises ArgumentError.
		words = append(words, c.Path(word))
	}
	if len(words) == 0 || strings.TrimSpace(words[0]) == "" {
		c.Refuse("an empty command")
	}
	l := &launch{Command: command.Command{Args: CommandArguments(words), Env: env.settings, Dir: WorkingFolder(c.Machine)}}
	if folder != nil {
		l.Dir = pathArgument(c, folder)
	}
	l.Stdout = &l.output
	l.Stderr = &l.errorOutput
	return l
}

// checkStart returns the error that the system would give for starting the command, and the folder or program that the error is about.
func (l *launch) checkStart(c vm.Call) (subject string, err error) {
	// With "/." added, the stat fails for the same reasons as changing into the folder would: it is missing, is not a
	// folder, or may not be entered.
	if _, err := os.Stat(l.Dir + "/."); err != nil {
		return l.Dir, err
	}
	program := l.Args[0]
	if !strings.Contains(program, "/") {
		path, _ := (&Variables{settings: l.Env}).Lookup("PATH")
		folders := filepath.SplitList(path)
		_, err := command.Find(program, folders)
		if err == nil {
			return program, nil
		}
		// Find searches only the absolute folders of PATH. Ruby would also search relative folders, or a default list if
		// there is no PATH. In those cases a failed search does not prove that the program is missing, so the call is refused.
		isRelative := func(folder string) bool { return !isAbsolute(folder) }
		if path == "" || slices.ContainsFunc(folders, isRelative) {
			c.Refuse("looking for a program without a PATH of absolute folders")
		}
		return program, syscall.ENOENT
	}
	location := program
	if !isAbsolute(program) {
		location = l.Dir + "/" + program
	}
	info, err := os.Stat(location)
	if err == nil && (!info.Mode().IsRegular() || !isAllowed(c, location, mayExecute)) {
		err = syscall.EACCES
	}
	return program, err
}

// run runs the command to its end. It raises if the command cannot start.
func (l *launch) run(c vm.Call) waitStatus {
	c.BeforeEffect("running a command")
	c.Spend(stepsPerCommand)
	if subject, err := l.checkStart(c); err != nil {
		const notFound = 127
		c.SetChildStatus(NewExitStatus(c.Machine, notFound))
		c.RaiseSystemError(err, "- "+subject)
	}
	result, err := l.Run(c.Context())
	c.CheckTime()
	if l.output.Overflowed || l.errorOutput.Overflowed {
		// This ends the run with the usual message about the limit.
		c.CheckBytes(vm.MaxBytes + 1)
	}
	c.SpendBytes(l.output.kept.Len() + l.errorOutput.kept.Len())
	// Run returns any exit status as a result and not as an error, so an ExitError means that a signal killed the command.
	if died, ok := errors.AsType[*exec.ExitError](err); ok {
		return waitStatus(died.Sys().(syscall.WaitStatus).Signal())
	}
	if err != nil {
		c.RaiseSystemError(err, "- "+l.Args[0])
	}
	return exited(result.Status)
}
