//go:build unix

package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	fixedPort   = regexp.MustCompile(`127\.0\.0\.1:\d+`)
)

// The test reads the start pages as a user does. It types each `sh` block into one shell, and waits for the lines
// of a `text` block to appear. Commands that need root or another machine stand in `console` blocks, which it passes over.
func TestTheStartPagesWork(t *testing.T) {
	t.Parallel()
	shell := startReaderShell(t)
	for _, page := range []string{"dev.md", "fleet.md", "consumers.md"} {
		commands := 0
		for _, block := range fencedBlock.FindAllStringSubmatch(read(t, moduleRoot+"/docs/start/"+page), -1) {
			switch language, text := block[1], block[2]; language {
			case "sh":
				// The pages' ports may be taken, and port 0 asks for a free one.
				shell.enter(fixedPort.ReplaceAllString(text, "127.0.0.1:0"))
				commands++
			case "text":
				shell.expect(text)
			}
		}
		if commands == 0 {
			t.Errorf("%s has no commands", page)
		}
	}
}

// readerShell is a shell in the clone, with bunraku on its PATH. It ends at the first command that fails.
type readerShell struct {
	*process
	input io.Writer
	// printed holds the lines of output since the last commands were entered.
	printed []string
}

func startReaderShell(t *testing.T) *readerShell {
	path, err := binary()
	check(t, err)
	cmd := exec.CommandContext(deadline(t), "bash", "-e")
	cmd.Dir = moduleRoot
	cmd.Env = append(os.Environ(), "PATH="+filepath.Dir(path)+":"+os.Getenv("PATH"), "TMPDIR="+t.TempDir(), "NATS_URL=", "GOWORK=")
	// The pages start programs in the background, which must not outlive a failed test.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	input, err := cmd.StdinPipe()
	check(t, err)
	return &readerShell{process: launch(t, cmd), input: input}
}

// enter runs commands, and returns when the shell is ready for more.
func (s *readerShell) enter(commands string) {
	s.t.Helper()
	const prompt = "the shell is ready"
	s.printed = nil
	// Without the redirection, a command could read the rest of the shell's input.
	_, err := io.WriteString(s.input, "{\n"+commands+"} </dev/null\necho "+prompt+"\n")
	check(s.t, err)
	s.awaitLine(regexp.MustCompile(prompt), "the end of\n"+commands)
}

// expect waits until the last commands have printed each line of a text, in any order.
// The width of a gap does not matter, and "…" stands for anything.
func (s *readerShell) expect(text string) {
	s.t.Helper()
	for line := range strings.Lines(text) {
		pattern := regexp.QuoteMeta(strings.Join(strings.Fields(line), " "))
		pattern = strings.NewReplacer(" ", " +", "…", ".*").Replace(pattern)
		s.awaitLine(regexp.MustCompile("^"+pattern+"$"), line)
	}
}

func (s *readerShell) awaitLine(pattern *regexp.Regexp, description string) {
	s.t.Helper()
	late := deadline(s.t).Done()
	for !slices.ContainsFunc(s.printed, pattern.MatchString) {
		select {
		case line, open := <-s.stdout:
			if !open {
				s.t.Fatalf("the shell ended before %s\nafter printing:\n%s", description, strings.Join(s.printed, "\n"))
			}
			s.printed = append(s.printed, line)
		case <-late:
			s.t.Fatalf("the shell has not printed %s\nbut only:\n%s", description, strings.Join(s.printed, "\n"))
		}
	}
}
