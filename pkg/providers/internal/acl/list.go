package acl

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// The values of purge.
const (
	purgeNone   = "false"
	purgeOthers = "true"
	purgeListed = "listed_permissions"
)

// asStored returns entries in the form in which Windows stores them, so that they compare equal when read
// back. On a file, the flags for inheritance are dropped. An entry for CREATOR OWNER or CREATOR GROUP becomes
// two: one for the actual owner or group, and one that is only inherited.
func asStored(entries []winacl.ACE, of winacl.Descriptor, isDir bool) (stored []winacl.ACE) {
	add := func(entry winacl.ACE) {
		if !slices.Contains(stored, entry) {
			stored = append(stored, entry)
		}
	}
	for _, entry := range entries {
		if !isDir {
			if entry.Flags&winacl.InheritOnly != 0 {
				continue
			}
			entry.Flags = 0
		}
		creators := map[winacl.SID]winacl.SID{winacl.CreatorOwner: of.Owner, winacl.CreatorGroup: of.Group}
		actual, isCreator := creators[entry.SID]
		if isCreator && entry.Flags&winacl.InheritOnly == 0 {
			if actual != "" {
				add(winacl.ACE{SID: actual, Mask: entry.Mask, Deny: entry.Deny})
			}
			if entry.Flags == 0 {
				continue
			}
			entry.Flags |= winacl.InheritOnly
		}
		add(entry)
	}
	return stored
}

// explicit returns the entries of a list that are not inherited. If adopt is set,
// it returns the inherited ones too, as explicit entries.
func explicit(list []winacl.ACE, adopt bool) (own []winacl.ACE) {
	for _, entry := range list {
		if adopt || entry.Flags&winacl.Inherited == 0 {
			entry.Flags &^= winacl.Inherited
			entry.Mask = specific(entry.Mask)
			own = append(own, entry)
		}
	}
	return own
}

// arrange returns the explicit entries that a target should have, given its current ones and those
// that the manifest lists. It returns current if nothing has to change.
func arrange(current, listed []winacl.ACE, purge string) []winacl.ACE {
	// A listed entry replaces a current one that differs from it only in its rights.
	others := slices.DeleteFunc(slices.Clone(current), func(entry winacl.ACE) bool {
		return slices.ContainsFunc(listed, func(l winacl.ACE) bool {
			l.Mask = entry.Mask
			return l == entry
		})
	})
	var found []winacl.ACE
	for _, entry := range current {
		if slices.Contains(listed, entry) && !slices.Contains(found, entry) {
			found = append(found, entry)
		}
	}
	switch {
	case purge == purgeOthers:
		return listed
	case purge == purgeListed && len(found) == 0, purge == purgeNone && slices.Equal(found, listed):
		return current
	case purge == purgeListed:
		return others
	}
	// Windows stops at the first entry that decides, so a denial must come before the entries that allow access.
	arranged := slices.Clone(listed)
	for _, entry := range others {
		at := slices.IndexFunc(arranged, func(e winacl.ACE) bool { return !e.Deny })
		if !entry.Deny || at < 0 {
			at = len(arranged)
		}
		arranged = slices.Insert(arranged, at, entry)
	}
	return arranged
}
