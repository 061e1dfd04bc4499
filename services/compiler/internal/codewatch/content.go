package codewatch

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Content computes a digest of what some trees hold, so that two copies of them agree wherever and whenever they were
// made. It reads again only the files that have changed. The zero value is ready to use.
type Content struct {
	known map[string]fileDigest
}

type fileDigest struct {
	stamp Stamp
	sum   string
}

// Take is as [Take], and also returns the digest of the names, links, text and executable bits
// below the roots, less the files for which skip holds.
func (c *Content) Take(roots []string, skip func(path string) bool) (*Snapshot, string, error) {
	total := sha256.New()
	known := map[string]fileDigest{}
	s, err := take(roots, func(root int, path string, info fs.FileInfo) {
		name, isBelow := strings.CutPrefix(path, roots[root])
		// A root that is a link leads to another release each time.
		if !isBelow || name == "" && !info.Mode().IsRegular() || skip(path) {
			return
		}
		var what string
		if info.Mode().IsRegular() {
			known[path] = c.sum(path, StampOf(info))
			what = known[path].sum
		} else if info.Mode()&fs.ModeSymlink != 0 {
			what, _ = os.Readlink(path)
		}
		fmt.Fprintf(total, "%d %q %d %q\n", root, filepath.ToSlash(name), info.Mode()&(fs.ModeType|0o100), what)
	})
	c.known = known
	return s, hex.EncodeToString(total.Sum(nil)), err
}

func (c *Content) sum(path string, stamp Stamp) fileDigest {
	if known := c.known[path]; known.stamp == stamp {
		return known
	}
	if stamp.Unsettled(0) > 0 {
		stamp = Stamp{} // so recent that another write might not change the stamp, so it is not trusted
	}
	file, err := os.Open(path)
	if err != nil {
		return fileDigest{}
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return fileDigest{}
	}
	return fileDigest{stamp: stamp, sum: string(sum.Sum(nil))}
}
