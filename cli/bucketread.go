package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/bunraku-project/bunraku/cli/internal/bucketclient"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// maxDiffSize is the size of the largest file that `bucket diff` reads into memory.
const maxDiffSize = 16 << 20

func (f *bucketFlags) newListCommand() *cobra.Command {
	var asJSON bool
	cmd := f.command(&cobra.Command{
		Use:   "list [PATH|DIGEST]",
		Short: "List backups, oldest first; a directory stands for all below it",
		Args:  cobra.MaximumNArgs(1),
	}, func(cmd *cobra.Command, finder *bucketclient.Finder, args []string) error {
		v, err := f.version(finder, args...)
		if err != nil {
			return err
		}
		entries, err := finder.List(cmd.Context(), v.Query)
		if err != nil {
			return err
		}
		type nodeFile struct{ node, path string }
		listed := map[nodeFile]bool{}
		entries = slices.DeleteFunc(entries, func(e backupindex.Entry) bool {
			if e.Time.Before(v.At) {
				return true
			}
			// With --at, only a file's first backup after that time holds the content that the file had at that time.
			file := nodeFile{node: e.Node, path: e.File()}
			isLater := !v.At.IsZero() && listed[file]
			listed[file] = true
			// Entries with no content are listed only with --run or --at, where they show that something is missing.
			showsEmpty := v.RunID != "" || !v.At.IsZero()
			return isLater || (e.SHA256 == "" && !showsEmpty)
		})
		if !v.At.IsZero() && v.RunID == "" && v.SHA256 == "" {
			for i, e := range entries {
				entries[i] = e.AsOf(v.At)
			}
		}
		if asJSON {
			// The copy is never nil, so an empty list is printed as [] and not as null.
			return printIndented(cmd.OutOrStdout(), append([]backupindex.Entry{}, entries...))
		}
		return printBackups(cmd.OutOrStdout(), entries)
	})
	f.registerNode(cmd)
	f.registerVersion(cmd)
	cmd.Flags().Bool("server", false, "as an operator, list the server's backups of every node")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func printBackups(out io.Writer, entries []backupindex.Entry) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TIME\tNODE\tRUN\tDIGEST\tSIZE\tOWNER\tMODE\tPATH")
	for _, e := range entries {
		access := "-\t-"
		path := e.File()
		if e.Access != nil {
			access = fmt.Sprintf("%d:%d\t%04o", e.Access.UID, e.Access.GID, e.Access.Mode)
		}
		if e.SHA256 == "" {
			path += " (" + cmp.Or(e.Omitted, "a directory") + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%.8s\t%.12s\t%d\t%s\t%s\n", e.Time.Local().Format(time.DateTime),
			cmp.Or(e.Node, "-"), e.RunID, cmp.Or(e.SHA256, "-"), e.Size, access, terminal.Escape(path))
	}
	return table.Flush()
}

// open returns the content of a version, once all of it has been checked against its digest.
func (f *bucketFlags) open(ctx context.Context, finder *bucketclient.Finder, name string) (io.ReadCloser, backupindex.Entry, error) {
	v, err := f.version(finder, name)
	if err != nil {
		return nil, backupindex.Entry{}, err
	}
	if v.SHA256 != "" {
		// A digest names the content by itself. --run and --at are then for the other side of a diff.
		v.RunID = ""
		v.At = time.Time{}
	}
	entry, err := finder.Find(ctx, v)
	if err != nil {
		return nil, entry, err
	}
	holder, err := finder.Holder(ctx, entry)
	if err != nil {
		return nil, entry, err
	}
	content, err := holder.Open(entry.SHA256)
	return content, entry, err
}

func (f *bucketFlags) newGetCommand() *cobra.Command {
	cmd := f.command(&cobra.Command{
		Use:   "get VERSION",
		Short: "Print a backup",
		Args:  cobra.ExactArgs(1),
	}, func(cmd *cobra.Command, finder *bucketclient.Finder, args []string) error {
		content, _, err := f.open(cmd.Context(), finder, args[0])
		if err != nil {
			return err
		}
		_, err = io.Copy(cmd.OutOrStdout(), content)
		return errors.Join(err, content.Close())
	})
	f.registerNode(cmd)
	f.registerVersion(cmd)
	return cmd
}

func (f *bucketFlags) newDiffCommand() *cobra.Command {
	cmd := f.command(&cobra.Command{
		Use:   "diff VERSION [VERSION]",
		Short: "Compare a backup with another, or with its file as it is now",
		Args:  cobra.RangeArgs(1, 2),
	}, f.diff)
	f.registerNode(cmd)
	f.registerVersion(cmd)
	return cmd
}

func (f *bucketFlags) diff(cmd *cobra.Command, finder *bucketclient.Finder, args []string) error {
	if len(args) == 1 && f.node != "" {
		return errors.New("with --node, give two versions: that node's file cannot be read from here")
	}
	var labels, texts [2]string
	var path string
	for i, name := range args {
		content, entry, err := f.open(cmd.Context(), finder, name)
		if err == nil {
			texts[i], err = readCompared(content)
		}
		if err != nil {
			return err
		}
		path = entry.File()
		labels[i] = fmt.Sprintf("%s (%.12s)", entry.Path, entry.SHA256)
		// --run and --at apply only to the first version.
		f.run = ""
		f.at = ""
	}
	if len(args) == 1 {
		var err error
		labels[1] = path + " (now)"
		if texts[1], err = readCurrent(path); safefs.IsMissing(err) {
			labels[1] = path + " (absent)"
		} else if err != nil {
			return err
		}
	}
	switch both := texts[0] + "\n" + texts[1]; {
	case texts[0] == texts[1]:
	case !utf8.ValidString(both) || strings.ContainsRune(both, 0):
		printEscaped(cmd.OutOrStdout(), labels[0]+" and "+labels[1]+" differ, and are not both text")
	default:
		diff := udiff.Unified(labels[0], labels[1], texts[0], texts[1])
		printEscaped(cmd.OutOrStdout(), strings.TrimSuffix(diff, "\n"))
	}
	return nil
}

func readCurrent(path string) (string, error) {
	place, err := safefs.Locate(path, safefs.Follow)
	if err != nil {
		return "", err
	}
	defer place.Close()
	content, err := place.Open()
	if err != nil {
		return "", err
	}
	return readCompared(content)
}

// readCompared reads one side of a diff, up to [maxDiffSize], and closes it.
func readCompared(content io.ReadCloser) (string, error) {
	data, err := io.ReadAll(io.LimitReader(content, maxDiffSize+1))
	if len(data) > maxDiffSize {
		err = fmt.Errorf("content over %d MiB is not compared; `bunraku bucket get` prints it", maxDiffSize>>20)
	}
	return string(data), errors.Join(err, content.Close())
}
