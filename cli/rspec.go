package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/rspec"
	"github.com/bunraku-project/bunraku/internal/sys/gcpolicy"
	"github.com/bunraku-project/bunraku/pkg/lang"
)

func newRSpecCommand(extra Options) *cobra.Command {
	return &cobra.Command{
		Use:   "rspec [RSPEC ARGUMENTS...] | --helper",
		Short: "Run rspec-puppet tests on Bunraku's compiler",
		Long: `Run rspec, with Bunraku in place of Puppet's compiler. All arguments go to rspec.

With --helper alone, print the Ruby that does this, for one line in spec_helper.rb:

  eval ` + "`bunraku rspec --helper`",
		Example: `  bunraku rspec spec/classes
  bundle exec bunraku rspec --format documentation`,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			only := ""
			if len(args) == 1 {
				only = args[0]
			}
			switch only {
			case "--help", "-h":
				return cmd.Help()
			case "--serve":
				// This option is not for users. The Ruby helper starts it, and sends it the code to compile.
				restoreGC := gcpolicy.ForManyCompiles()
				defer restoreGC()
				options := lang.Options{Schemas: extra.allSchemas(), Functions: extra.Functions, Settings: processSettings()}
				return rspec.Serve(cmd.Context(), options, cmd.InOrStdin(), cmd.OutOrStdout())
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			helper := rspec.Helper([]string{self, "rspec", "--serve"})
			if only == "--helper" {
				_, err = fmt.Fprint(cmd.OutOrStdout(), helper)
				return err
			}
			return runRSpec(cmd, helper, args)
		},
	}
}

func runRSpec(cmd *cobra.Command, helper string, args []string) error {
	dir, err := os.MkdirTemp("", "bunraku-rspec")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, "bunraku_rspec.rb")
	if err := os.WriteFile(file, []byte(helper), 0o600); err != nil {
		return err
	}
	suite := exec.CommandContext(cmd.Context(), "rspec", append([]string{"--require", file}, args...)...)
	suite.Stdin = cmd.InOrStdin()
	suite.Stdout = cmd.OutOrStdout()
	suite.Stderr = cmd.ErrOrStderr()
	// An interrupted rspec still prints the results so far.
	suite.Cancel = func() error { return suite.Process.Signal(os.Interrupt) }
	err = suite.Run()
	if ended, ok := errors.AsType[*exec.ExitError](err); ok {
		// The exit code is -1 if a signal ended rspec.
		return exitStatus(max(ended.ExitCode(), 1))
	}
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("rspec is not on the PATH; install rspec-puppet, or run this under `bundle exec`")
	}
	return err
}
