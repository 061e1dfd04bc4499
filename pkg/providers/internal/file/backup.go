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

// A backup that the manifest did not ask for stops at these limits, for each resource.
const (
	maxAutomaticBackupBytes = 16 << 20
	maxAutomaticBackupFiles = 1000
)

// backupPolicy says where old content goes: beside the file if suffix is set, or else to sink, if there is one.
type backupPolicy struct {
	suffix, dir string
	sink        resource.BackupSink
	// requested is set if the manifest asked for the backup, and remote if it named a bucket on a server.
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
	// An invalid filebucket is reported when that resource is declared.
	place, _ := filebucket.PlaceOf(declared)
	policy.remote = place.Remote
	policy.dir = place.Dir
	if place.Dir != "" && policy.sink == nil {
		policy.sink = bucket.Bucket(place.Dir)
	}
	return policy
}

// backUp backs up the file or directory at entry, which is about to be replaced or removed. A failure is an error only if the manifest
// asked for the backup.
func (f *instance) backUp(ctx context.Context, entry *safefs.Entry, found safefs.Info) (err error) {
	switch {
	case found.Kind == absent:
		f.Omit(ctx, resource.Omission{Path: entry.Path(), Absent: true})
	case f.backup.suffix != "":
		err = f.backUpBeside(ctx, entry)
		if err == nil {
			f.Omit(ctx, resource.Omission{Path: entry.Path(), Reason: "its backup is " + entry.Path() + f.backup.suffix})
		}
	case f.backup.sink != nil:
		budget := backupBudget{bytes: maxAutomaticBackupBytes, files: maxAutomaticBackupFiles}
		if f.backup.requested {
			budget = backupBudget{bytes: math.MaxInt64, files: math.MaxInt}
		}
		err = f.store(ctx, entry, &budget)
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
		// The directory itself has already been recorded, so this record stands for its contents.
		f.Omit(ctx, resource.Omission{Path: entry.Path() + "/...", Reason: "not all below it was backed up: " + err.Error()})
	} else {
		f.Omit(ctx, resource.Omission{Path: entry.Path(), Reason: "it was not backed up: " + err.Error()})
	}
	f.Log.Log(resource.Warning, "it was not backed up: "+err.Error())
	return nil
}

// backupBudget is how much more may be backed up for one resource.
type backupBudget struct {
	bytes int64
	files int
}

// store puts a file, or every file below a directory, in the bucket.
func (f *instance) store(ctx context.Context, entry *safefs.Entry, budget *backupBudget) error {
	info, err := entry.Stat()
	switch {
	case err != nil:
		return err
	case info.Kind == safefs.Directory:
		f.Omit(ctx, bucket.OmissionOf(entry, info))
		return entry.Each(func(child *safefs.Entry, _ string) error { return f.store(ctx, child, budget) })
	case info.Kind != safefs.File:
		f.Omit(ctx, bucket.OmissionOf(entry, info))
		return ctx.Err()
	}
	budget.bytes -= info.Size
	budget.files--
	if budget.bytes < 0 || budget.files < 0 {
		return fmt.Errorf("over %d MiB or %d files are kept only if backup names a filebucket",
			maxAutomaticBackupBytes>>20, maxAutomaticBackupFiles)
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
	shareable := f.backup.remote || f.backup.dir == "" && !secret && safefs.IsPublic(entry.Path(), info)
	digest, err := f.backup.sink.Store(ctx, resource.Backup{
		Path:      entry.Path(),
		Size:      info.Size,
		Content:   content,
		Access:    bucket.AccessOf(info),
		Dir:       f.backup.dir,
		Requested: f.backup.requested,
		Secret:    secret,
		Shareable: shareable,
	})
	if err == nil && !secret {
		f.Log.Log(resource.Info, "backed up "+entry.Path()+" as {sha256}"+digest)
	}
	return err
}

// holdsSecret reports whether the old content of a file must be treated as secret. It leaves content positioned at its start.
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
	if _, err := io.CopyBuffer(&text, io.LimitReader(content, maxAutomaticBackupBytes), f.buffer); err != nil {
		return false, err
	}
	_, err := content.Seek(0, io.SeekStart)
	return f.Secrets.QuotedIn(text.String()), err
}

// backUpBeside copies entry to its own path with the backup suffix added.
func (f *instance) backUpBeside(ctx context.Context, entry *safefs.Entry) error {
	beside, err := safefs.Locate(entry.Path()+f.backup.suffix, safefs.NoFollow)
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
		// The older backup is removed first, or the new one would take over its ACL.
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
		info.UID = safefs.Keep
		info.GID = safefs.Keep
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
			childCopy, err := to.Child(name)
			if err != nil {
				return err
			}
			defer childCopy.Close()
			return f.duplicate(ctx, child, childCopy)
		})
	}
	// A FIFO or a socket holds nothing to copy.
	return nil
}
