//go:build unix

package system

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func isAllowed(_ vm.Call, path string, access uint32) bool {
	return unix.Faccessat(unix.AT_FDCWD, path, access, unix.AT_EACCESS) == nil
}

func detailsOf(_ vm.Call, info fs.FileInfo) details {
	raw := info.Sys().(*syscall.Stat_t)
	d := details{
		mode: int(raw.Mode), uid: int(raw.Uid), gid: int(raw.Gid),
		links: int(raw.Nlink), inode: int(raw.Ino), device: int(raw.Dev),
	}
	d.accessed, d.changed = timesOf(raw)
	return d
}

// systemNames returns the fields of uname, in their usual order.
func systemNames(c vm.Call) []string {
	var names unix.Utsname
	zeroOrRaise(c, unix.Uname(&names), "- uname")
	var fields []string
	for _, field := range [][]byte{names.Sysname[:], names.Nodename[:], names.Release[:], names.Version[:], names.Machine[:]} {
		fields = append(fields, unix.ByteSliceToString(field))
	}
	return fields
}
