// Package filebucket keeps the old content of files in a directory, once for
// each SHA-256, and puts it back. The layout is Puppet's, so its tools read it:
//
//	1/2/3/4/5/6/7/8/12345678.../contents   the content
//	1/2/3/4/5/6/7/8/12345678.../paths      where it was found, a path on each line
//	index                                  an entry for each backup, in JSON, on each line
//	lock                                   held while any of these changes
//
// No entry ever lacks its content. Storing a backup holds the lock from before the content gets its name
// until the entry is written. Pruning holds it from before it reads the index until it has removed the content.
// Storing makes the content durable before the entry, and pruning removes the entries first, so a crash
// leaves at worst content with no entry.
package filebucket

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/internal/sys/filelock"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

const (
	// incomingPattern names a copy that is still being written.
	incomingPattern = ".incoming.*"
	// lockPoll is the time between two tries to take the lock.
	lockPoll = 5 * time.Millisecond
)

// folderLevels is how many of a digest's first digits each name a folder, as in Puppet's layout.
const folderLevels = 8

// ErrDamaged says that content does not match its digest.
var ErrDamaged = errors.New("it is damaged: it does not match its digest")

// Bucket is the path of a bucket. It is created when first needed, and only its owner can read it.
type Bucket string

// InVarDir returns the bucket in which a node keeps its own backups.
func InVarDir(varDir string) Bucket { return Bucket(filepath.Join(varDir, "clientbucket")) }

func (b Bucket) path(name string) string { return filepath.Join(string(b), name) }

// ContentPath returns the file that holds the content with a digest.
func (b Bucket) ContentPath(digest string) (string, error) {
	if decoded, err := hex.DecodeString(digest); err != nil || len(decoded) != sha256.Size {
		return "", fmt.Errorf("%q is not a SHA-256 digest", digest)
	}
	folders := filepath.Join(strings.Split(digest[:folderLevels], "")...)
	return filepath.Join(string(b), folders, digest, "contents"), nil
}

// Store implements [resource.BackupSink], for a backup that is a run of its own.
func (b Bucket) Store(ctx context.Context, old resource.Backup) (string, error) {
	run := b.Begin("", "")
	// This skips reading the index, which is not worth it for one backup.
	run.latest = map[string]time.Time{}
	return run.Store(ctx, old)
}

// Open returns a reader of content, which ends with [ErrDamaged] if the content does not match the digest.
func (b Bucket) Open(digest string) (io.ReadCloser, error) {
	path, err := b.ContentPath(digest)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &verifier{file: file, hash: sha256.New(), digest: digest}, nil
}

// Verify reads content to its end, and fails with [ErrDamaged] if it does not match the digest.
func (b Bucket) Verify(digest string) error {
	content, err := b.Open(digest)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, content)
	return errors.Join(err, content.Close())
}

// verifier reads a file, and checks its digest when it reaches the end.
type verifier struct {
	file   *os.File
	hash   hash.Hash
	digest string
}

func (v *verifier) Read(p []byte) (int, error) {
	n, err := v.file.Read(p)
	v.hash.Write(p[:n])
	if errors.Is(err, io.EOF) && hex.EncodeToString(v.hash.Sum(nil)) != v.digest {
		err = fmt.Errorf("%s: %w", v.file.Name(), ErrDamaged)
	}
	return n, err
}

func (v *verifier) Close() error { return v.file.Close() }

// locked does some work while no other process changes the bucket.
func (b Bucket) locked(ctx context.Context, work func() error) error {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return err
	}
	for {
		unlock, err := filelock.Try(b.path("lock"))
		if err != nil {
			return err
		}
		if unlock != nil {
			defer unlock()
			return work()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPoll):
		}
	}
}

// Add keeps content with an entry, whose digest and size it fills in. It replaces
// any copy that is there already, and so mends a damaged one.
func (b Bucket) Add(ctx context.Context, entry backupindex.Entry, content io.Reader) (backupindex.Entry, error) {
	if err := os.MkdirAll(string(b), 0o700); err != nil {
		return entry, err
	}
	// Hashing the copy as it is made keeps the two in step, even if the file is being written to.
	incoming, err := os.CreateTemp(string(b), incomingPattern)
	if err != nil {
		return entry, err
	}
	defer func() { _ = os.Remove(incoming.Name()) }()
	sum := sha256.New()
	entry.Size, err = io.Copy(io.MultiWriter(incoming, sum), content)
	if err == nil {
		err = incoming.Sync()
	}
	if err = errors.Join(err, incoming.Close()); err != nil {
		return entry, err
	}
	entry.SHA256 = hex.EncodeToString(sum.Sum(nil))
	contents, err := b.ContentPath(entry.SHA256)
	if err != nil {
		return entry, err
	}
	return entry, b.locked(ctx, func() error {
		dir := filepath.Dir(contents)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
		if err := os.Rename(incoming.Name(), contents); err != nil {
			return err
		}
		if err := notePath(dir, entry.File()); err != nil {
			return err
		}
		if err := atomicfile.SyncDir(dir); err != nil {
			return err
		}
		return b.appendEntry(entry)
	})
}
