//go:build unix

package command

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestOutputIsBoundedAndSplitIntoLines(t *testing.T) {
	var lines []string
	result, err := Command{
		Args:   Shell(`printf 'one\r\n\377\n' >&2; head -c 1000000 /dev/zero; printf '\nlast'; exit 3`),
		OnLine: func(line string) { lines = append(lines, line) },
	}.Run(t.Context())
	if err != nil || result.Status != 3 || len(result.Output) > maxOutputBytes+100 || !strings.HasSuffix(result.Output, "\nlast") {
		t.Fatalf("status %d and %d bytes, %v", result.Status, len(result.Output), err)
	}
	if lines[0] != "one" || lines[1] != `\xff` || lines[len(lines)-1] != "last" {
		t.Errorf("the lines start with %q and end with %q", lines[:2], lines[len(lines)-1])
	}
}

func TestStandardStreams(t *testing.T) {
	var out strings.Builder
	result, err := Command{Args: Shell("cat; echo aside >&2"), Stdin: strings.NewReader("data"), Stdout: &out}.Run(t.Context())
	if err != nil || out.String() != "data" || result.Output != "aside\n" {
		t.Errorf("got %q and %q, %v", out.String(), result.Output, err)
	}
}

func TestDaemonDoesNotHoldUpTheCommand(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "release")
	if err := syscall.Mkfifo(fifo, 0o600); err != nil {
		t.Fatal(err)
	}
	result, err := Command{Args: append(Shell(`cat "$0" & echo started`), fifo), Timeout: time.Minute}.Run(t.Context())
	if err != nil || result.Output != "started\n" {
		t.Fatalf("got %q, %v", result.Output, err)
	}
	if err := os.WriteFile(fifo, nil, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTimeout(t *testing.T) {
	if _, err := (Command{Args: []string{"sleep", "600"}, Timeout: time.Millisecond}).Run(t.Context()); !errors.Is(err, ErrTimeout) {
		t.Errorf("the error is %v", err)
	}
}
