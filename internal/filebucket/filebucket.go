// Package filebucket keeps the old content of files in a directory, once for
// each SHA-256. The layout is Puppet's, so its tools read it:
//
//	1/2/3/4/5/6/7/8/12345678.../contents   the content
//	1/2/3/4/5/6/7/8/12345678.../paths      where it was found, a path on each line
package filebucket

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/atomicfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Bucket is the path of a bucket. It is created when first needed, and only its owner can read it.
type Bucket string

// InVarDir returns the bucket in which a node keeps its own backups.
func InVarDir(varDir string) Bucket { return Bucket(filepath.Join(varDir, "clientbucket")) }

// ContentPath returns the file that holds the content with a digest.
func (b Bucket) ContentPath(digest string) (string, error) {
	if decoded, err := hex.DecodeString(digest); err != nil || len(decoded) != sha256.Size {
		return "", fmt.Errorf("%q is not a SHA-256 digest", digest)
	}
	return filepath.Join(string(b), filepath.Join(strings.Split(digest[:8], "")...), digest, "contents"), nil
}

// Store implements [resource.BackupSink].
func (b Bucket) Store(_ context.Context, backup resource.Backup) (string, error) {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return "", err
	}
	// Hashing the copy as it is made keeps the two in step, even if the file is being written to.
	incoming, err := os.CreateTemp(string(b), ".incoming.*")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(incoming.Name()) }()
	hash := sha256.New()
	if _, err = io.Copy(io.MultiWriter(incoming, hash), backup.Content); err == nil {
		err = incoming.Sync()
	}
	if err = errors.Join(err, incoming.Close()); err != nil {
		return "", err
	}
	digest := hex.EncodeToString(hash.Sum(nil))
	contents, err := b.ContentPath(digest)
	if err != nil {
		return "", err
	}
	dir := filepath.Dir(contents)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	if err := os.Rename(incoming.Name(), contents); err != nil {
		return "", err
	}
	return digest, notePath(dir, backup.Path)
}

func notePath(dir, path string) error {
	list := filepath.Join(dir, "paths")
	known, err := os.ReadFile(list)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if strings.Contains("\n"+string(known), "\n"+path+"\n") {
		return atomicfile.SyncDir(dir)
	}
	return atomicfile.Write(list, append(known, path+"\n"...), 0o600)
}
