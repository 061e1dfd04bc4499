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

// Content computes a digest of the contents of some trees, so that two copies of them agree wherever and whenever they were made. It reads
// again only the files that have changed. The zero value is ready to use.
type Content struct {
	known map[string]fileDigest
}

type fileDigest struct {
	stamp Stamp
	sum   string
}

// Take returns a snapshot, as the function [Take] does. It also returns the digest of the names, links, contents and executable bits below
// the roots. Files for which skip returns true are left out of the digest.
func (c *Content) Take(roots []string, skip func(path string) bool) (*Snapshot, string, error) {
	total := sha256.New()
	known := map[string]fileDigest{}
	s, err := take(roots, func(root int, path string, info fs.FileInfo) {
		name, isBelow := strings.CutPrefix(path, roots[root])
		// A root itself counts only if it is a file. It may be a link, whose target differs at each deploy of the same code.
		isRootFolderOrLink := name == "" && !info.Mode().IsRegular()
		if !isBelow || isRootFolderOrLink || skip(path) {
			return
		}
		var content string
		if info.Mode().IsRegular() {
			known[path] = c.sum(path, StampOf(info))
			content = known[path].sum
		} else if info.Mode()&fs.ModeSymlink != 0 {
			content, _ = os.Readlink(path)
		}
		const ownerMayExecute = 0o100
		mode := info.Mode() & (fs.ModeType | ownerMayExecute)
		fmt.Fprintf(total, "%d %q %d %q\n", root, filepath.ToSlash(name), mode, content)
	})
	c.known = known
	return s, hex.EncodeToString(total.Sum(nil)), err
}

// sum returns a file's digest, from the last Take if its stamp is the same. A file that cannot be read has an empty digest.
func (c *Content) sum(path string, stamp Stamp) fileDigest {
	if known := c.known[path]; known.stamp == stamp {
		return known
	}
	if stamp.Unsettled(0) > 0 {
		// The file changed so recently that another write might leave the same stamp. With no stamp, it is read again next time.
		stamp = Stamp{}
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
