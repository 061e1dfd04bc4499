package selinux

import (
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// kernelDir is where the kernel's interface to SELinux is mounted.
const kernelDir = "/sys/fs/selinux"

// isEnabled agrees with libselinux. A container is told that SELinux is off by a
// mount that is read-only, or by having no configuration file.
func isEnabled() bool {
	var mount unix.Statfs_t
	if unix.Statfs(kernelDir+"/enforce", &mount) != nil || mount.Flags&unix.ST_RDONLY != 0 {
		return false
	}
	_, err := os.Stat(configFile)
	return err == nil
}

// canonical returns a label as the kernel would show it, with the main name for a type's alias and the
// shortest form of a range. A label that the kernel refuses comes back unchanged, and fails when it is set.
func canonical(label Label) Label {
	fd, err := unix.Open(kernelDir+"/context", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return label
	}
	defer func() { _ = unix.Close(fd) }()
	if _, err := unix.Write(fd, []byte(label.String()+"\x00")); err != nil {
		return label
	}
	// The answer is never longer than a page.
	answer := make([]byte, os.Getpagesize())
	length, err := unix.Read(fd, answer)
	if err != nil || length == 0 {
		return label
	}
	text := strings.TrimSuffix(string(answer[:length]), "\x00")
	return ParseLabel(text)
}
