//go:build unix

package localcontent

import (
	"io/fs"
	"syscall"
)

// Owner returns the numbers of a file's user and group.
func Owner(info fs.FileInfo) (uid, gid int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
