package winaccount

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// These constants are from winbase.h, ntsecapi.h and winerror.h.
const (
	logonNetwork        = 3
	logonService        = 5
	policyCreateAccount = 0x10
	policyLookupNames   = 0x800
	profileExists       = 0x800700b7
)

func logOn(advapi *windows.LazyDLL, domain, name, password string, kind int) error {
	var token windows.Token
	succeeded, last, err := call(advapi, "LogonUserW", name, domain, password, kind, 0, unsafe.Pointer(&token))
	if err != nil {
		return err
	} else if succeeded == 0 {
		return last
	}
	_ = token.Close()
	return nil
}

// CheckServiceLogon says why a service could not log on as DOMAIN\NAME with a password.
func CheckServiceLogon(account, password string) error {
	domain, name, _ := strings.Cut(account, `\`)
	err := logOn(windows.NewLazySystemDLL("advapi32.dll"), domain, name, password, logonService)
	switch {
	case errors.Is(err, windows.ERROR_LOGON_TYPE_NOT_GRANTED):
		return fmt.Errorf("%s may not log on as a service; a user's roles can grant SeServiceLogonRight", account)
	case err != nil:
		return fmt.Errorf("%s cannot log on: %w", account, err)
	}
	return nil
}

// hasPassword checks a password by trying to log on, since a password cannot be read. Some errors,
// such as a disabled account, are given only if the password is right.
func (l localAccounts) hasPassword(name, password string) (bool, error) {
	err := logOn(l.advapi, ".", name, password, logonNetwork)
	code, _ := errors.AsType[windows.Errno](err)
	switch code {
	case windows.ERROR_ACCOUNT_RESTRICTION, windows.ERROR_INVALID_LOGON_HOURS, windows.ERROR_INVALID_WORKSTATION,
		windows.ERROR_ACCOUNT_DISABLED, windows.ERROR_ACCOUNT_EXPIRED, windows.ERROR_LOGON_TYPE_NOT_GRANTED:
		return true, nil
	case windows.ERROR_LOGON_FAILURE, windows.ERROR_PASSWORD_EXPIRED, windows.ERROR_PASSWORD_MUST_CHANGE, windows.ERROR_ACCOUNT_LOCKED_OUT:
		return false, nil
	}
	return err == nil, err
}

// lsa calls a function of the local security authority, whose result is an NTSTATUS.
func (l localAccounts) lsa(function string, args ...any) error {
	status, _, err := call(l.advapi, function, args...)
	if err == nil && status != 0 {
		return windows.NTStatus(status).Errno()
	}
	return err
}

// policy calls a function of the local security authority whose first arguments are a policy and an account.
func (l localAccounts) policy(access int, function string, account winacl.SID, args ...any) error {
	sid, err := windows.StringToSid(string(account))
	if err != nil {
		return err
	}
	var handle uintptr
	if err := l.lsa("LsaOpenPolicy", 0, unsafe.Pointer(&windows.OBJECT_ATTRIBUTES{}), access, unsafe.Pointer(&handle)); err != nil {
		return err
	}
	defer func() { _ = l.lsa("LsaClose", handle) }()
	return l.lsa(function, append([]any{handle, unsafe.Pointer(sid)}, args...)...)
}

func (l localAccounts) rights(sid winacl.SID) (names []string, _ error) {
	var buffer *windows.NTUnicodeString
	var count uint32
	err := l.policy(policyLookupNames, "LsaEnumerateAccountRights", sid, unsafe.Pointer(&buffer), unsafe.Pointer(&count))
	// This error means that the account has no rights.
	if errors.Is(err, windows.ERROR_FILE_NOT_FOUND) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = l.lsa("LsaFreeMemory", unsafe.Pointer(buffer)) }()
	for _, right := range unsafe.Slice(buffer, count) {
		// Length counts bytes, of which a UTF-16 unit has two.
		units := unsafe.Slice(right.Buffer, right.Length/2)
		names = append(names, windows.UTF16ToString(units))
	}
	return names, nil
}

func (l localAccounts) setRight(sid winacl.SID, right string, held bool) error {
	name, err := windows.NewNTUnicodeString(right)
	if err == nil && held {
		err = l.policy(policyLookupNames|policyCreateAccount, "LsaAddAccountRights", sid, unsafe.Pointer(name), 1)
	} else if err == nil {
		err = l.policy(policyLookupNames, "LsaRemoveAccountRights", sid, 0, unsafe.Pointer(name), 1)
	}
	if err != nil {
		return fmt.Errorf("the right %s: %w", right, err)
	}
	return nil
}

func (l localAccounts) setProfile(sid winacl.SID, name string, present bool) error {
	if present {
		var path [windows.MAX_PATH]uint16
		result, _, err := call(l.userenv, "CreateProfile", string(sid), name, unsafe.Pointer(&path), len(path))
		if err == nil && result != 0 && result != profileExists {
			return fmt.Errorf("the profile cannot be made: %w", windows.Errno(result))
		}
		return err
	}
	succeeded, last, err := call(l.userenv, "DeleteProfileW", string(sid), 0, 0)
	if err == nil && succeeded == 0 && !errors.Is(last, windows.ERROR_FILE_NOT_FOUND) {
		return fmt.Errorf("the profile cannot be removed: %w", last)
	}
	return err
}
