package cli

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/winservice"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// These are constants on other systems.
var (
	defaultConfigFile = filepath.Join(homeDir(), "etc", "bunraku.conf")
	defaultCodeDir    = puppetFolderOr("code", `etc\code`)
	defaultConfDir    = puppetFolderOr("puppet/etc", "etc")
)

// homeDir holds settings and state: the machine's for an administrator, and otherwise the user's own.
func homeDir() string {
	if local := os.Getenv("LocalAppData"); !winacl.Elevated() && local != "" {
		return filepath.Join(local, "Bunraku")
	}
	return filepath.Join(winacl.ProgramData(), "Bunraku")
}

// puppetFolderOr returns Puppet's folder if it can be trusted, and otherwise a folder below Bunraku's own.
func puppetFolderOr(puppets, own string) string {
	if dir, trusted := winacl.PuppetFolder(puppets); trusted {
		return dir
	}
	return filepath.Join(homeDir(), own)
}

func defaultVarDir() (string, error) { return filepath.Join(homeDir(), "var"), nil }

// executeRoot runs the command line, as a service if the service manager has started the process.
func executeRoot(ctx context.Context, root *cobra.Command) error {
	root.PersistentPreRunE = secureFolders
	if !winservice.Started() {
		return root.ExecuteContext(ctx)
	}
	return winservice.Run(ctx, "bunraku", func(ctx context.Context) error {
		if err := winacl.Seal(homeDir()); err != nil {
			return err
		}
		return winservice.WithLog(filepath.Join(homeDir(), "var", "log", "agent.log"), func(log io.Writer) error {
			root.SetOut(log)
			root.SetErr(log)
			return root.ExecuteContext(ctx)
		})
	})
}

// secureFolders restricts Bunraku's folder before any command that reads settings or keeps state, since any user may make
// folders in ProgramData.
func secureFolders(cmd *cobra.Command, _ []string) error {
	flags := cmd.Flags()
	if flags.Lookup("config") == nil && flags.Lookup("confdir") == nil && flags.Lookup("vardir") == nil {
		return nil
	}
	return winacl.Seal(homeDir())
}

// claimVarDir makes a private folder for state, or checks that the existing folder does not belong to another user.
func claimVarDir(dir string) error { return winacl.Claim(filepath.Clean(dir)) }
