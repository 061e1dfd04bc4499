//go:build !linux && !darwin

package codewatch

import "io/fs"

// identify has only the time of modification to go by.
func identify(info fs.FileInfo) (device, inode uint64, changed int64) {
	return 0, 0, info.ModTime().UnixNano()
}
