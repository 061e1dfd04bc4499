package winaccount

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// These constants are from lmerr.h and lmaccess.h.
const (
	groupNotFound = windows.Errno(2220)
	userNotFound  = windows.Errno(2221)
	weakPassword  = windows.Errno(2245)

	allEntries           = 0xffffffff
	normalAccounts       = 2
	privilegeUser        = 1
	flagScript           = 0x1
	flagNormalAccount    = 0x200
	flagPasswordNeverOld = 0x10000
)

// userInfo is USER_INFO_1.
type userInfo struct {
	name, password         *uint16
	passwordAge, privilege uint32
	home, comment          *uint16
	flags                  uint32
	script                 *uint16
}

// localAccounts calls the network management API on this machine.
type localAccounts struct{ netapi, advapi, userenv *windows.LazyDLL }

func localDatabase() database {
	return localAccounts{
		netapi:  windows.NewLazySystemDLL("netapi32.dll"),
		advapi:  windows.NewLazySystemDLL("advapi32.dll"),
		userenv: windows.NewLazySystemDLL("userenv.dll"),
	}
}

// call calls a function of a DLL, with arguments that are ints, uintptrs, strings or unsafe pointers. It returns the
// function's result and the thread's last error. err is set only if the function could not be called.
func call(dll *windows.LazyDLL, function string, args ...any) (result uint32, last, err error) {
	proc := dll.NewProc(function)
	if err := proc.Find(); err != nil {
		return 0, nil, err
	}
	var pins runtime.Pinner
	defer pins.Unpin()
	words := make([]uintptr, len(args))
	for i, arg := range args {
		var pointer unsafe.Pointer
		switch arg := arg.(type) {
		case int:
			words[i] = uintptr(arg)
			continue
		case uintptr:
			words[i] = arg
			continue
		case string:
			wide, err := windows.UTF16PtrFromString(arg)
			if err != nil {
				return 0, nil, errHasNUL
			}
			pointer = unsafe.Pointer(wide)
		case unsafe.Pointer:
			pointer = arg
		default:
			return 0, nil, fmt.Errorf("%s cannot take a %T", function, arg)
		}
		pins.Pin(pointer)
		words[i] = uintptr(pointer)
	}
	word, _, last := proc.Call(words...)
	return uint32(word), last, nil
}

var errHasNUL = errors.New("a name or text cannot hold a NUL")

// net calls a function whose first argument is the server, and whose result is a status.
func (l localAccounts) net(function string, args ...any) error {
	status, _, err := call(l.netapi, function, append([]any{0}, args...)...)
	switch code := windows.Errno(status); {
	case err != nil || code == 0:
		return err
	case code == weakPassword:
		return errors.New("the password policy refuses the password")
	default:
		return fmt.Errorf("%s: %w", function, code)
	}
}

// These are the values of the argument resumes of [entries].
const (
	withResumeHandle    = true
	withoutResumeHandle = false
)

// entries calls a function that lists structures which are each one pointer. The arguments are those before its buffer.
// resumes is set if the function takes a resume handle last, which is then given as NULL.
func entries[T any](l localAccounts, read func(*T) string, function string, resumes bool, args ...any) (texts []string, _ error) {
	var buffer **T
	var count, total uint32
	args = append(args, unsafe.Pointer(&buffer), uintptr(allEntries), unsafe.Pointer(&count), unsafe.Pointer(&total))
	if resumes {
		args = append(args, 0)
	}
	err := l.net(function, args...)
	if buffer == nil {
		return nil, err
	}
	defer func() { _ = windows.NetApiBufferFree((*byte)(unsafe.Pointer(buffer))) }()
	for _, entry := range unsafe.Slice(buffer, count) {
		texts = append(texts, read(entry))
	}
	return texts, err
}

func (localAccounts) computer() string {
	name, _ := windows.ComputerName()
	return name
}

func (localAccounts) lookUp(name string) (winacl.SID, error) { return winacl.Lookup(name) }

func (localAccounts) nameOf(sid winacl.SID) string { return sid.Name() }

func (l localAccounts) users() ([]string, error) {
	return entries(l, windows.UTF16PtrToString, "NetUserEnum", withResumeHandle, 0, normalAccounts)
}

// readUser reads a user at information level 1, which is USER_INFO_1.
func (l localAccounts) readUser(name string) (found *userDetails, flags uint32, _ error) {
	var info *userInfo
	if err := l.net("NetUserGetInfo", name, 1, unsafe.Pointer(&info)); err != nil {
		return nil, 0, err
	}
	defer func() { _ = windows.NetApiBufferFree((*byte)(unsafe.Pointer(info))) }()
	return &userDetails{comment: windows.UTF16PtrToString(info.comment), home: windows.UTF16PtrToString(info.home)}, info.flags, nil
}

func (l localAccounts) user(name string) (*userDetails, error) {
	found, _, err := l.readUser(name)
	if errors.Is(err, userNotFound) {
		err = nil
	}
	return found, err
}

// addUser makes a password that never expires, as Puppet does.
func (l localAccounts) addUser(name, password string) error {
	if strings.Contains(name+password, "\x00") {
		return errHasNUL
	}
	info := userInfo{
		name:      windows.StringToUTF16Ptr(name),
		password:  windows.StringToUTF16Ptr(password),
		privilege: privilegeUser,
		flags:     flagScript | flagNormalAccount | flagPasswordNeverOld,
	}
	return l.net("NetUserAdd", 1, unsafe.Pointer(&info), 0)
}

func (l localAccounts) deleteUser(name string) error { return l.net("NetUserDel", name) }

func (l localAccounts) setUser(name, property, text string) error {
	wide, err := windows.UTF16PtrFromString(text)
	if err != nil {
		return errHasNUL
	}
	// Each field has an information level of its own, as in USER_INFO_1003.
	levels := map[string]int{"password": 1003, "home": 1006, "comment": 1007}
	if err := l.net("NetUserSetInfo", name, levels[property], unsafe.Pointer(&wide), 0); err != nil || property != "password" {
		return err
	}
	_, flags, err := l.readUser(name)
	if err != nil {
		return err
	}
	flags |= flagPasswordNeverOld
	// Level 1008 sets the account's flags.
	return l.net("NetUserSetInfo", name, 1008, unsafe.Pointer(&flags), 0)
}

func (l localAccounts) groupsOf(name string) ([]string, error) {
	return entries(l, windows.UTF16PtrToString, "NetUserGetLocalGroups", withoutResumeHandle, name, 0, 0)
}

func (l localAccounts) groups() ([]string, error) {
	return entries(l, windows.UTF16PtrToString, "NetLocalGroupEnum", withResumeHandle, 0)
}

func (l localAccounts) members(group string) (members []winacl.SID, exists bool, _ error) {
	sids, err := entries(l, (*windows.SID).String, "NetLocalGroupGetMembers", withResumeHandle, group, 0)
	if errors.Is(err, groupNotFound) || errors.Is(err, windows.ERROR_NO_SUCH_ALIAS) {
		return nil, false, nil
	}
	for _, sid := range sids {
		members = append(members, winacl.SID(sid))
	}
	return members, err == nil, err
}

func (l localAccounts) addGroup(name string) error {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return errHasNUL
	}
	return l.net("NetLocalGroupAdd", 0, unsafe.Pointer(&wide), 0)
}

func (l localAccounts) deleteGroup(name string) error { return l.net("NetLocalGroupDel", name) }

func (l localAccounts) setMember(group string, member winacl.SID, in bool) error {
	function := "NetLocalGroupDelMembers"
	alreadyDone := windows.ERROR_MEMBER_NOT_IN_ALIAS
	if in {
		function = "NetLocalGroupAddMembers"
		alreadyDone = windows.ERROR_MEMBER_IN_ALIAS
	}
	sid, err := windows.StringToSid(string(member))
	if err == nil {
		err = l.net(function, group, 0, unsafe.Pointer(&sid), 1)
	}
	if err != nil && !errors.Is(err, alreadyDone) {
		return fmt.Errorf("%s, in the group %s: %w", member.Name(), group, err)
	}
	return nil
}
