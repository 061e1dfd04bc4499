// Package bucketclient finds backups, in a node's bucket and on the server, and restores them.
package bucketclient

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/node/filebucket"
)

// shortestDigest is the fewest hexadecimal digits that are taken for the prefix of a digest, and not for a path.
const shortestDigest = 4

// Server holds the calls that reach the server's bucket, as a node or as an operator.
type Server struct {
	Caller rpc.Caller
	List   rpc.Method[backupindex.Query, []backupindex.Entry]
	Read   rpc.Method[api.BackupReadRequest, rpc.Chunk]
}

// Finder looks in a local bucket, on the server, or first in one and then on the other.
type Finder struct {
	// Local is the node's own bucket. It is empty for an operator.
	Local filebucket.Bucket
	// Connect is nil if there is no server. It may be called many times.
	Connect func() (Server, error)
	// Node, if set, is the only node whose backups are found.
	Node string
	// Warn receives the error from one bucket, when the other bucket could still be used.
	Warn func(error)

	// fetched holds the content that has been downloaded from the server.
	fetched filebucket.Bucket
}

// Close removes the content that was downloaded from the server.
func (f *Finder) Close() {
	if f.fetched != "" {
		_ = os.RemoveAll(string(f.fetched))
	}
}

func (f *Finder) local(q backupindex.Query) ([]backupindex.Entry, error) {
	if f.Local == "" {
		return nil, nil
	}
	entries, err := f.Local.Entries()
	return slices.DeleteFunc(entries, func(e backupindex.Entry) bool { return !q.Matches(e) }), err
}

func (f *Finder) remote(ctx context.Context, q backupindex.Query) ([]backupindex.Entry, error) {
	server, err := f.Connect()
	if err != nil {
		return nil, err
	}
	q.Node = f.Node
	q.Path, q.RawPath = backupindex.SplitPath(q.File())
	return server.List.Call(ctx, server.Caller, q)
}

// List returns the entries of both buckets that match, oldest first. Among them are gaps, which are notes that a backup was pruned.
func (f *Finder) List(ctx context.Context, q backupindex.Query) ([]backupindex.Entry, error) {
	entries, err := f.listWithForgotten(ctx, q)
	return slices.DeleteFunc(entries, isForgotten), err
}

func isForgotten(e backupindex.Entry) bool { return e.Omitted == backupindex.Forgotten }

// listWithForgotten is like [Finder.List], and also returns the notes that a bucket has dropped every entry of some paths.
func (f *Finder) listWithForgotten(ctx context.Context, q backupindex.Query) ([]backupindex.Entry, error) {
	q.WithGaps = true
	entries, err := f.local(q)
	if err != nil || f.Connect == nil {
		return entries, err
	}
	remote, err := f.remote(ctx, q)
	if err != nil && f.Local != "" {
		f.Warn(fmt.Errorf("the server's backups are left out: %w", err))
		return entries, nil
	}
	isLocal := map[string]bool{}
	for _, e := range entries {
		isLocal[e.ID()] = true
	}
	for _, e := range remote {
		if !isLocal[e.ID()] || e.IsGap() {
			entries = append(entries, e)
		}
	}
	entries = withoutFilledGaps(entries)
	backupindex.Sort(entries)
	return entries, err
}

// withoutFilledGaps drops the note that one bucket has pruned a backup, if the other bucket has that backup or the same note.
// Both buckets identify a backup by the time that its node gave it.
func withoutFilledGaps(entries []backupindex.Entry) []backupindex.Entry {
	moment := func(e backupindex.Entry) string { return e.RunID + e.Time.Format(time.RFC3339Nano) + e.File() }
	known := map[string]bool{}
	for _, e := range entries {
		known[moment(e)] = known[moment(e)] || !e.IsGap()
	}
	return slices.DeleteFunc(entries, func(e backupindex.Entry) bool {
		isFilled := e.Omitted == backupindex.Pruned && known[moment(e)]
		known[moment(e)] = true
		return isFilled
	})
}

// Version names one backup.
type Version struct {
	backupindex.Query
	// At, if set, asks for the content that the path had at that time. The first backup after that time holds it.
	At time.Time
}

// Add narrows a version down by a digest or a prefix of one, or else by a path.
func (v *Version) Add(name string) (err error) {
	digest := strings.ToLower(strings.TrimPrefix(name, "{sha256}"))
	isHex := strings.Trim(digest, "0123456789abcdef") == ""
	if isHex && len(digest) >= shortestDigest && len(digest) <= 2*sha256.Size {
		v.SHA256 = digest
		return nil
	}
	v.Path, err = filepath.Abs(name)
	return err
}

// Find returns the one backup that a version names: with no run or time, the latest that matches.
func (f *Finder) Find(ctx context.Context, v Version) (backupindex.Entry, error) {
	if !v.At.IsZero() && v.SHA256 == "" && v.RunID == "" {
		return f.findAt(ctx, v)
	}
	entries, err := f.Candidates(ctx, v)
	if err != nil {
		return backupindex.Entry{}, err
	}
	found := entries[len(entries)-1]
	if v.RunID != "" || !v.At.IsZero() {
		found = entries[0]
	}
	if v.RunID != "" && v.SHA256 == "" && found.Interim && !found.Created {
		// An interim backup holds content that the run itself wrote. The backup from before the run is gone.
		found = found.AsGap()
	}
	if found.SHA256 == "" {
		return found, fmt.Errorf("what %s held until %s is gone: %s", found.Path, found.Time.Format(time.RFC3339), found.Omitted)
	}
	return found, nil
}

// findAt returns the backup of the content that a path had at a time, and never a later backup in its place.
func (f *Finder) findAt(ctx context.Context, v Version) (backupindex.Entry, error) {
	v.Exact = true
	entries, err := f.listWithForgotten(ctx, v.Query)
	if err != nil {
		return backupindex.Entry{}, err
	}
	when := v.At.Format(time.RFC3339)
	mayBeForgotten := slices.ContainsFunc(entries, func(e backupindex.Entry) bool { return isForgotten(e) && !e.Time.Before(v.At) })
	entries = slices.DeleteFunc(entries, isForgotten)
	first := slices.IndexFunc(entries, func(e backupindex.Entry) bool { return !e.Time.Before(v.At) })
	var found backupindex.Entry
	switch {
	// A bucket forgets all of a path's entries or none. So if there is an earlier entry, this path was not forgotten.
	case mayBeForgotten && (first == 0 || len(entries) == 0):
		found.Omitted = backupindex.Forgotten
	case first < 0:
		return found, fmt.Errorf("%s has no backup from %s or later, which would hold what it was then", v.Path, when)
	default:
		found = entries[first].AsOf(v.At)
	}
	if found.Directory {
		return found, fmt.Errorf("%s was a directory at %s", v.Path, when)
	}
	if found.SHA256 == "" {
		return found, fmt.Errorf("what %s held at %s is gone: %s", v.Path, when, found.Omitted)
	}
	return found, nil
}

// Candidates returns the entries among which [Finder.Find] chooses, of which there is at least one.
func (f *Finder) Candidates(ctx context.Context, v Version) ([]backupindex.Entry, error) {
	latest := v.RunID == "" && v.At.IsZero()
	isExcluded := func(e backupindex.Entry) bool {
		isOtherPath := v.Path != "" && e.File() != v.Path
		lacksContent := latest && e.SHA256 == ""
		return isOtherPath || e.Directory || e.Time.Before(v.At) || lacksContent
	}
	entries, err := f.local(v.Query)
	// The node has the latest backup if it has any. An earlier one may be left only on the server.
	entries = slices.DeleteFunc(entries, isExcluded)
	if err == nil && (len(entries) == 0 || !latest) {
		entries, err = f.List(ctx, v.Query)
		entries = slices.DeleteFunc(entries, isExcluded)
	}
	name := strings.TrimSpace(v.Path + " " + v.SHA256)
	switch {
	case err != nil:
		return nil, err
	case len(entries) == 0 && !v.At.IsZero():
		return nil, fmt.Errorf("%s has no backup from %s or later, which would hold what it was then", name, v.At.Format(time.RFC3339))
	case len(entries) == 0:
		return nil, fmt.Errorf("there is no such backup of %s", name)
	case v.SHA256 != "":
		err = Unique(entries, "digest", func(e backupindex.Entry) string { return e.SHA256 })
	}
	if err == nil && v.RunID != "" {
		err = Unique(entries, "run", func(e backupindex.Entry) string { return e.RunID })
	}
	return entries, err
}

// Unique fails unless a field is the same in all entries. fieldName names the field in the error.
func Unique(entries []backupindex.Entry, fieldName string, field func(backupindex.Entry) string) error {
	for _, e := range entries {
		if field(e) != field(entries[0]) {
			return fmt.Errorf("more than one %s matches, such as %q and %q", fieldName, field(entries[0]), field(e))
		}
	}
	return nil
}

// Holder returns a bucket on this machine that has a verified copy of an entry's content. It fetches the content from the
// server if need be.
func (f *Finder) Holder(ctx context.Context, e backupindex.Entry) (filebucket.Bucket, error) {
	var localErr error
	if f.Local != "" {
		if localErr = f.Local.Verify(e.SHA256); localErr == nil || f.Connect == nil {
			return f.Local, localErr
		}
	}
	if f.fetched != "" && f.fetched.Verify(e.SHA256) == nil {
		return f.fetched, nil
	}
	if err := f.fetch(ctx, e); err != nil {
		return "", errors.Join(localErr, fmt.Errorf("from the server: %w", err))
	}
	if errors.Is(localErr, filebucket.ErrDamaged) {
		f.Warn(fmt.Errorf("%w; the server's copy is used", localErr))
	}
	return f.fetched, nil
}

func (f *Finder) fetch(ctx context.Context, e backupindex.Entry) error {
	server, err := f.Connect()
	if err != nil {
		return err
	}
	copies, err := f.remote(ctx, backupindex.Query{SHA256: e.SHA256, Path: e.File(), Exact: true})
	if err == nil && len(copies) == 0 {
		// Any backup of the same content will do: this one may never have left the node.
		copies, err = f.remote(ctx, backupindex.Query{SHA256: e.SHA256})
	}
	if err != nil {
		return err
	} else if len(copies) == 0 {
		return fmt.Errorf("it has no backup with the digest %s", e.SHA256)
	}
	if f.fetched == "" {
		dir, err := os.MkdirTemp("", "bunraku-bucket-")
		if err != nil {
			return err
		}
		f.fetched = filebucket.Bucket(dir)
	}
	readChunk := func(index int) ([]byte, error) {
		return server.Read.Call(ctx, server.Caller, api.BackupReadRequest{Backup: copies[len(copies)-1], Index: index})
	}
	content := blob.Join(blob.Ref{SHA256: e.SHA256, Size: e.Size}, readChunk)
	_, err = f.fetched.Add(ctx, e, content)
	return err
}
