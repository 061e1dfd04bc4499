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

// fileTracker updates the ledger of managed files as the run goes on. It is the providers' [resource.Ledger].
type fileTracker struct {
	run    *run
	ledger *ledger.Ledger
	// edited holds the paths that the run has found edited by hand. wanted holds the paths whose edit gives exactly
	// the content that the catalog asks for.
	edited, wanted map[string]bool
	// owners lists who has claimed each path in this run.
	owners map[string][]string
	// unread holds the resources that were skipped or failed. They stay the owners of the files that they had before.
	unread map[string]bool
	// late lists the edits that were made while the run was under way.
	late []EditedFile
	// failed is set after the first error, so that a full disk causes only one warning.
	failed bool

	// current is the resource that is being applied, and claims are the claims that it has made.
	current *node
	claims  []claim
	// hashed is the path whose checksum the current resource last asked for, and state is the result. Caching them
	// saves reading the file twice.
	hashed string
	state  ledger.State
}

// claim is a provider's claim on a file, with the run's findings about that file.
type claim struct {
	resource.Claim
	// found is the file's state when it was claimed, or after a delegated write.
	found ledger.State
	// recorded is set once the ledger has been told of a replacement or removal.
	recorded bool
}

// openFiles loads the ledger and the set of secret files, and starts to track the files that the run manages.
func (r *run) openFiles() error {
	book, err := ledger.Open(r.VarDir, r.Survey.seen)
	if err != nil {
		return err
	}
	if r.secrets.files, err = state.LoadSecretFiles(r.statePath("secret_files")); err != nil {
		return err
	}
	// The ledger may know of more secret files, because it is written ahead of each change.
	for _, path := range book.SecretPaths() {
		r.secrets.files.Add(path)
	}
	r.files = &fileTracker{
		run:    r,
		ledger: book,
		edited: map[string]bool{},
		wanted: map[string]bool{},
		owners: map[string][]string{},
		unread: map[string]bool{},
	}
	return nil
}

// ownerOf returns the name under which the ledger knows n: the manager and the reference of
// n or, if n was generated, of the declared resource behind it.
func (r *run) ownerOf(n *node) string {
	for n.generator != nil {
		n = n.generator
	}
	return r.Manager + ":" + n.name
}

// isSecretClaim reports whether a claimed file must be treated as secret. A part of a
// file is also secret if a file resource for the whole says show_diff => false.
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

// warnOnce logs the first error in updating the ledger. The run goes on, since it may be the run that frees a full disk.
func (f *fileTracker) warnOnce(err error) {
	if err != nil && !f.failed {
		f.failed = true
		f.run.warnIf(err, "the record of managed files could not be kept up")
	}
}

// Claim implements [resource.Ledger].
func (f *fileTracker) Claim(ctx context.Context, c resource.Claim) {
	if f.current == nil || f.claimOf(c.Path) != nil {
		return
	}
	c.Secret = f.run.isSecretClaim(f.current, c)
	if c.Secret {
		f.ledger.Conceal(c.Path)
		f.run.secrets.files.Add(c.Path)
	}
	var found ledger.State
	if c.Path == f.hashed {
		found = f.state
	} else if c.Extent != resource.NoFile {
		found = f.ledger.Look(ctx, c.Path)
	}
	record, known := f.ledger.Record(c.Path)
	differs := known && record.SHA256 != found.SHA256
	alreadyFound := f.edited[c.Path] || f.wanted[c.Path]
	// A difference that was not found before the run may be an edit that was made since.
	if differs && !c.Right && !alreadyFound {
		if edit, edited := f.ledger.Check(ctx, c.Path); edited {
			f.ledger.Notice(c.Path)
			f.edited[c.Path] = true
			f.late = append(f.late, EditedFile(edit.Summary()))
		}
	}
	f.claims = append(f.claims, claim{Claim: c, found: found})
	f.owners[c.Path] = append(f.owners[c.Path], f.run.ownerOf(f.current))
}

// claimOf returns the current resource's claim on a path, or nil.
func (f *fileTracker) claimOf(path string) *claim {
	if i := slices.IndexFunc(f.claims, func(c claim) bool { return c.Path == path }); i >= 0 {
		return &f.claims[i]
	}
	return nil
}

// SHA256 implements [resource.Ledger].
func (f *fileTracker) SHA256(ctx context.Context, path string) (string, error) {
	f.hashed = path
	f.state = f.ledger.Look(ctx, path)
	return f.state.SHA256, f.state.Err
}

// protects reports whether a path has an edit that this run must leave alone.
func (f *fileTracker) protects(path string) bool {
	policy := f.run.OnDrift
	return f.edited[path] && (policy == DriftReport || policy == DriftHalt && !f.run.ForceNoop)
}

func (f *fileTracker) whyHeld(path string) string {
	return fmt.Sprintf("%s was changed by hand, and --on-drift=%s leaves it alone", path, f.run.OnDrift)
}

// holdReason returns why the current resource must not change anything, or "" if it may.
func (f *fileTracker) holdReason() string {
	for _, c := range f.claims {
		if f.protects(c.Path) {
			return f.whyHeld(c.Path)
		}
	}
	return ""
}

func (f *fileTracker) recordOf(c *claim, sum string) ledger.Record {
	return ledger.Record{
		Path:   c.Path,
		SHA256: sum,
		Access: c.found.Access,
		Secret: f.run.secrets.InFile(c.Path),
		Part:   c.Extent == resource.PartOfFile,
		Owners: []string{f.run.ownerOf(f.current)},
	}
}

// Replacing implements [resource.Ledger]. A file that nobody has claimed is not recorded.
func (f *fileTracker) Replacing(path, temporary, sum string) (func(bool), error) {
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
	done, err := f.ledger.Intend(record, temporary)
	f.warnOnce(err)
	return func(replaced bool) {
		if replaced && !record.Secret {
			f.run.secrets.files.Remove(path)
		}
		c.recorded = c.recorded || replaced
		f.warnOnce(done(replaced))
	}, nil
}

// Removing implements [resource.Ledger].
func (f *fileTracker) Removing(path string) error {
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
	f.warnOnce(f.ledger.Forget(path))
	return nil
}

// Delegate implements [resource.Ledger].
func (f *fileTracker) Delegate(write func() error) error {
	f.warnOnce(f.ledger.BeginCommandWindow())
	defer func() { f.warnOnce(f.ledger.EndCommandWindow()) }()
	return write()
}

// act calls change. A refresh, or a resource that claims no file, may write any file, so the ledger is told not to mistake the files that
// change meanwhile for hand edits.
func (f *fileTracker) act(change func() error, refresh bool) error {
	if f == nil {
		return change()
	}
	claimsFile := slices.ContainsFunc(f.claims, func(c claim) bool { return c.Extent != resource.NoFile })
	if refresh || !claimsFile {
		return f.Delegate(change)
	}
	return change()
}

// begin makes n the current resource, with no claims yet. A nil tracker does nothing.
func (f *fileTracker) begin(n *node) {
	if f != nil {
		f.current = n
		f.claims = f.claims[:0]
		f.hashed = ""
	}
}

// finish updates the ledger for the files that a resource claimed and did not replace:
// those that were already right, and those that a program wrote.
func (f *fileTracker) finish(ctx context.Context, t *turn) {
	if f == nil {
		return
	}
	defer f.begin(nil)
	if t.failed || t.status.Skipped != "" {
		f.unread[t.ownerOf(t.node)] = true
		return
	}
	purger, purges := t.instance.(resource.Purger)
	// These claims come last, so that a hand edit blocks only the purge, and not the resource's own changes.
	if purges {
		err := t.catchPanic(func() error { return purger.ClaimPurged(ctx) })
		if err != nil {
			f.unread[t.ownerOf(t.node)] = true
		}
	}
	for i := range f.claims {
		c := &f.claims[i]
		if t.isNoop(t.node) || c.recorded || f.protects(c.Path) {
			continue
		}
		if t.sent&changed != 0 && c.Extent != resource.NoFile {
			c.found = f.ledger.Look(ctx, c.Path)
		}
		switch {
		case c.found.SHA256 != "":
			f.warnOnce(f.ledger.Confirm(f.recordOf(c, c.found.SHA256)))
		case c.found.Missing() && purges:
			f.warnOnce(f.ledger.ConfirmAbsent(f.recordOf(c, "")))
		case (c.found.Missing() || c.Extent == resource.NoFile) && !f.ledger.IsRightlyAbsent(ctx, c.Path):
			f.warnOnce(f.ledger.Forget(c.Path))
		}
	}
}

// updateOwners reports the edits that were made during the run, and records which resources
// now own each file. Owners that belong to another manager are kept.
func (f *fileTracker) updateOwners() {
	if f.late != nil {
		slices.SortFunc(f.late, func(a, b EditedFile) int { return strings.Compare(a.Path, b.Path) })
		f.run.recorder.drifted(&Drift{Policy: DriftPolicy(f.run.OnDrift.String()), Files: f.late})
	}
	if f.run.Noop {
		return
	}
	mine := f.run.Manager + ":"
	for _, path := range f.ledger.Paths() {
		record, _ := f.ledger.Record(path)
		owners := f.owners[path]
		for _, owner := range record.Owners {
			if f.unread[owner] || !strings.HasPrefix(owner, mine) {
				owners = append(owners, owner)
			}
		}
		slices.Sort(owners)
		f.ledger.SetOwners(path, slices.Compact(owners))
	}
}

// close saves the ledger. A noop run has something to save only if a resource said noop => false.
func (f *fileTracker) close(ctx context.Context) {
	if !f.run.Noop || f.ledger.Journaled() {
		f.warnOnce(f.run.secrets.files.Save())
		f.warnOnce(f.ledger.Close(ctx))
	}
}
