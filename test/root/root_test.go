//go:build linux

// Package root tests providers on the real programs, as root, without touching the machine.
//
// Each file testdata/*.cases has scenarios in bash, which run in a throwaway
// root: see testdata/enter.sh, and testdata/prelude.sh for the functions that
// they may call. What comes before the first scenario is shared by all, and a
// line "# needs: PROGRAM..." there says when to skip them. A scenario is
//
//	=== name
//	the script
//	--- where the expected output comes from
//	the expected output
package root

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"
)

const searchPath = "/usr/sbin:/usr/bin:/sbin:/bin"

func TestScenarios(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can make a throwaway root")
	}
	need(t, "unshare", "ip")
	if _, console, err := run(t, "/bin/true", ""); err != nil {
		t.Skipf("this machine allows no throwaway root: %v\n%s", err, console)
	}
	binary := build(t)
	files, err := filepath.Glob("testdata/*.cases")
	check(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(t, err)
		blocks := strings.Split(string(text), "\n=== ")
		_, needs, _ := strings.Cut(blocks[0], "# needs:")
		needs, _, _ = strings.Cut(needs, "\n")
		for _, block := range blocks[1:] {
			name, rest, _ := strings.Cut(block, "\n")
			script, rest, _ := strings.Cut(rest, "\n--- ")
			_, want, _ := strings.Cut(rest, "\n")
			t.Run(strings.TrimSuffix(filepath.Base(file), ".cases")+"/"+name, func(t *testing.T) {
				t.Parallel()
				need(t, strings.Fields(needs)...)
				output, console, err := run(t, binary, blocks[0]+"\n"+script)
				if got := transcript(t, output); err != nil || want == "" || got != strings.TrimSpace(want) {
					t.Errorf("got (error: %v):\n%s\n\nwant:\n%s\nconsole:\n%s", err, got, want, console)
				}
			})
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// need skips the test unless each program, or absolute path, is there.
func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if !slices.ContainsFunc(append(filepath.SplitList(searchPath), "/"), func(dir string) bool {
			_, err := os.Stat(filepath.Join(dir, program))
			return err == nil
		}) {
			t.Skipf("%s is not installed", program)
		}
	}
}

func build(t *testing.T) string {
	// Go caches a result until a file that the test looked at changes.
	for _, dir := range []string{"../../cli", "../../cmd", "../../internal", "../../pkg"} {
		check(t, fs.WalkDir(os.DirFS(dir), ".", func(_ string, _ fs.DirEntry, err error) error { return err }))
	}
	binary := filepath.Join(t.TempDir(), "bunraku")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "../../cmd/bunraku").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

// run runs a script in a throwaway root with no network. All that it starts ends with it.
func run(t *testing.T, binary, script string) (output, console string, err error) {
	enter, errEnter := os.ReadFile("testdata/enter.sh")
	prelude, errPrelude := os.ReadFile("testdata/prelude.sh")
	check(t, errors.Join(errEnter, errPrelude))
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	// A script would inherit the signals that nohup or a background job ignores, and bash cannot undo that.
	command := exec.CommandContext(ctx, "env", "--default-signal", "unshare", "--mount", "--pid", "--net", "--uts", "--ipc", "--fork", "--kill-child",
		"bash", "-c", string(enter), "enter", t.TempDir(), binary, string(prelude)+script+"\nexit 0\n")
	command.Env = []string{"PATH=" + searchPath, "HOME=/root", "LANG=C.UTF-8", "TZ=UTC"}
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	err = command.Run()
	return stdout.String(), stderr.String(), err
}

// transcript puts a digest in place of each report in the output of a script.
func transcript(t *testing.T, output string) string {
	var lines []string
	for line := range strings.Lines(output) {
		if encoded, isReport := strings.CutPrefix(line, "@report "); isReport {
			report, err := base64.StdEncoding.DecodeString(encoded)
			check(t, err)
			lines = append(lines, digest(t, report)...)
		} else {
			lines = append(lines, line)
		}
	}
	return strings.TrimSpace(strings.Join(lines, ""))
}

// digest has a line for each resource that was skipped or has events, in the order of their names.
func digest(t *testing.T, text []byte) (lines []string) {
	var report struct {
		Resources map[string]struct {
			Skipped, Failed bool
			Events          []struct{ Name, Property, Status string }
		} `yaml:"resource_statuses"`
	}
	check(t, yaml.Unmarshal(text, &report))
	for name, status := range report.Resources {
		var words []string
		if status.Skipped {
			words = append(words, "skipped")
		}
		if status.Failed && len(status.Events) == 0 {
			words = append(words, "failed")
		}
		for _, event := range status.Events {
			if event.Property == "" {
				event.Property = strings.TrimSuffix(event.Name, "_error")
			}
			words = append(words, event.Property+"="+event.Status)
		}
		slices.Sort(words)
		if len(words) > 0 {
			lines = append(lines, fmt.Sprintf("  %s %s\n", name, strings.Join(words, " ")))
		}
	}
	slices.Sort(lines)
	return lines
}
