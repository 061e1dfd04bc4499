package winacl

// Trust decides which accounts a process trusts with its files. Its value is the process's own
// account. That account is trusted, and so are SYSTEM, Administrators and TrustedInstaller.
type Trust SID

// Has reports whether an account is trusted.
func (t Trust) Has(account SID) bool {
	return account == SID(t) || account == System || account == Administrators || account == trustedInstaller
}

// Guards reports whether only trusted accounts can change a file, or add to a folder.
func (t Trust) Guards(d Descriptor) bool {
	// These are Windows' GENERIC_ALL and GENERIC_WRITE, each of which includes rights to write.
	const (
		genericAll   = 0x10000000
		genericWrite = 0x40000000
	)
	return t.onlyTrustedHave(d, WriteData|AppendData|DeleteChild|Delete|WriteDACL|WriteOwner|genericAll|genericWrite)
}

// Hides reports whether only trusted accounts have any right to a file or folder.
func (t Trust) Hides(d Descriptor) bool {
	const allRights = ^Mask(0)
	return t.onlyTrustedHave(d, allRights)
}

// onlyTrustedHave reports whether no untrusted account is granted any of the rights.
// The owner must be trusted too, because an owner can always change the permissions.
func (t Trust) onlyTrustedHave(d Descriptor, rights Mask) bool {
	for _, ace := range d.DACL {
		grants := !ace.Deny && ace.Mask&rights != 0
		// CREATOR OWNER is not an account. It is a placeholder for whoever creates a file in the folder.
		if grants && !t.Has(ace.SID) && ace.SID != CreatorOwner {
			return false
		}
	}
	return t.Has(d.Owner)
}

// Private returns a security descriptor that gives access only to SYSTEM and Administrators, and
// inherits nothing. A process that is not elevated gets access too, or it would lock itself out.
func (t Trust) Private(elevated, directory bool) Descriptor {
	d := Descriptor{Owner: Administrators, Protected: true}
	accounts := []SID{System, Administrators}
	if !elevated {
		// Only an elevated process may make Administrators the owner, so no owner is set.
		d.Owner = ""
		accounts = append(accounts, SID(t))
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
