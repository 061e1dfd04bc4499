package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/pkg/apply/internal/state"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// files keeps the ledger in step with a run. It is the providers' [resource.Ledger].
type files struct {
	run  *run
	book *ledger.Ledger
	// edited holds the hand edits that the run has found, and wanted those that are just what the catalog asks for.
	edited, wanted map[string]bool
	// owners lists who has claimed each path in this run.
	owners map[string][]string
	// unread holds the owners that were skipped or failed, and so keep the files that they had.
	unread map[string]bool
	// late lists the edits that were made while the run was under way.
	late []EditedFile
	// failed keeps a full disk to one warning.
	failed bool

	// current is the resource in hand, and claims are its own.
	current *node
	claims  []claim
	// hashed is the path whose checksum it last asked for, and state what was there.
	hashed string
	state  ledger.State
}

type claim struct {
	resource.Claim
	// found is what the file held when it was claimed, or after a delegated write.
	found ledger.State
	// recorded is set once the ledger has been told of a replacement or removal.
	recorded bool
}

func (r *run) openFiles() error {
	book, err := ledger.Open(r.VarDir, r.Survey.seen)
	if err != nil {
		return err
	}
	if r.secrets.files, err = state.LoadSecretFiles(r.statePath("secret_files")); err != nil {
		return err
	}
	// The ledger may know of more: it is written ahead of each change.
	for _, path := range book.SecretPaths() {
		r.secrets.files.Add(path)
	}
	r.files = &files{
		run: r, book: book,
		edited: map[string]bool{}, wanted: map[string]bool{}, owners: map[string][]string{}, unread: map[string]bool{},
	}
	return nil
}

// ownerOf names the declared resource that n is, or stems from.
func (r *run) ownerOf(n *node) string {
	for n.generator != nil {
		n = n.generator
	}
	return r.Manager + ":" + n.name
}

func (r *run) isSecretClaim(n *node, c resource.Claim) bool {
	if c.Secret || r.holdsSecret(n.Parameters) {
		return true
	}
	if c.Extent != resource.PartOfFile {
		return false
	}
	whole, declared := r.Find(catalog.Ref{Type: "File", Title: c.Path})
	return declared && !attributes.Read(whole.Parameters).Bool("show_diff", true)
}

// check lets the run go on, since it may be the one that frees the disk.
func (f *files) check(err error) {
	if err != nil && !f.failed {
		f.failed = true
		f.run.warnIf(err, "the record of managed files could not be kept up")
	}
}

// Claim implements [resource.Ledger].
func (f *files) Claim(ctx context.Context, c resource.Claim) {
	if f.current == nil || f.claimOf(c.Path) != nil {
		return
	}
	if c.Secret = f.run.isSecretClaim(f.current, c); c.Secret {
		f.book.Conceal(c.Path)
		f.run.secrets.files.Add(c.Path)
	}
	var found ledger.State
	if c.Path == f.hashed {
		found = f.state
	} else if c.Extent != resource.NoFile {
		found = f.book.Look(ctx, c.Path)
	}
	if record, known := f.book.Record(c.Path); known && record.SHA256 != found.SHA256 && !c.Right && !f.edited[c.Path] && !f.wanted[c.Path] {
		if edit, edited := f.book.Check(ctx, c.Path); edited {
			f.book.Notice(c.Path)
			f.edited[c.Path], f.late = true, append(f.late, EditedFile(edit.Summary()))
		}
	}
	f.claims = append(f.claims, claim{Claim: c, found: found})
	f.owners[c.Path] = append(f.owners[c.Path], f.run.ownerOf(f.current))
}

func (f *files) claimOf(path string) *claim {
	if i := slices.IndexFunc(f.claims, func(c claim) bool { return c.Path == path }); i >= 0 {
		return &f.claims[i]
	}
	return nil
}

// SHA256 implements [resource.Ledger].
func (f *files) SHA256(ctx context.Context, path string) (string, error) {
	f.hashed, f.state = path, f.book.Look(ctx, path)
	return f.state.SHA256, f.state.Err
}

// protects reports whether a path has an edit that this run must leave alone.
func (f *files) protects(path string) bool {
	policy := f.run.OnDrift
	return f.edited[path] && (policy == DriftReport || policy == DriftHalt && !f.run.ForceNoop)
}

func (f *files) whyHeld(path string) string {
	return fmt.Sprintf("%s was changed by hand, and --on-drift=%s leaves it alone", path, f.run.OnDrift)
}

// held says why the resource in hand must change nothing, if that is so.
func (f *files) held() string {
	for _, c := range f.claims {
		if f.protects(c.Path) {
			return f.whyHeld(c.Path)
		}
	}
	return ""
}

func (f *files) recordOf(c *claim, sum string) ledger.Record {
	return ledger.Record{
		Path: c.Path, SHA256: sum, Access: c.found.Access, Secret: f.run.secrets.InFile(c.Path), Part: c.Extent == resource.PartOfFile,
		Owners: []string{f.run.ownerOf(f.current)},
	}
}

// Replacing implements [resource.Ledger]. A file that nobody has claimed is not recorded.
func (f *files) Replacing(path, temporary, sum string) (func(bool), error) {
	if f.protects(path) {
		return nil, errors.New(f.whyHeld(path))
	}
	c := f.claimOf(path)
	if c == nil {
		if f.current != nil && f.run.holdsSecret(f.current.Parameters) {
			f.run.secrets.files.Add(path)
		}
		return func(bool) {}, nil
	}
	record := f.recordOf(c, sum)
	if c.Extent == resource.WholeFile {
		// Nothing of the old content will be left.
		record.Secret = c.Secret
	}
	done, err := f.book.Intend(record, temporary)
	f.check(err)
	return func(replaced bool) {
		if replaced && !record.Secret {
			f.run.secrets.files.Remove(path)
		}
		c.recorded = c.recorded || replaced
		f.check(done(replaced))
	}, nil
}

// Removing implements [resource.Ledger].
func (f *files) Removing(path string) error {
	// A directory that has been deleted holds no edit, and may be made again.
	holds := func(edited string) bool {
		if !strings.HasPrefix(edited, path+string(filepath.Separator)) {
			return false
		}
		_, err := safefs.Peek(path)
		return !safefs.IsMissing(err)
	}
	for _, edited := range slices.Sorted(maps.Keys(f.edited)) {
		if f.protects(edited) && (edited == path || holds(edited)) {
			return errors.New(f.whyHeld(edited))
		}
	}
	if c := f.claimOf(path); c != nil {
		c.recorded = true
	}
	f.check(f.book.Forget(path))
	return nil
}

// Delegate implements [resource.Ledger].
func (f *files) Delegate(write func() error) error {
	f.check(f.book.BeginCommandWindow())
	defer func() { f.check(f.book.EndCommandWindow()) }()
	return write()
}

// act makes a change. A resource that claims no file, or that refreshes, may change any.
func (f *files) act(change func() error, refresh bool) error {
	if f == nil {
		return change()
	}
	if refresh || !slices.ContainsFunc(f.claims, func(c claim) bool { return c.Extent != resource.NoFile }) {
		return f.Delegate(change)
	}
	return change()
}

func (f *files) begin(n *node) {
	if f != nil {
		f.current, f.claims, f.hashed = n, f.claims[:0], ""
	}
}

// finish records the files that a resource has left right without telling of a replacement.
func (f *files) finish(ctx context.Context, t *turn) {
	if f == nil {
		return
	}
	defer f.begin(nil)
	if t.failed || t.status.Skipped != "" {
		f.unread[t.ownerOf(t.node)] = true
		return
	}
	purger, purges := t.instance.(resource.Purger)
	// These claims come last, so that an edit holds back the purge, and not the resource's own changes.
	if purges && t.guard(func() error { return purger.ClaimPurged(ctx) }) != nil {
		f.unread[t.ownerOf(t.node)] = true
	}
	for i := range f.claims {
		c := &f.claims[i]
		if t.isNoop(t.node) || c.recorded || f.protects(c.Path) {
			continue
		}
		if t.sent&changed != 0 && c.Extent != resource.NoFile {
			c.found = f.book.Look(ctx, c.Path)
		}
		switch {
		case c.found.SHA256 != "":
			f.check(f.book.Confirm(f.recordOf(c, c.found.SHA256)))
		case c.found.Missing() && purges:
			f.check(f.book.ConfirmAbsent(f.recordOf(c, "")))
		case (c.found.Missing() || c.Extent == resource.NoFile) && !f.book.IsRightlyAbsent(ctx, c.Path):
			f.check(f.book.Forget(c.Path))
		}
	}
}

// release gives each file the owners that it has now. Those of another manager are not this run's to judge.
func (f *files) release() {
	if f.late != nil {
		slices.SortFunc(f.late, func(a, b EditedFile) int { return strings.Compare(a.Path, b.Path) })
		f.run.recorder.drifted(&Drift{Policy: DriftPolicy(f.run.OnDrift.String()), Files: f.late})
	}
	if f.run.Noop {
		return
	}
	mine := f.run.Manager + ":"
	for _, path := range f.book.Paths() {
		record, _ := f.book.Record(path)
		owners := f.owners[path]
		for _, owner := range record.Owners {
			if f.unread[owner] || !strings.HasPrefix(owner, mine) {
				owners = append(owners, owner)
			}
		}
		slices.Sort(owners)
		f.book.SetOwners(path, slices.Compact(owners))
	}
}

// close saves the ledger. A noop run has something to save only if a resource said noop => false.
func (f *files) close(ctx context.Context) {
	if !f.run.Noop || f.book.Journaled() {
		f.check(f.run.secrets.files.Save())
		f.check(f.book.Close(ctx))
	}
}
