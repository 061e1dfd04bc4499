package winacl

// Trust is the account of a process, which trusts itself and those who run the machine.
type Trust SID

// Has reports whether an account is trusted.
func (t Trust) Has(account SID) bool {
	return account == SID(t) || account == System || account == Administrators || account == trustedInstaller
}

// Guards reports whether only trusted accounts can change a file, or add to a folder.
func (t Trust) Guards(d Descriptor) bool {
	const genericAll, genericWrite = 0x10000000, 0x40000000
	return t.alone(d, WriteData|AppendData|DeleteChild|Delete|WriteDACL|WriteOwner|genericAll|genericWrite)
}

// Hides reports whether only trusted accounts have any right to a file or folder.
func (t Trust) Hides(d Descriptor) bool { return t.alone(d, ^Mask(0)) }

func (t Trust) alone(d Descriptor, rights Mask) bool {
	for _, ace := range d.DACL {
		if !ace.Deny && ace.Mask&rights != 0 && !t.Has(ace.SID) && ace.SID != CreatorOwner {
			return false
		}
	}
	return t.Has(d.Owner)
}

// Private returns the descriptor of what is for SYSTEM and Administrators alone, and for the process if it is not elevated.
func (t Trust) Private(elevated, directory bool) Descriptor {
	d, accounts := Descriptor{Owner: Administrators, Protected: true}, []SID{System, Administrators}
	if !elevated {
		d.Owner, accounts = "", append(accounts, SID(t))
	}
	var flags Flags
	if directory {
		flags = ObjectInherit | ContainerInherit
	}
	for _, account := range accounts {
		d.DACL = append(d.DACL, ACE{SID: account, Mask: FullControl, Flags: flags})
	}
	return d
}
