//go:build unix

package core

import (
	"os"

	"golang.org/x/sys/unix"
)

func thisMachine() (*machine, error) {
	var names unix.Utsname
	if err := unix.Uname(&names); err != nil {
		return nil, os.NewSyscallError("uname", err)
	}
	return &machine{
		kernel: unix.ByteSliceToString(names.Sysname[:]), release: unix.ByteSliceToString(names.Release[:]),
		hardware: unix.ByteSliceToString(names.Machine[:]), hostname: unix.ByteSliceToString(names.Nodename[:]),
	}, nil
}
