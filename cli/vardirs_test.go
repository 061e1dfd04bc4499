package cli

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/spf13/pflag"
)

func TestFormerVardirsLeaveOutThePresentOne(t *testing.T) {
	present, old := t.TempDir(), t.TempDir()
	for given, want := range map[string][]string{
		"":                              nil,
		old + "," + present + "," + old: {old},
		present + string(filepath.Separator) + ".": nil,
	} {
		var former formerVardirFlags
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		former.register(flags)
		if err := flags.Set("former-vardirs", given); err != nil {
			t.Fatal(err)
		}
		if got := former.list(present); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", given, got, want)
		}
	}
}

func TestAPreviewSharesTheServersVardir(t *testing.T) {
	if exists(defaultConfigFile) {
		t.Skip("this machine's own settings would decide")
	}
	root, dataDir := newRootCommand(Options{}), t.TempDir()
	server, _, _ := root.Find([]string{"server"})
	if err := server.Flags().Set("datadir", dataDir); err != nil {
		t.Fatal(err)
	}
	if got := defaultPreviewVarDir(root); got != filepath.Join(dataDir, functionDataName) {
		t.Errorf("got %s", got)
	}
}
