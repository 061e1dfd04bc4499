package cli

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/server"
)

// addBackupCommands adds `backup` and `restore`. They share the server's settings file, and the server's flags that
// say where the installation is.
func (f *serverFlags) addBackupCommands(parent *cobra.Command) {
	add := func(use, short, long string, run func(cmd *cobra.Command, file string) error) {
		cmd := &cobra.Command{Use: use, Short: short, Long: long, Args: cobra.ExactArgs(1)}
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := applySettings(parent, "server"); err != nil {
				return err
			}
			f.Log = newLog(cmd.ErrOrStderr(), zerolog.WarnLevel)
			if err := f.locate(); err != nil {
				return err
			}
			return run(cmd, args[0])
		}
		for _, name := range []string{"config", "confdir", "datadir", "nats", "content-dir", "function-data-dir"} {
			cmd.Flags().AddFlag(parent.Flags().Lookup(name))
		}
		parent.AddCommand(cmd)
	}
	add("backup FILE", "Save the whole installation in one file",
		"Save the CA, every stream, the history, large files and functions' data. The server may be running or not.\nThe file holds the CA's keys and the fleet's secrets.",
		func(cmd *cobra.Command, file string) error {
			saved, err := server.Backup(cmd.Context(), f.Config, filepath.Join(f.DataDir, adminCredentialsFile), file)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Saved the CA and %d streams in %s\n", len(saved.Streams), file)
			}
			return err
		})
	add("restore FILE", "Make an installation from a backup",
		"Restore a backup into an empty data folder and, with --nats, into a bus on which no server has run.",
		func(cmd *cobra.Command, file string) error {
			saved, err := server.Restore(cmd.Context(), f.Config, file)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Restored the CA and %d streams as of %s\n", len(saved.Streams), saved.Created.Format(time.RFC3339))
				fmt.Fprintln(cmd.OutOrStdout(), "A node that has collected since then gets no catalog until the others have run: see `bunraku stores`.")
			}
			return err
		})
}
