//go:build !windows

package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

const (
	defaultConfigFile = "/etc/bunraku/bunraku.conf"
	defaultCodeDir    = "/etc/puppetlabs/code"
	defaultConfDir    = "/etc/puppetlabs/puppet"
)

func executeRoot(ctx context.Context, root *cobra.Command) error { return root.ExecuteContext(ctx) }

func defaultVarDir() (string, error) {
	if os.Geteuid() == 0 {
		return "/var/lib/bunraku", nil
	}
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "bunraku"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("give --vardir: %w", err)
	}
	return filepath.Join(home, ".local", "state", "bunraku"), nil
}

// claimVarDir does nothing here, since on Unix each folder gets the right mode when it is made.
func claimVarDir(string) error { return nil }
