//go:build !unix

package compiler

import "io/fs"

// owner gives root, since files here have no numeric owner to pass on.
func owner(fs.FileInfo) (uid, gid int) { return 0, 0 }
