//go:build unix

package core

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"github.com/bunraku-project/bunraku/internal/sys/remotefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Gather returns the structured facts.
func Gather(ctx context.Context, request Request) (*value.Hash, error) {
	m, err := thisMachine()
	if err != nil {
		return nil, err
	}
	m.varDir = request.VarDir
	m.skipsMountpoints = request.NoMountpoints
	m.network = readNetwork()
	return m.gather(ctx, resolversFor(request.Name)), nil
}

func thisMachine() (*machine, error) {
	var names unix.Utsname
	if err := unix.Uname(&names); err != nil {
		return nil, os.NewSyscallError("uname", err)
	}
	return &machine{
		kernel:   unix.ByteSliceToString(names.Sysname[:]),
		release:  unix.ByteSliceToString(names.Release[:]),
		hardware: unix.ByteSliceToString(names.Machine[:]),
		hostname: unix.ByteSliceToString(names.Nodename[:]),
	}, nil
}

// spaceOf returns the size and use of the file system at a path, or zeros if statfs fails.
func spaceOf(path string) remotefs.Space {
	var s unix.Statfs_t
	if unix.Statfs(path, &s) != nil {
		return remotefs.Space{}
	}
	block := uint64(s.Bsize)
	return remotefs.Space{
		Size:      int64(s.Blocks * block),
		Used:      int64((s.Blocks - s.Bfree) * block),
		Available: int64(s.Bavail * block),
	}
}
