package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// shownCommand matches a command of ours at the start of a line, after a prompt or in backquotes. It ends where the shell's
// syntax, a quoted argument or a comment begins.
var shownCommand = regexp.MustCompile("(?m)(?:^|[$#] |`)bunraku ([a-z][^`\n|#>;&)'\"]*)")

func TestTheManualShowsOnlyCommandsAndFlagsThatExist(t *testing.T) {
	pages, err := filepath.Glob("../docs/*/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("found no pages: %v", err)
	}
	root := newRootCommand(Options{})
	for _, page := range append(pages, "../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range shownCommand.FindAllStringSubmatch(string(text), -1) {
			if err := checkCommandLine(root, strings.Fields(match[1])); err != nil {
				t.Errorf("%s: bunraku %s: %v", page, match[1], err)
			}
		}
	}
}

// checkCommandLine returns an error if the words name a command or a long flag that does not exist.
func checkCommandLine(root *cobra.Command, words []string) error {
	cmd, _, err := root.Find(words)
	if err != nil {
		return err
	}
	// Such a command passes its arguments on to another program.
	if cmd.DisableFlagParsing {
		return nil
	}
	cmd.InitDefaultHelpFlag()
	for _, word := range words {
		flag, _, _ := strings.Cut(word, "=")
		if name, isFlag := strings.CutPrefix(flag, "--"); isFlag && cmd.Flag(name) == nil {
			return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), flag)
		}
	}
	return nil
}
