package pki

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// unservedFile marks a folder whose nodes all come from an adoption, and have never been on a bus.
// Without the mark, a folder that has nodes beside an empty store shows that the bus has been lost.
const unservedFile = "unserved"

// markIfUnserved marks the folder if it has no node yet. Call it before adopted nodes are added.
func (a *Authority) markIfUnserved() error {
	nodes, err := a.Holders(KindNode)
	if err != nil || len(nodes) > 0 {
		return err
	}
	return atomicfile.Write(filepath.Join(a.dir, unservedFile), nil, 0o600)
}

// IsUnserved reports whether all the folder's nodes come from an adoption, and have never been on a bus.
func (a *Authority) IsUnserved() bool {
	_, err := os.Stat(filepath.Join(a.dir, unservedFile))
	return err == nil
}

// MarkServed notes that a bus has records of the folder's nodes.
func (a *Authority) MarkServed() error {
	err := os.Remove(filepath.Join(a.dir, unservedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
