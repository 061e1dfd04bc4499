package cli

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func TestEverySpanOfTimeIsWrittenAlike(t *testing.T) {
	commands, seen := []*cobra.Command{newRootCommand(Options{})}, 0
	for i := 0; i < len(commands); i++ {
		cmd := commands[i]
		commands = append(commands, cmd.Commands()...)
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flag.Value.Type() != "duration" {
				return
			}
			seen++
			for given, want := range map[string]string{"14d": "14d", "48h": "2d", "7200": "2h", "90m": "1h30m", "90": "1m30s"} {
				if err := flag.Value.Set(given); err != nil || flag.Value.String() != want {
					t.Errorf("%s --%s %s: got %s, %v", cmd.CommandPath(), flag.Name, given, flag.Value, err)
				}
			}
		})
	}
	if seen == 0 {
		t.Error("no flag takes a span of time")
	}
}
