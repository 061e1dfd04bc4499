package apply

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/pkg/apply/internal/state"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// isCorrective reports whether a change undoes drift on the machine, as opposed to carrying out a change in the catalog.
func (t *turn) isCorrective(p *resource.Property, secret bool) bool {
	// The property has drifted if it no longer has the value that an earlier run left.
	left, known := t.known.Get(state.Key{Resource: t.name, Name: p.Name})
	drifted := false
	if known && !secret {
		// The property is out of sync, so it has drifted if the catalog still wants the value that was left, or if the current value
		// differs from that value. The second test compares texts, so it is valid only for a property with no InSync function.
		drifted = left == p.Desired.String() || p.InSync == nil && left != p.Current.String()
	}
	edited := t.files != nil && slices.ContainsFunc(t.files.claims, func(c claim) bool { return t.files.edited[c.Path] })
	if !t.managesPart() {
		return drifted || edited && isContent(p)
	}
	// The properties of a line or a setting show only whether it is present. So the change
	// is corrective if the declaration is the same as last time.
	declared, known := t.known.Get(t.declarationKey())
	same := known && declared == t.declaration()
	if edited {
		// A generated resource here is a purge, and anything that it removes from an edited file was added by that edit.
		return same || drifted || t.generator != nil
	}
	return same && !p.Action && !t.holdsSecret(t.Parameters)
}

// managesPart reports whether the resource manages a part of a file, such as a line or a setting.
func (t *turn) managesPart() bool {
	return t.files != nil && slices.ContainsFunc(t.files.claims, func(c claim) bool { return c.Extent == resource.PartOfFile })
}

func (n *node) declarationKey() state.Key { return state.Key{Resource: n.name, Name: "declared as"} }

// declaration returns a short digest of the resource's parameters, without its metaparameters and the text of its secrets.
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
