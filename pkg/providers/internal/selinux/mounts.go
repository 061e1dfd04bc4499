package selinux

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// mounts says for each mount point whether the files below it have labels of their own.
type mounts map[string]bool

func readMounts() (mounts, error) {
	text, err := os.ReadFile("/proc/self/mounts")
	return parseMounts(string(text)), err
}

func parseMounts(text string) mounts {
	// These are the file systems on which Puppet manages labels.
	labelled := []string{"btrfs", "ext2", "ext3", "ext4", "gfs", "gfs2", "jfs", "tmpfs", "xfs", "zfs"}
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	all := mounts{}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 4 {
			continue
		}
		point := unescape.Replace(fields[1])
		fileSystem := fields[2]
		options := fields[3]
		// The option "context" gives all files one label, which cannot be changed.
		all[point] = slices.Contains(labelled, fileSystem) && !strings.Contains(options, ",context=")
	}
	return all
}

// haveLabels reports whether the file system that holds a path has a label for each file.
func (m mounts) haveLabels(path string) bool {
	for {
		labelled, isMountPoint := m[path]
		above := filepath.Dir(path)
		if isMountPoint || above == path {
			return labelled
		}
		path = above
	}
}
