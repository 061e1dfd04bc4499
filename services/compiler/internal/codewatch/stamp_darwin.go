package codewatch

import (
	"io/fs"
	"syscall"
)

func identify(info fs.FileInfo) (device, inode uint64, changed int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return uint64(stat.Dev), stat.Ino, stat.Ctimespec.Nano()
}
