package bucketclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/internal/terminal"
)

// BeforeRun returns, the backup from before a run of each path that the run replaced or removed. A directory precedes its contents.
func (f *Finder) BeforeRun(ctx context.Context, q backupindex.Query) ([]backupindex.Entry, error) {
	entries, err := f.List(ctx, q)
	if err != nil {
		return nil, err
	} else if len(entries) == 0 {
		return nil, fmt.Errorf("there are no such backups of the run %s: it replaced nothing, or they have been pruned", q.RunID)
	}
	if err := Unique(entries, "run", func(e backupindex.Entry) string { return e.RunID }); err != nil {
		return nil, err
	}
	first := map[string]backupindex.Entry{}
	for _, e := range entries {
		known, seen := first[e.File()]
		// An interim backup holds content that the run itself wrote, so any other backup is preferred to it.
		isBetter := !seen || (known.Interim && !e.Interim)
		if !e.Created && isBetter {
			first[e.File()] = e
		}
	}
	entries = entries[:0]
	for _, e := range first {
		if e.Interim {
			e.Omitted = backupindex.Pruned // Only the interim backup is left.
		}
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b backupindex.Entry) int { return strings.Compare(a.File(), b.File()) })
	return entries, nil
}

// Restoration says how to restore files. The caller must hold the run lock.
type Restoration struct {
	// Run backs up the files that the restore replaces.
	Run *filebucket.Run
	Out io.Writer
	// Partial continues the restore even if some content is pruned, missing or damaged.
	Partial, Noop bool
}

func (r Restoration) say(outcome string, e backupindex.Entry, detail string) {
	fmt.Fprintf(r.Out, "%-14s %s%s\n", outcome, terminal.Escape(e.File()), terminal.Escape(detail))
}

// Restore checks all the entries, and only then puts them back. It fails if any is left out.
func (f *Finder) Restore(ctx context.Context, entries []backupindex.Entry, r Restoration) error {
	type step struct {
		backupindex.Entry
		from filebucket.Bucket
	}
	var steps []step
	var failed, neverKept int
	fail := func(e backupindex.Entry, err error) {
		failed++
		r.say("cannot restore", e, ": "+strings.ReplaceAll(err.Error(), "\n", "; "))
	}
	for _, e := range entries {
		if e.Omitted != "" {
			fail(e, errors.New(e.Omitted))
			if e.Omitted != backupindex.Pruned {
				neverKept++
			}
			continue
		}
		var from filebucket.Bucket
		inPlace, err := filebucket.InPlace(e)
		if err == nil && !inPlace && !e.Directory {
			from, err = f.Holder(ctx, e)
		}
		switch {
		case err != nil:
			fail(e, err)
		case inPlace:
			r.say("unchanged", e, "")
		default:
			steps = append(steps, step{Entry: e, from: from})
		}
	}
	// Content that was never backed up does not stop the rest. Any other failure does, unless Partial is set.
	if failed > neverKept && !r.Partial && len(steps) > 0 {
		return errors.New("nothing was changed; --partial restores what can be")
	}
	for _, s := range steps {
		if r.Noop {
			r.say("would restore", s.Entry, "")
		} else if err := ctx.Err(); err != nil {
			fail(s.Entry, err)
		} else if err := r.Run.Restore(ctx, s.Entry, s.from); err != nil {
			fail(s.Entry, err)
		} else {
			r.say("restored", s.Entry, "")
		}
	}
	if r.Run.Wrote() {
		fmt.Fprintf(r.Out, "What this replaced is backed up as the run %s.\n", r.Run.ID())
	}
	if failed > 0 {
		return fmt.Errorf("%d of %d paths cannot be restored", failed, len(entries))
	}
	return nil
}
