package winacl

import (
	"maps"
	"slices"
)

// NoMode stands for a mode that is not managed.
const NoMode = -1

const sticky = 0o1000

// Wanted is the owner, group and mode that a manifest gives. An empty SID is not managed.
type Wanted struct {
	Owner, Group SID
	Mode         int
}

// Apply returns the protected descriptor that results from applying w to the current one. Applied again, it changes nothing.
func (w Wanted) Apply(current Descriptor, directory bool) Descriptor {
	d := Descriptor{Owner: current.Owner, Group: current.Group, DACL: slices.Clone(current.DACL), Protected: true}
	if w.Owner != "" {
		d.DACL = handOver(d.DACL, d.Owner, w.Owner)
		d.Owner = w.Owner
	}
	if w.Group != "" {
		// The old group's entries go to the new group, with two exceptions. If the old group was also the
		// owner, its entries belong to the owner. If it was SYSTEM, which is the group of every file that a
		// service makes, the new group must not get SYSTEM's full control.
		d.Group = w.Group
		if current.Group != current.Owner && current.Group != System {
			d.DACL = handOver(d.DACL, current.Group, w.Group)
		}
	}
	if w.Mode != NoMode {
		d.DACL = w.entries(d.Owner, d.Group, directory)
	}
	for i := range d.DACL {
		d.DACL[i].Flags &^= Inherited
	}
	return d
}

// handOver gives one account's entries to another. The old account also keeps an
// entry if it is SYSTEM, or if the entry was inherited.
func handOver(list []ACE, from, to SID) (handed []ACE) {
	for _, ace := range list {
		if ace.SID == from && from != to {
			if from == System || ace.Flags&Inherited != 0 {
				handed = append(handed, ace)
			}
			ace.SID = to
		}
		handed = append(handed, ace)
	}
	return handed
}

// rights returns the rights that three bits of a mode (rwx) grant.
func rights(bits int, mayDeleteChildren bool) Mask {
	mask := ReadControl | ReadAttributes | Synchronize
	for i, right := range [...]Mask{FileExecute, FileWrite, FileRead} {
		if bits&(1<<i) != 0 {
			mask |= right
		}
	}
	// These rights come with rwx together, and the next with w and x together.
	if bits&0o7 == 0o7 {
		mask |= Delete | WriteDACL | WriteOwner
	}
	if bits&0o3 == 0o3 && mayDeleteChildren {
		mask |= DeleteChild
	}
	return mask
}

// entries returns the access list that stands for the wanted mode.
func (w Wanted) entries(owner, group SID, directory bool) []ACE {
	ownerBits := w.Mode >> 6
	shared := w.Mode&sticky == 0
	if owner == group {
		ownerBits |= w.Mode >> 3
	}
	const ownerMayDeleteChildren = true
	ownerRights := rights(ownerBits, ownerMayDeleteChildren) | Delete | WriteDACL | WriteOwner | WriteAttributes
	groupRights := rights(w.Mode>>3, shared)
	// SYSTEM has less than full control only where the manifest names it.
	isUnnamedSystemOwner := owner == System && (w.Owner == "" || group == System && w.Group == "")
	if isUnnamedSystemOwner {
		ownerRights = FullControl
	}
	if group == System && w.Group == "" {
		groupRights = FullControl
	}
	list := []ACE{{SID: owner, Mask: ownerRights}}
	if group != owner {
		list = append(list, ACE{SID: group, Mask: groupRights})
	}
	list = append(list, ACE{SID: Everyone, Mask: rights(w.Mode, shared)})
	// An access list has no sticky bit, so this entry stands for it.
	if !shared {
		list = append(list, ACE{SID: Nobody, Mask: AppendData})
	}
	if owner != System && group != System {
		system := ACE{SID: System, Mask: FullControl}
		if directory {
			system.Flags = ObjectInherit | ContainerInherit
		}
		list = append(list, system)
	}
	if directory {
		const notForFiles = ExecuteFile | WriteDACL | WriteOwner
		list = append(list,
			ACE{SID: CreatorOwner, Mask: ownerRights, Flags: InheritOnly | ContainerInherit},
			ACE{SID: CreatorGroup, Mask: groupRights, Flags: InheritOnly | ContainerInherit},
			ACE{SID: CreatorOwner, Mask: ownerRights &^ notForFiles, Flags: InheritOnly | ObjectInherit},
			ACE{SID: CreatorGroup, Mask: groupRights &^ notForFiles, Flags: InheritOnly | ObjectInherit})
	}
	return list
}

// Mode returns the mode that is nearest to the access list. The rights of other accounts do not show in it.
func (d Descriptor) Mode() (mode int) {
	for _, ace := range d.DACL {
		if ace.Deny || ace.Flags&InheritOnly != 0 {
			continue
		}
		if ace.SID == Nobody && ace.Mask&AppendData != 0 {
			mode |= sticky
		}
		for class, account := range [...]SID{Everyone, d.Group, d.Owner} {
			for bit, right := range [...]Mask{ExecuteFile, WriteData, ReadData} {
				if ace.SID == account && ace.Mask&right != 0 {
					mode |= 1 << (3*class + bit)
				}
			}
		}
	}
	return mode
}

// SameAccess reports whether two access lists have the same entries, in whatever order, and are protected alike.
func (d Descriptor) SameAccess(other Descriptor) bool {
	merge := func(list []ACE) map[ACE]Mask {
		merged := map[ACE]Mask{}
		for _, ace := range list {
			if ace.Mask != 0 {
				merged[ACE{SID: ace.SID, Flags: ace.Flags, Deny: ace.Deny}] |= ace.Mask
			}
		}
		return merged
	}
	return d.Protected == other.Protected && maps.Equal(merge(d.DACL), merge(other.DACL))
}
