package winacl

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Lookup returns the SID of a user or group: NAME, DOMAIN\NAME, .\NAME, or a SID, which stands for itself.
func Lookup(name string) (SID, error) {
	if strings.HasPrefix(strings.ToUpper(name), "S-1-") {
		if sid, err := windows.StringToSid(name); err == nil {
			return SID(sid.String()), nil
		}
	}
	computer, _ := windows.ComputerName()
	full := name
	if local, ok := strings.CutPrefix(name, `.\`); ok {
		full = computer + `\` + local
	}
	sid, _, kind, err := windows.LookupSID("", full)
	// A user may have the computer's name, which is then found as a domain.
	if err == nil && kind == windows.SidTypeDomain {
		sid, _, _, err = windows.LookupSID("", computer+`\`+full)
	}
	if name == "" || errors.Is(err, windows.ERROR_NONE_MAPPED) {
		err = ErrNoAccount
	}
	if err != nil {
		return "", fmt.Errorf("looking up '%s': %w", name, err)
	}
	return SID(sid.String()), nil
}

// Name returns the account as DOMAIN\NAME, or the SID if it has no name.
func (s SID) Name() string {
	sid, err := windows.StringToSid(string(s))
	if err != nil {
		return string(s)
	}
	name, domain, _, err := sid.LookupAccount("")
	if err != nil {
		return string(s)
	}
	return strings.TrimPrefix(domain+`\`+name, `\`)
}

// Read returns the security of the file or folder at path, even if it is a link.
func Read(path string) (d Descriptor, err error) {
	err = withFile(path, "read the access list of", windows.READ_CONTROL, func(file windows.Handle) error {
		d, err = ReadHandle(file)
		return err
	})
	return d, err
}

// Write sets the access list of the file or folder at path, even if it is a link, and its owner and group unless they are empty. Windows
// itself works out the inherited entries, here and below, so those in d are left out.
func Write(path string, d Descriptor) error {
	access := uint32(windows.READ_CONTROL | windows.WRITE_DAC)
	if d.Owner != "" || d.Group != "" {
		access |= windows.WRITE_OWNER
	}
	return withFile(path, "set the access list of", access, func(file windows.Handle) error { return WriteHandle(file, d) })
}

// withFile opens the file or folder at path with some rights, even if it is a link, and calls use within [Privileged].
func withFile(path, operation string, access uint32, use func(windows.Handle) error) error {
	name, err := windows.UTF16PtrFromString(path)
	if err == nil {
		err = Privileged(func() error {
			const share = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
			const flags = windows.FILE_FLAG_BACKUP_SEMANTICS | windows.FILE_FLAG_OPEN_REPARSE_POINT
			file, err := windows.CreateFile(name, access, share, nil, windows.OPEN_EXISTING, flags, 0)
			if err != nil {
				return err
			}
			err = use(file)
			return errors.Join(err, windows.CloseHandle(file))
		})
	}
	if err != nil {
		return &fs.PathError{Op: operation, Path: path, Err: err}
	}
	return nil
}

// ReadHandle is [Read] for an open file.
func ReadHandle(file windows.Handle) (d Descriptor, err error) {
	const parts = windows.OWNER_SECURITY_INFORMATION | windows.GROUP_SECURITY_INFORMATION | windows.DACL_SECURITY_INFORMATION
	native, err := windows.GetSecurityInfo(file, windows.SE_FILE_OBJECT, parts)
	if err != nil {
		return d, err
	}
	if owner, _, _ := native.Owner(); owner != nil {
		d.Owner = SID(owner.String())
	}
	if group, _, _ := native.Group(); group != nil {
		d.Group = SID(group.String())
	}
	control, _, err := native.Control()
	d.Protected = control&windows.SE_DACL_PROTECTED != 0
	list, _, _ := native.DACL()
	// A file with no list at all allows everything to everyone.
	if list == nil {
		d.DACL = []ACE{{SID: Everyone, Mask: FullControl}}
		return d, err
	}
	for i := range uint32(list.AceCount) {
		var ace *windows.ACCESS_ALLOWED_ACE
		if err := windows.GetAce(list, i, &ace); err != nil {
			return d, err
		}
		if ace.Header.AceType > windows.ACCESS_DENIED_ACE_TYPE {
			if Flags(ace.Header.AceFlags)&Inherited != 0 {
				// An inherited entry is never written back, and so cannot be lost.
				continue
			}
			return d, fmt.Errorf("entry %d is of type %d, and only those that plainly allow or deny are implemented", i+1, ace.Header.AceType)
		}
		// The higher flags are about auditing, and are dropped.
		const inheritanceFlags = ObjectInherit | ContainerInherit | NoPropagate | InheritOnly | Inherited
		sid := (*windows.SID)(unsafe.Pointer(&ace.SidStart))
		d.DACL = append(d.DACL, ACE{
			SID:   SID(sid.String()),
			Mask:  Mask(ace.Mask),
			Flags: Flags(ace.Header.AceFlags) & inheritanceFlags,
			Deny:  ace.Header.AceType == windows.ACCESS_DENIED_ACE_TYPE,
		})
	}
	return d, err
}

// WriteHandle is [Write] for an open file. To give the file away, call it within [Privileged].
func WriteHandle(file windows.Handle, d Descriptor) error {
	own := d
	own.DACL = nil
	for _, ace := range d.DACL {
		if ace.Flags&Inherited == 0 {
			own.DACL = append(own.DACL, ace)
		}
	}
	native, err := windows.SecurityDescriptorFromString(own.SDDL())
	if err != nil {
		return err
	}
	list, _, err := native.DACL()
	if err != nil {
		return err
	}
	parts := windows.SECURITY_INFORMATION(windows.DACL_SECURITY_INFORMATION | windows.UNPROTECTED_DACL_SECURITY_INFORMATION)
	if d.Protected {
		parts = windows.DACL_SECURITY_INFORMATION | windows.PROTECTED_DACL_SECURITY_INFORMATION
	}
	owner, _, _ := native.Owner()
	if owner != nil {
		parts |= windows.OWNER_SECURITY_INFORMATION
	}
	group, _, _ := native.Group()
	if group != nil {
		parts |= windows.GROUP_SECURITY_INFORMATION
	}
	return windows.SetSecurityInfo(file, windows.SE_FILE_OBJECT, parts, owner, group, list, nil)
}

// Copy gives an open file exactly the access list and group of the file at path, and its owner too if owner is set. [WriteHandle]
// would add the entries that are inherited from the folder, which the original may not have if it was moved there.
func Copy(file windows.Handle, path string, owner bool) error {
	parts := windows.SECURITY_INFORMATION(windows.GROUP_SECURITY_INFORMATION | windows.DACL_SECURITY_INFORMATION)
	if owner {
		parts |= windows.OWNER_SECURITY_INFORMATION
	}
	return withFile(path, "copy the access list of", windows.READ_CONTROL, func(original windows.Handle) error {
		native, err := windows.GetSecurityInfo(original, windows.SE_FILE_OBJECT, parts)
		if err != nil {
			return err
		}
		control, _, err := native.Control()
		// Windows drops SE_DACL_AUTO_INHERITED unless SE_DACL_AUTO_INHERIT_REQ comes with it.
		if err == nil && control&windows.SE_DACL_AUTO_INHERITED != 0 {
			err = native.SetControl(windows.SE_DACL_AUTO_INHERIT_REQ, windows.SE_DACL_AUTO_INHERIT_REQ)
		}
		if err != nil {
			return err
		}
		return windows.SetKernelObjectSecurity(file, parts, native)
	})
}

// Privileged calls do with the rights to back up and restore, if the process has them. They let
// an administrator reach any file, and give it to anyone. Only this thread has them, and no child inherits them.
func Privileged(do func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const openAsSelf = true
	var token windows.Token
	if err := windows.OpenThreadToken(windows.CurrentThread(), windows.TOKEN_QUERY, openAsSelf, &token); err == nil {
		_ = token.Close()
		// The thread already has a token of its own, so this is a nested call and the privileges are on.
		return do()
	}
	if err := windows.ImpersonateSelf(windows.SecurityImpersonation); err != nil {
		return os.NewSyscallError("ImpersonateSelf", err)
	}
	defer func() { _ = windows.RevertToSelf() }()
	if err := windows.OpenThreadToken(windows.CurrentThread(), windows.TOKEN_ADJUST_PRIVILEGES, openAsSelf, &token); err != nil {
		return os.NewSyscallError("OpenThreadToken", err)
	}
	defer func() { _ = token.Close() }()
	for _, name := range []string{"SeBackupPrivilege", "SeRestorePrivilege"} {
		wanted := windows.Tokenprivileges{PrivilegeCount: 1}
		wanted.Privileges[0].Attributes = windows.SE_PRIVILEGE_ENABLED
		if windows.LookupPrivilegeValue(nil, windows.StringToUTF16Ptr(name), &wanted.Privileges[0].Luid) == nil {
			const disableAll = false
			// If the privilege cannot be had, do fails where it is needed.
			_ = windows.AdjustTokenPrivileges(token, disableAll, &wanted, 0, nil, nil)
		}
	}
	return do()
}

// Elevated reports whether the process acts as an administrator, as SYSTEM does.
func Elevated() bool {
	administrators, err := windows.CreateWellKnownSid(windows.WinBuiltinAdministratorsSid)
	if err != nil {
		return false
	}
	// The token 0 stands for the caller's token.
	member, _ := windows.Token(0).IsMember(administrators)
	return member
}

// ProgramData returns the folder in which programs keep data that belongs to no single user. It asks the system, since a service and an
// installer need not have the same environment.
func ProgramData() string {
	if dir, err := windows.KnownFolderPath(windows.FOLDERID_ProgramData, 0); err == nil {
		return dir
	}
	return cmp.Or(os.Getenv("ProgramData"), `C:\ProgramData`)
}
