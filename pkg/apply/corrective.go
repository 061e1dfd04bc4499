package apply

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/pkg/apply/internal/state"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// isCorrective reports whether a change undoes drift, rather than carries out a new wish.
func (t *turn) isCorrective(p *resource.Property, secret bool) bool {
	// It has drifted if it is no longer what an earlier run left.
	left, known := t.known.Get(state.Key{Resource: t.name, Name: p.Name})
	drifted := !secret && known && (left == p.Desired.String() || p.InSync == nil && left != p.Current.String())
	edited := t.files != nil && slices.ContainsFunc(t.files.claims, func(c claim) bool { return t.files.edited[c.Path] })
	if !t.managesPart() {
		return drifted || edited && isContent(p)
	}
	// The properties of a line or a setting say only whether it is there, whatever is wanted of it.
	declared, known := t.known.Get(t.declarationKey())
	same := known && declared == t.declaration()
	if edited {
		return same || drifted || t.generator != nil // What is purged from an edited file came with the edit.
	}
	return same && !p.Action && !t.holdsSecret(t.Parameters)
}

func (t *turn) managesPart() bool {
	return t.files != nil && slices.ContainsFunc(t.files.claims, func(c claim) bool { return c.Extent == resource.PartOfFile })
}

func (n *node) declarationKey() state.Key { return state.Key{Resource: n.name, Name: "declared as"} }

// declaration sums up what is wanted of a resource. Secrets do not go into it.
func (t *turn) declaration() string {
	var text []byte
	for name, given := range t.Parameters.All() {
		if t.secrets.HeldBy(given) {
			given = value.NewSensitive(given)
		}
		if !resource.IsMetaparameter(name.String()) {
			text = append(text, name.String()+"\x00"+given.String()+"\x00"...)
		}
	}
	return ledger.Sum(text)[:16]
}
