package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	bucket "github.com/bunraku-project/bunraku/internal/node/filebucket"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/filebucket"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// A backup that nobody asked for stops at these limits, for each resource.
const (
	mostUnaskedBytes = 16 << 20
	mostUnaskedFiles = 1000
)

// backupPolicy says where old content goes: beside the file if suffix is set, or else to sink, if there is one.
type backupPolicy struct {
	suffix, dir       string
	sink              resource.BackupSink
	requested, remote bool
}

func (p *provider) readBackup(a *attributes.Reader) backupPolicy {
	given := a.Texts("backup")
	if len(given) == 0 {
		return backupPolicy{sink: p.Backups}
	}
	name := given[0]
	switch {
	case name == "false":
		return backupPolicy{}
	case name == "true":
		return backupPolicy{suffix: ".puppet-bak", requested: true}
	case strings.HasPrefix(name, "."):
		return backupPolicy{suffix: name, requested: true}
	}
	policy := backupPolicy{sink: p.Backups, requested: true}
	declared, found := p.Catalog.Find(catalog.Ref{Type: "Filebucket", Title: name})
	if !found {
		if name != "puppet" {
			a.Fail("backup names the filebucket '%s', which is not declared", name)
		}
		return policy
	}
	place, _ := filebucket.PlaceOf(declared) // A bad one is refused in its own right.
	policy.remote, policy.dir = place.Remote, place.Dir
	if place.Dir != "" && policy.sink == nil {
		policy.sink = bucket.Bucket(place.Dir)
	}
	return policy
}

// backUp keeps what was found at entry, which is about to go.
func (f *instance) backUp(ctx context.Context, entry *safefs.Entry, found safefs.Info) (err error) {
	switch {
	case found.Kind == absent:
		f.Omit(ctx, resource.Omission{Path: entry.Path(), Absent: true})
	case f.backup.suffix != "":
		if err = f.backUpBeside(ctx, entry); err == nil {
			f.Omit(ctx, resource.Omission{Path: entry.Path(), Reason: "its backup is " + entry.Path() + f.backup.suffix})
		}
	case f.backup.sink != nil:
		room := allowance{mostUnaskedBytes, mostUnaskedFiles}
		if f.backup.requested {
			room = allowance{math.MaxInt64, math.MaxInt}
		}
		err = f.store(ctx, entry, &room)
	case f.backup.requested:
		err = errors.New("this run has no bucket")
	default:
		f.Omit(ctx, resource.Omission{Path: entry.Path(), Reason: "it has backup => false"})
	}
	switch {
	case err == nil:
		return nil
	case f.backup.requested || ctx.Err() != nil:
		return fmt.Errorf("it cannot be backed up, and so is left as it is: %w", err)
	}
	if found.Kind == safefs.Directory {
		// The directory has its own entry by now.
		f.Omit(ctx, resource.Omission{Path: entry.Path() + "/...", Reason: "not all below it was backed up: " + err.Error()})
	} else {
		f.Omit(ctx, resource.Omission{Path: entry.Path(), Reason: "it was not backed up: " + err.Error()})
	}
	f.Log.Log(resource.Warning, "it was not backed up: "+err.Error())
	return nil
}

type allowance struct {
	bytes int64
	files int
}

// store puts a file, or every file below a directory, in the bucket.
func (f *instance) store(ctx context.Context, entry *safefs.Entry, room *allowance) error {
	info, err := entry.Stat()
	switch {
	case err != nil:
		return err
	case info.Kind == safefs.Directory:
		f.Omit(ctx, bucket.OmissionOf(entry, info))
		return entry.Each(func(child *safefs.Entry, _ string) error { return f.store(ctx, child, room) })
	case info.Kind != safefs.File:
		f.Omit(ctx, bucket.OmissionOf(entry, info))
		return ctx.Err()
	}
	if room.bytes, room.files = room.bytes-info.Size, room.files-1; room.bytes < 0 || room.files < 0 {
		return fmt.Errorf("over %d MiB or %d files are kept only if backup names a filebucket", mostUnaskedBytes>>20, mostUnaskedFiles)
	}
	content, err := entry.Open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	secret, err := f.holdsSecret(entry.Path(), content)
	if err != nil {
		return err
	}
	digest, err := f.backup.sink.Store(ctx, resource.Backup{
		Path: entry.Path(), Size: info.Size, Content: content, Access: bucket.AccessOf(info),
		Dir: f.backup.dir, Requested: f.backup.requested, Secret: secret,
		Shareable: f.backup.remote || f.backup.dir == "" && !secret && safefs.IsPublic(entry.Path(), info),
	})
	if err == nil && !secret {
		f.Log.Log(resource.Info, "backed up "+entry.Path()+" as {sha256}"+digest)
	}
	return err
}

// holdsSecret judges the old content of a file, and leaves it to be read from the start.
func (f *instance) holdsSecret(path string, content io.ReadSeeker) (bool, error) {
	if f.isSecret() || !f.showDiff {
		return true, nil
	}
	if f.Secrets == nil {
		return false, nil
	}
	if f.Secrets.InFile(path) {
		return true, nil
	}
	// A command may have written a secret there.
	var text strings.Builder
	if _, err := io.CopyBuffer(&text, io.LimitReader(content, mostUnaskedBytes), f.buffer); err != nil {
		return false, err
	}
	_, err := content.Seek(0, io.SeekStart)
	return f.Secrets.QuotedIn(text.String()), err
}

func (f *instance) backUpBeside(ctx context.Context, entry *safefs.Entry) error {
	beside, err := safefs.Locate(entry.Path()+f.backup.suffix, false)
	if err != nil {
		return err
	}
	defer beside.Close()
	old, err := statOrAbsent(beside)
	switch {
	case err != nil:
		return err
	case old.Kind == safefs.Directory:
		return fmt.Errorf("the older backup %s is a directory", beside.Path())
	case old.Kind != absent:
		// It must not pass its ACL on to the new one.
		if err := beside.Remove(); err != nil {
			return err
		}
	}
	return f.duplicate(ctx, entry, beside)
}

// duplicate copies a file, a link or a tree, with owners, modes and the times of files.
func (f *instance) duplicate(ctx context.Context, from, to *safefs.Entry) error {
	info, err := from.Stat()
	if err != nil {
		return err
	}
	if !f.isRoot {
		info.UID, info.GID = safefs.Keep, safefs.Keep
	}
	switch info.Kind {
	case safefs.File:
		if f.Secrets != nil && (f.isSecret() || !f.showDiff || f.Secrets.InFile(from.Path())) {
			f.Secrets.NoteInFile(to.Path())
		}
		write := func(w io.Writer) error { return f.copy(ctx, w, entryOpener(from), math.MaxInt64) }
		return to.Replace(safefs.Replacement{Access: info.Access, Modified: info.Modified, Write: write})
	case safefs.Link:
		target, err := from.Readlink()
		if err != nil {
			return err
		}
		return to.Symlink(target, info.Access)
	case safefs.Directory:
		if err := to.Mkdir(info.Access); err != nil {
			return err
		}
		return from.Each(func(child *safefs.Entry, name string) error {
			twin, err := to.Child(name)
			if err != nil {
				return err
			}
			defer twin.Close()
			return f.duplicate(ctx, child, twin)
		})
	}
	return nil // A FIFO or a socket holds nothing.
}
