package acl

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	modify   = winacl.FileRead | winacl.FileWrite | winacl.FileExecute | winacl.Delete
	children = winacl.ObjectInherit | winacl.ContainerInherit
)

// namedBits is a word of the manifest and the bits that it stands for.
type namedBits[T any] struct {
	name string
	bits T
}

// These are the values of rights, child_types and affects. The rights are listed
// widest first. In the other two lists the first is the default.
var (
	rights = []namedBits[winacl.Mask]{
		{"full", winacl.FullControl},
		{"modify", modify},
		{"write", winacl.FileWrite},
		{"read", winacl.FileRead},
		{"execute", winacl.FileExecute},
	}
	childTypes = []namedBits[winacl.Flags]{
		{"all", children},
		{"objects", winacl.ObjectInherit},
		{"containers", winacl.ContainerInherit},
		{"none", 0},
	}
	affectsValues = []namedBits[winacl.Flags]{
		{"all", 0},
		{"children_only", winacl.InheritOnly},
		{"self_and_direct_children_only", winacl.NoPropagate},
		{"direct_children_only", winacl.NoPropagate | winacl.InheritOnly},
	}
)

func bitsOf[T any](words []namedBits[T], name string) (bits T) {
	if i := slices.IndexFunc(words, func(w namedBits[T]) bool { return w.name == name }); i >= 0 {
		return words[i].bits
	}
	return bits
}

func nameOf(words []namedBits[winacl.Flags], bits winacl.Flags) value.String {
	i := slices.IndexFunc(words, func(w namedBits[winacl.Flags]) bool { return w.bits == bits })
	return value.String(words[i].name)
}

// permission is an entry whose account has not been looked up.
type permission struct {
	identity string
	entry    winacl.ACE
}

func parsePermission(given value.Value) (p permission, _ error) {
	hash, ok := given.(*value.Hash)
	if !ok {
		return p, errors.New("it must be a hash")
	}
	known := []string{"identity", "rights", "perm_type", "type", "child_types", "affects", "mask", "id", "is_inherited"}
	for key := range hash.All() {
		if !slices.Contains(known, key.String()) {
			return p, fmt.Errorf("there is no key '%s'%s", key, diag.Suggest(key.String(), known))
		}
	}
	a := attributes.Read(hash)
	p.identity = a.Text("identity", "")
	if p.identity == "" {
		a.Fail("identity must name a user, a group or a SID")
	}
	if a.Bool("is_inherited", false) {
		a.Fail("an inherited entry can be managed only where it comes from")
	}
	kind := "perm_type"
	if !a.Has(kind) {
		// Older releases of the module call this key "type".
		kind = "type"
	}
	p.entry.Deny = a.Choice(kind, "allow", "deny") == "deny"
	p.entry.Mask = readMask(a)
	p.entry.Flags = bitsOf(childTypes, a.Choice("child_types", "all", "objects", "containers", "none"))
	affects := a.Choice("affects", "all", "self_only", "children_only", "self_and_direct_children_only", "direct_children_only")
	if p.entry.Flags == 0 || affects == "self_only" {
		p.entry.Flags = 0
	} else {
		p.entry.Flags |= bitsOf(affectsValues, affects)
	}
	return p, a.Err()
}

// readMask returns the access mask that an entry's rights name, or that its mask gives as a number.
func readMask(a *attributes.Reader) (mask winacl.Mask) {
	names := a.Texts("rights")
	if slices.Equal(names, []string{"mask_specific"}) {
		number, err := strconv.ParseUint(a.Text("mask", ""), 10, 32)
		if err != nil || number == 0 {
			a.Refuse("mask", "a decimal number of 32 bits, other than 0")
		}
		return specific(winacl.Mask(number))
	}
	for _, name := range names {
		bits := bitsOf(rights, strings.ToLower(name))
		mask |= bits
		if bits == 0 {
			mask = 0
			break
		}
	}
	if mask == 0 {
		a.Refuse("rights", "some of full, modify, write, read and execute, or mask_specific alone")
	} else if a.Has("mask") && a.Text("mask", "") != strconv.FormatUint(uint64(mask), 10) {
		a.Fail("mask needs rights => ['mask_specific']")
	}
	return mask
}

// specific replaces the generic rights, which are the top four bits, by the file rights that they stand for.
func specific(mask winacl.Mask) winacl.Mask {
	for i, meaning := range []winacl.Mask{winacl.FullControl, winacl.FileExecute, winacl.FileWrite, winacl.FileRead} {
		if generic := winacl.Mask(1) << (28 + i); mask&generic != 0 {
			mask = mask&^generic | meaning
		}
	}
	return mask
}

// describe returns an entry as a manifest would write it.
func describe(entry winacl.ACE, identity string) *value.Hash {
	var names []string
	var covered winacl.Mask
	mask := specific(entry.Mask)
	for _, right := range rights {
		if mask&right.bits == right.bits && covered&right.bits != right.bits {
			names = append(names, right.name)
			covered |= right.bits
		}
	}
	hash := value.NewHash(2).Put("identity", value.String(identity)).Put("rights", value.Strings(names...))
	if covered != mask {
		number := strconv.FormatUint(uint64(mask), 10)
		hash.Put("rights", value.Strings("mask_specific"))
		hash.Put("mask", value.String(number))
	}
	if entry.Deny {
		hash.Put("perm_type", value.String("deny"))
	}
	inherits := entry.Flags & children
	reach := entry.Flags & (winacl.NoPropagate | winacl.InheritOnly)
	if inherits == 0 {
		return hash.Put("affects", value.String("self_only"))
	}
	if inherits != children {
		hash.Put("child_types", nameOf(childTypes, inherits))
	}
	if reach != 0 {
		hash.Put("affects", nameOf(affectsValues, reach))
	}
	return hash
}
