package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	onDriftUsage     = "what to do about managed files that were edited by hand: correct, report or halt"
	driftVarDirUsage = "the `folder` in which runs keep their state (default /var/lib/bunraku, or ~/.local/state/bunraku)"
	// exitDrifted is the status of `bunraku drift` when there are edits.
	exitDrifted exitStatus = 2
)

type driftFlags struct {
	varDir string
	wait   time.Duration
	asJSON bool
}

// driftAction is a subcommand's action on the edits that its arguments select.
type driftAction func(cmd *cobra.Command, managed *ledger.Ledger, edits []ledger.Edit) error

func newDriftCommand() *cobra.Command {
	var f driftFlags
	cmd := &cobra.Command{
		Use:   "drift [PATH...]",
		Short: "Show the managed files of this machine that were edited by hand",
		Long: "Show how managed files differ from what runs last left in them.\n" +
			"The exit status is 0 if none does, 2 if any does, and 1 for an error.",
		Args: cobra.ArbitraryArgs,
		RunE: f.locked(f.list),
	}
	cmd.PersistentFlags().StringVar(&f.varDir, "vardir", "", driftVarDirUsage)
	durationFlag(cmd.PersistentFlags(), &f.wait, "wait", 2*time.Minute, "how long to wait for a run in progress to end")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print JSON")
	cmd.AddCommand(&cobra.Command{
		Use:   "checksums",
		Short: "Print the checksum of each managed file as last written, for sha256sum -c",
		Args:  cobra.NoArgs,
		RunE: f.locked(func(cmd *cobra.Command, managed *ledger.Ledger, _ []ledger.Edit) error {
			return managed.Checksums(cmd.OutOrStdout())
		}),
	}, &cobra.Command{
		Use:   "accept [PATH...]",
		Short: "Stop counting edits as drift; the next run applies the catalog over them",
		RunE: f.locked(forEachEdit(func(_ context.Context, managed *ledger.Ledger, edit ledger.Edit) (string, error) {
			return "accepted " + edit.Path, managed.Accept(edit)
		})),
	}, &cobra.Command{
		Use:   "revert [PATH...]",
		Short: "Back up edited files, and restore what runs last wrote to them",
		RunE:  f.locked(f.revertAll),
	})
	return cmd
}

// locked returns a command's function, which takes the run lock, finds the edits and calls action.
func (f *driftFlags) locked(action driftAction) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, paths []string) (err error) {
		if f.varDir == "" {
			if f.varDir, err = defaultVarDir(); err != nil {
				return err
			}
		}
		timedOut := fmt.Errorf("it did not end within %v", f.wait)
		waiting, cancel := context.WithTimeoutCause(cmd.Context(), f.wait, timedOut)
		defer cancel()
		managed, release, err := ledger.OpenLocked(waiting, f.varDir, func() {
			fmt.Fprintln(cmd.ErrOrStderr(), "a run is in progress; waiting for it to end")
		})
		if err != nil {
			return err
		}
		defer release()
		edits, err := managed.Begin(cmd.Context())
		if err == nil {
			edits, err = chooseEdits(managed, edits, paths)
		}
		if err != nil {
			return err
		}
		return action(cmd, managed, edits)
	}
}

// chooseEdits returns the edits of the given paths, or all edits if no path is given.
func chooseEdits(managed *ledger.Ledger, edits []ledger.Edit, paths []string) ([]ledger.Edit, error) {
	chosen := map[string]bool{}
	for _, given := range paths {
		path, err := filepath.Abs(given)
		if err != nil {
			return nil, err
		}
		// The ledger may know the file by a path in which links are resolved.
		spellings := []string{path, safefs.Resolve(path, safefs.NoFollow), safefs.Resolve(path, safefs.Follow)}
		i := slices.IndexFunc(spellings, func(path string) bool {
			_, known := managed.Record(path)
			return known
		})
		if i < 0 {
			return nil, fmt.Errorf("%s is not among the managed files, which `bunraku drift checksums` lists", path)
		}
		chosen[spellings[i]] = true
	}
	return slices.DeleteFunc(edits, func(edit ledger.Edit) bool { return len(paths) > 0 && !chosen[edit.Path] }), nil
}

// shownEdit is one element of the list that --json prints.
type shownEdit struct {
	Path     string `json:"path"`
	State    string `json:"state"`
	Expected string `json:"expected,omitempty"`
	Found    string `json:"found,omitempty"`
	Diff     string `json:"diff,omitempty"`
	NoDiff   string `json:"no_diff,omitempty"`
}

func (f *driftFlags) list(cmd *cobra.Command, managed *ledger.Ledger, edits []ledger.Edit) error {
	out := cmd.OutOrStdout()
	all := make([]shownEdit, len(edits))
	for i, edit := range edits {
		summary := edit.Summary()
		shown := shownEdit{Path: edit.Path, State: "edited", Expected: summary.Expected, Found: summary.Found}
		if summary.Deleted {
			shown.State = "deleted"
		}
		shown.Diff, shown.NoDiff = managed.Diff(edit)
		shown.Path = rawtext.Show(shown.Path)
		shown.Diff = rawtext.Show(shown.Diff)
		shown.NoDiff = rawtext.Show(shown.NoDiff)
		all[i] = shown
		if f.asJSON {
			continue
		}
		fmt.Fprintln(out, shown.State, terminal.Escape(shown.Path))
		printEscaped(out, shown.Diff)
		if shown.NoDiff != "" {
			fmt.Fprintln(out, "  no diff:", terminal.Escape(shown.NoDiff))
		}
	}
	if f.asJSON {
		if err := json.NewEncoder(out).Encode(all); err != nil {
			return err
		}
	}
	if len(edits) > 0 {
		return exitDrifted
	}
	return nil
}

// forEachEdit returns an action that calls settle for each edit, and goes on after a failure.
func forEachEdit(settle func(context.Context, *ledger.Ledger, ledger.Edit) (message string, err error)) driftAction {
	return func(cmd *cobra.Command, managed *ledger.Ledger, edits []ledger.Edit) error {
		var failures []error
		for _, edit := range edits {
			if err := cmd.Context().Err(); err != nil {
				failures = append(failures, err)
				break
			}
			if message, err := settle(cmd.Context(), managed, edit); err != nil {
				failures = append(failures, fmt.Errorf("%s: %w", edit.Path, err))
			} else {
				fmt.Fprintln(cmd.OutOrStdout(), terminal.Escape(message))
			}
		}
		if len(edits) == 0 {
			fmt.Fprintln(cmd.OutOrStdout(), "there is no edit to settle")
		}
		failures = append(failures, managed.Close(cmd.Context()))
		return errors.Join(failures...)
	}
}

// revertAll makes all its backups as one run, since each run begins by reading the bucket's whole index.
func (f *driftFlags) revertAll(cmd *cobra.Command, managed *ledger.Ledger, edits []ledger.Edit) error {
	backups := apply.LocalBucket(f.varDir)
	revertEach := forEachEdit(func(ctx context.Context, managed *ledger.Ledger, edit ledger.Edit) (string, error) {
		return revert(ctx, managed, edit, backups)
	})
	return revertEach(cmd, managed, edits)
}

func revert(ctx context.Context, managed *ledger.Ledger, edit ledger.Edit, backups resource.BackupSink) (string, error) {
	backup, err := managed.Revert(ctx, edit, backups)
	message := "reverted " + edit.Path
	if backup != "" {
		message += "; the edit is in the local bucket"
		if !edit.Secret {
			message += " as " + backup
		}
	}
	return message, err
}

// addDriftFact adds the fact that lists hand edits. If the ledger cannot be read, the fact is unknown and not empty.
func addDriftFact(cmd *cobra.Command, varDir string, facts *value.Hash) {
	var survey apply.DriftSurvey
	if varDir != "" {
		var err error
		if survey, err = apply.SurveyDrift(cmd.Context(), varDir); err != nil {
			facts.Put(ledger.Fact, value.Unknown{Fact: ledger.Fact, Cause: err.Error()})
			return
		}
	}
	survey.AddFact(facts)
}
