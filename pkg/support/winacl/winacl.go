// Package winacl holds the security of a Windows file as plain values: its
// owner, its group and its access list, and how Puppet's modes map to them.
//
// The values and the mapping work on any system. Reading and writing them, and
// looking up accounts, fail by name anywhere but on Windows.
package winacl

import (
	"errors"
	"fmt"
	"strings"
)

// SID identifies an account, as in S-1-5-18.
type SID string

// The accounts that every Windows has.
const (
	Nobody           SID = "S-1-0-0"
	Everyone         SID = "S-1-1-0"
	CreatorOwner     SID = "S-1-3-0"
	CreatorGroup     SID = "S-1-3-1"
	System           SID = "S-1-5-18"
	Administrators   SID = "S-1-5-32-544"
	Users            SID = "S-1-5-32-545"
	trustedInstaller SID = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"
)

// Mask is a set of rights.
type Mask uint32

// The rights to a file, and the usual sets of them.
const (
	ReadData        Mask = 0x1
	WriteData       Mask = 0x2
	AppendData      Mask = 0x4
	ExecuteFile     Mask = 0x20
	DeleteChild     Mask = 0x40
	ReadAttributes  Mask = 0x80
	WriteAttributes Mask = 0x100
	Delete          Mask = 0x10000
	ReadControl     Mask = 0x20000
	WriteDACL       Mask = 0x40000
	WriteOwner      Mask = 0x80000
	Synchronize     Mask = 0x100000

	FileRead    Mask = 0x120089
	FileWrite   Mask = 0x120116
	FileExecute Mask = 0x1200a0
	FullControl Mask = 0x1f01ff
)

// Flags say how an entry is inherited.
type Flags uint8

// The flags of an entry.
const (
	ObjectInherit Flags = 1 << iota
	ContainerInherit
	NoPropagate
	InheritOnly
	Inherited
)

// ACE is an entry of an access list.
type ACE struct {
	SID   SID
	Mask  Mask
	Flags Flags
	Deny  bool
}

// Descriptor is the security of a file.
type Descriptor struct {
	Owner, Group SID
	// DACL is in the order in which Windows consults it.
	DACL []ACE
	// Protected keeps the parent's entries from being inherited.
	Protected bool
}

// SDDL returns the descriptor in Windows's own notation, without an owner or group that is empty.
func (d Descriptor) SDDL() string {
	var text strings.Builder
	if d.Owner != "" {
		text.WriteString("O:" + string(d.Owner))
	}
	if d.Group != "" {
		text.WriteString("G:" + string(d.Group))
	}
	text.WriteString("D:")
	if d.Protected {
		text.WriteString("P")
	}
	for _, ace := range d.DACL {
		kind := "A"
		var flags strings.Builder
		if ace.Deny {
			kind = "D"
		}
		for bit, name := range []string{"OI", "CI", "NP", "IO", "ID"} {
			if ace.Flags&(1<<bit) != 0 {
				flags.WriteString(name)
			}
		}
		fmt.Fprintf(&text, "(%s;%s;%#x;;;%s)", kind, flags.String(), uint32(ace.Mask), ace.SID)
	}
	return text.String()
}

// ErrNoAccount says that no account has the given name.
var ErrNoAccount = errors.New("there is no such account")
