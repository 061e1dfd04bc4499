package filebucket

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// AccessOf returns the owner and mode that a backup records of a file.
func AccessOf(info safefs.Info) *resource.FileAccess {
	return (*resource.FileAccess)(&info.Access)
}

// InPlace reports whether an entry's path is as the entry describes it. It fails if the entry could not be restored there.
func InPlace(e backupindex.Entry) (bool, error) {
	place, err := safefs.Locate(e.File(), safefs.NoFollow)
	var info safefs.Info
	if err == nil {
		defer place.Close()
		info, err = place.Stat()
	}
	switch {
	case safefs.IsMissing(err):
		return false, nil
	case err != nil:
		return false, err
	case info.Kind == safefs.Directory && e.Directory:
		return true, nil
	case info.Kind != safefs.File && info.Kind != safefs.Link:
		return false, fmt.Errorf("it is now a %s, which a restore does not remove", info.Kind)
	case info.Kind == safefs.Link || e.Directory || info.Size != e.Size:
		return false, nil
	case e.Access != nil && safefs.Access(*e.Access) != info.Access:
		return false, nil
	}
	content, err := place.Open()
	if err != nil {
		return false, err
	}
	defer func() { _ = content.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, content)
	return hex.EncodeToString(sum.Sum(nil)) == e.SHA256, err
}

// Restore puts an entry's path back into its recorded state, with content from a bucket. It backs up the file that it
// replaces as part of the run.
func (r *Run) Restore(ctx context.Context, e backupindex.Entry, from Bucket) error {
	place, err := locateMakingParents(e.File())
	if err != nil {
		return err
	}
	defer place.Close()
	found, err := place.Stat()
	if err != nil && !safefs.IsMissing(err) {
		return err
	}
	access := safefs.KeepAccess()
	if e.Access != nil {
		access = safefs.Access(*e.Access)
	} else if found.Kind != safefs.File {
		// Who could read the file is not known, so it is made private.
		access.Mode = 0o600
	}
	if os.Geteuid() != 0 && access.UID != os.Geteuid() {
		access.UID = safefs.Keep
		access.GID = safefs.Keep
	}
	if e.Directory {
		if err := r.keepReplaced(ctx, place, found); err != nil {
			return err
		}
		if err := place.Remove(); err != nil && !safefs.IsMissing(err) {
			return err
		}
		return place.Mkdir(access)
	}
	content, err := from.Open(e.SHA256)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	write := func(w io.Writer) error {
		if _, err := io.Copy(w, content); err != nil {
			return err
		}
		return r.keepReplaced(ctx, place, found)
	}
	return place.Replace(safefs.Replacement{Access: access, Write: write})
}

// keepReplaced backs up the file that a restore is about to replace.
func (r *Run) keepReplaced(ctx context.Context, place *safefs.Entry, found safefs.Info) error {
	if found.Kind != safefs.File {
		r.Omit(ctx, OmissionOf(place, found))
		return nil
	}
	content, err := place.Open()
	if err == nil {
		defer func() { _ = content.Close() }()
		_, err = r.Keep(ctx, resource.Backup{Path: place.Path(), Size: found.Size, Content: content, Access: AccessOf(found)})
	}
	if err != nil {
		return fmt.Errorf("what it holds now cannot be backed up: %w", err)
	}
	return nil
}

// OmissionOf describes a path that is about to be replaced and has no content to back up, such as a directory or a link.
func OmissionOf(place *safefs.Entry, found safefs.Info) resource.Omission {
	o := resource.Omission{Path: place.Path()}
	switch found.Kind {
	case "":
		o.Absent = true
	case safefs.Directory:
		o.Directory = AccessOf(found)
	case safefs.Link:
		target, _ := place.Readlink()
		o.Reason = "it was a link to " + target
	default:
		o.Reason = "it was a " + string(found.Kind)
	}
	return o
}

// locateMakingParents makes any missing directory private, since who could enter it is not known.
func locateMakingParents(path string) (*safefs.Entry, error) {
	place, err := safefs.Locate(path, safefs.NoFollow)
	if !safefs.IsMissing(err) || filepath.Dir(path) == path {
		return place, err
	}
	parent, err := locateMakingParents(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	if err := parent.Mkdir(safefs.Access{UID: safefs.Keep, GID: safefs.Keep, Mode: 0o700}); err != nil {
		return nil, err
	}
	return safefs.Locate(path, safefs.NoFollow)
}
