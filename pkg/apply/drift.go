package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// ErrHalted says that a run changed nothing, because of [DriftHalt].
var ErrHalted = errors.New("the run was halted")

// DriftPolicy says how a run treats managed files that were edited by hand. A pointer to it can be used as a command-line flag.
type DriftPolicy string

// The policies. The empty one is DriftCorrect.
const (
	// DriftCorrect applies the catalog over the edits.
	DriftCorrect DriftPolicy = "correct"
	// DriftReport skips the resources that would write an edited file, and applies the rest.
	DriftReport DriftPolicy = "report"
	// DriftHalt backs the edits up, and applies nothing.
	DriftHalt DriftPolicy = "halt"
)

// Set takes the name of a policy.
func (p *DriftPolicy) Set(name string) error {
	if !slices.Contains([]DriftPolicy{DriftCorrect, DriftReport, DriftHalt}, DriftPolicy(name)) {
		return errors.New("give correct, report or halt")
	}
	*p = DriftPolicy(name)
	return nil
}

func (p DriftPolicy) String() string {
	if p == "" {
		return string(DriftCorrect)
	}
	return string(p)
}

// Type names the value in a command's help.
func (DriftPolicy) Type() string { return "policy" }

// Drift is the hand edits that a run found.
type Drift struct {
	Policy DriftPolicy `json:"policy"`
	// Halted is set if the edits kept the run from starting.
	Halted bool `json:"halted,omitempty"`
	// Files is sorted by path.
	Files []EditedFile `json:"files"`
}

// EditedFile is a managed file that has changed since a run last managed it.
type EditedFile struct {
	Path    string `json:"path"`
	Deleted bool   `json:"deleted,omitempty"`
	// Expected and Found are SHA-256 checksums. Both are empty for a secret file. Found is also empty if the path is not a regular file.
	Expected string `json:"expected,omitempty"`
	Found    string `json:"found,omitempty"`
	// BackedUp is set if the edited file has been backed up to the bucket.
	BackedUp bool `json:"backed_up,omitempty"`
}

// DriftSurvey is the result of checking the managed files for hand edits before a run.
type DriftSurvey struct {
	// Files is sorted by path.
	Files []EditedFile
	seen  *ledger.Sightings
}

// SurveyDrift finds the hand edits among the files that runs with varDir have managed. It writes nothing and takes no lock.
func SurveyDrift(ctx context.Context, varDir string) (DriftSurvey, error) {
	survey := DriftSurvey{seen: ledger.NewSightings()}
	edits, err := ledger.Survey(ctx, varDir, survey.seen)
	for _, edit := range edits {
		survey.Files = append(survey.Files, EditedFile(edit.Summary()))
	}
	return survey, err
}

// AddFact sets the fact drifted_files to the paths.
func (s DriftSurvey) AddFact(facts *value.Hash) {
	paths := make(value.Array, len(s.Files))
	for i, file := range s.Files {
		paths[i] = value.String(file.Path)
	}
	facts.Put(ledger.Fact, paths)
}

// handleDrift finds the hand edits that matter to this catalog, and applies the
// OnDrift policy. It runs before anything is changed.
func (r *run) handleDrift(ctx context.Context, c *catalog.Catalog) error {
	edits, err := r.files.ledger.Begin(ctx)
	if err != nil || edits == nil {
		return err
	}
	edits = r.triageEdits(ctx, c, edits)
	if ctx.Err() != nil || len(edits) == 0 {
		// The cause is nil unless the run was cancelled, so finding no edits is a success.
		return context.Cause(ctx)
	}
	drift := &Drift{Policy: DriftPolicy(r.OnDrift.String()), Halted: r.OnDrift == DriftHalt && !r.Noop}
	for _, edit := range edits {
		r.files.edited[edit.Path] = true
		// The record is read again, because the catalog may have made the file secret.
		edit.Record, _ = r.files.ledger.Record(edit.Path)
		file := EditedFile(edit.Summary())
		if drift.Halted {
			// Every run halts on the same edit until it is settled, so the same content is backed up only once.
			const once = true
			sum, err := r.files.ledger.BackUp(ctx, edit, r.host.Backups, once)
			r.warnIf(err, "the edit of "+edit.Path+" was not backed up")
			file.BackedUp = sum != "" && err == nil
		}
		drift.Files = append(drift.Files, file)
	}
	r.recorder.drifted(drift)
	if drift.Halted {
		const advice = "`bunraku drift` shows the edits; `bunraku drift accept` or `revert` settles them"
		return fmt.Errorf("%w, and changed nothing: %s\n%s", ErrHalted, drift.summary(), advice)
	}
	if r.OnDrift == DriftHalt {
		// This is a noop run, but a resource with noop => false could still overwrite an edit. ForceNoop prevents that.
		r.ForceNoop = true
		r.recorder.Log(resource.Warning, "a run without noop would halt: "+drift.summary())
	}
	return nil
}

func (d *Drift) summary() string {
	if others := len(d.Files) - 1; others > 0 {
		return fmt.Sprintf("%s and %d more were changed by hand", d.Files[0].Path, others)
	}
	return d.Files[0].Path + " was changed by hand"
}

// triageEdits checks each edit against the catalog, and returns the edits that count as drift. It drops an edit if the catalog does
// not manage the file, or if the file now holds exactly the content that the catalog asks for.
//
// It also records its findings. In the ledger, it marks files as secret and accepts the edits that match the catalog. In r.files,
// it adds those matching edits to wanted, and updates edited and owners for a file that was replaced by a link.
func (r *run) triageEdits(ctx context.Context, c *catalog.Catalog, edits []ledger.Edit) []ledger.Edit {
	p := r.probe(ctx, c)
	return slices.DeleteFunc(edits, func(edit ledger.Edit) bool {
		claims := p.claims[edit.Path]
		// The edit may have put a link in the file's place. A resource that follows links then claims the link's target.
		if target := safefs.Resolve(edit.Path, safefs.Follow); claims == nil && p.claims[target] != nil {
			r.files.edited[target] = true
			if r.files.protects(target) {
				// No resource will claim the link's own path in this run. Keeping its owners stops the ledger from forgetting the edit.
				r.files.owners[edit.Path] = slices.Clone(edit.Owners)
			}
			return false
		}
		if slices.ContainsFunc(claims, func(c resource.Claim) bool { return c.Secret }) {
			r.files.ledger.Conceal(edit.Path)
		}
		// A claim is Right if the file already holds exactly the content that the resource wants.
		if slices.ContainsFunc(claims, func(c resource.Claim) bool { return c.Right }) {
			r.files.wanted[edit.Path] = true
			if !r.Noop {
				r.files.warnOnce(r.files.ledger.Accept(edit))
			}
			return true
		}
		if claims != nil || p.removesFolderOf(edit) {
			return false
		}
		// An owner that could not be read may still manage the file.
		hasUnreadOwner := slices.ContainsFunc(edit.Owners, func(owner string) bool { return p.unread[owner] })
		return !hasUnreadOwner
	})
}
