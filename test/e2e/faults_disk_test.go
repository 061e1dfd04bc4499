//go:build linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// outerVariable names the mount namespace that a test has left.
const outerVariable = "BUNRAKU_E2E_OUTER_MOUNTS"

// ranInNamespace runs the test again in a mount namespace of its own, and reports whether it has.
// If not, the caller is to do the work, and noMounts says why it can mount nothing, if it cannot.
func ranInNamespace(t *testing.T) (ran bool, noMounts error) {
	own, err := os.Readlink("/proc/self/ns/mnt")
	if err != nil {
		return false, fmt.Errorf("cannot tell which mount namespace this is: %w", err)
	}
	if outer := os.Getenv(outerVariable); outer != "" && outer != own {
		return false, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "")
	}
	bunraku, err := binary()
	check(t, err)
	bus, err := natsServer()
	check(t, err)
	self, err := os.Executable()
	check(t, err)
	cmd := exec.Command(self, "-test.run=^"+t.Name()+"$", "-test.v", "-test.artifacts", "-test.outputdir="+t.ArtifactDir())
	if end, limited := t.Deadline(); limited {
		cmd.Args = append(cmd.Args, fmt.Sprint("-test.timeout=", time.Until(end)))
	}
	cmd.Env = append(os.Environ(), outerVariable+"="+own, builtVariable+"="+bunraku+string(os.PathListSeparator)+bus)
	cmd.Stdout = t.Output()
	cmd.Stderr = cmd.Stdout
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	if err := cmd.Start(); err != nil {
		return false, fmt.Errorf("cannot make a mount namespace: %w", err)
	}
	check(t, cmd.Wait())
	return true, nil
}

// mountDisk makes a folder a file system of its own.
func mountDisk(t *testing.T, dir string, mebibytes int) error {
	check(t, os.MkdirAll(dir, 0o755))
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%dm,mode=755", mebibytes)); err != nil {
		return fmt.Errorf("cannot mount a tmpfs: %w", err)
	}
	t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return nil
}

// fillDisk takes all the room on a folder's file system but for some bytes, and returns what gives it back.
func fillDisk(t *testing.T, dir string, spare int64) (free func()) {
	filler, err := os.Create(filepath.Join(dir, "filler"))
	check(t, err)
	var size int64
	for block := make([]byte, 1<<20); err == nil; {
		var n int
		n, err = filler.Write(block)
		size += int64(n)
	}
	if !errors.Is(err, unix.ENOSPC) {
		t.Fatal(err)
	}
	check(t, errors.Join(filler.Truncate(size-spare), filler.Close()))
	return func() { check(t, os.Remove(filler.Name())) }
}
