package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEveryBooleanFlagHasANegation(t *testing.T) {
	commands := []*cobra.Command{newRootCommand(Options{})}
	for i := 0; i < len(commands); i++ {
		cmd := commands[i]
		commands = append(commands, cmd.Commands()...)
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() == "bool" && !strings.HasPrefix(flag.Name, "no-") {
				checkNegation(t, cmd, flag)
			}
		})
	}
}

func checkNegation(t *testing.T, cmd *cobra.Command, flag *pflag.Flag) {
	t.Helper()
	spelling := "--no-" + strings.ReplaceAll(flag.Name, "-", "_")
	err := cmd.ParseFlags([]string{"--" + flag.Name, spelling})
	if err != nil {
		t.Errorf("%s %s: %v", cmd.CommandPath(), spelling, err)
		return
	}
	negative := cmd.Flags().Lookup("no-" + flag.Name)
	_, isAdded := negative.Value.(negation)
	if isAdded && (flag.Value.String() != "false" || !negative.Hidden) {
		t.Errorf("%s %s gives %s, and hidden is %t", cmd.CommandPath(), spelling, flag.Value, negative.Hidden)
	}
}

func TestANegationOverridesTheFileOfSettings(t *testing.T) {
	dir := t.TempDir()
	config := filepath.Join(dir, "bunraku.conf")
	err := os.WriteFile(config, []byte("[agent]\nshow_diff = true\nwatch = true\n"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	cmd, _, err := newRootCommand(Options{}).Find([]string{"agent"})
	if err != nil {
		t.Fatal(err)
	}
	err = cmd.ParseFlags([]string{"--config", config, "--confdir", dir, "--no-show_diff"})
	if err != nil {
		t.Fatal(err)
	}
	err = applySettings(cmd, "agent")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"show-diff": "false", "watch": "true"} {
		if got := cmd.Flags().Lookup(name).Value.String(); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}
