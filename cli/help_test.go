package cli

import (
	"maps"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestEveryFlagOfTheServerIsInOneGroup(t *testing.T) {
	got, want := map[string]int{}, map[string]int{}
	for _, group := range serverFlagGroups() {
		for _, name := range group.names {
			got[name]++
		}
	}
	newServerCommand(Options{}).Flags().VisitAll(func(flag *pflag.Flag) { want[flag.Name] = 1 })
	if !maps.Equal(got, want) {
		t.Errorf("the groups have\n%v\nwant\n%v", got, want)
	}
}

func TestHelpIsGrouped(t *testing.T) {
	for args, want := range map[string]string{
		"--help":               "Work on code:\n  compile ",
		"server --help":        "The bus:\n      --advertise ",
		"server backup --help": "\nFlags:\n",
	} {
		var out strings.Builder
		root := newRootCommand(Options{})
		root.SetOut(&out)
		root.SetArgs(strings.Fields(args))
		if err := root.Execute(); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("bunraku %s gave %v and\n%s\nwant it to hold %q", args, err, out.String(), want)
		}
	}
}
