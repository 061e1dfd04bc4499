package cli

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/bunraku-project/bunraku/pkg/providers"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"bunraku":  func() { Main(Options{}) },
		"extended": func() { Main(extendedOptions()) },
		"clashing": func() { Main(Options{Types: providers.Types()[:1]}) },
	})
}

// TestCommands runs the scripts in testdata, each in a folder of its own.
func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireExplicitExec: true, Condition: holds, Setup: func(env *testscript.Env) error {
		// The first folder holds only the programs above, so it makes a PATH with no Ruby.
		env.Setenv("COMMANDS", filepath.SplitList(env.Getenv("PATH"))[0])
		return nil
	}})
}

func holds(condition string) (bool, error) {
	if condition != "puppet-library" {
		return false, fmt.Errorf("there is no condition %s", condition)
	}
	return exec.Command("ruby", "-e", "exit Gem.find_files('puppet.rb').any?").Run() == nil, nil
}
