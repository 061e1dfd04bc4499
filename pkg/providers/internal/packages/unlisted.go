package packages

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
)

// unlistedFormat is the version of the stored file's format.
const unlistedFormat = 1

// unlistedInstalls records the Windows installers that succeeded, but did not add the wanted name and version to
// Add/Remove Programs. Without the record, such an installer would be run again on every run.
type unlistedInstalls struct {
	// dir is empty if nothing is kept between runs.
	dir string
	// byName is nil until the file has been read.
	byName map[string]unlistedInstall
}

type unlistedInstall struct {
	// Attempt is a digest, since a source or an option may be secret.
	Attempt string `json:"attempt"`
	// Added has the names that the installer did add to the list.
	Added []string `json:"added,omitempty"`
}

type unlistedFile struct {
	Version  int                        `json:"version"`
	Packages map[string]unlistedInstall `json:"packages"`
}

// describeAttempt returns a digest of every input of an installation, a local installer's content included.
func describeAttempt(source, wanted string, options []string) (string, error) {
	digest := sha256.New()
	_, _ = fmt.Fprintf(digest, "%q %q %q", source, wanted, options)
	if !isWebAddress(source) {
		file, err := os.Open(source)
		if err == nil {
			_, err = io.Copy(digest, file)
			_ = file.Close()
		}
		if err != nil {
			return "", fmt.Errorf("the source cannot be read: %w", err)
		}
	}
	return hex.EncodeToString(digest.Sum(nil)), nil
}

func (f *unlistedInstalls) path() string { return filepath.Join(f.dir, "unlisted_packages.json") }

// find returns the zero value if there is no record.
func (f *unlistedInstalls) find(name string) (unlistedInstall, error) {
	if f.byName != nil || f.dir == "" {
		return f.byName[name], nil
	}
	var stored unlistedFile
	data, err := os.ReadFile(f.path())
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err := formatversion.Check(f.path(), stored.Version, unlistedFormat); err != nil {
		return unlistedInstall{}, err
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return unlistedInstall{}, fmt.Errorf("%s cannot be read, and may be removed: %w", f.path(), err)
	}
	f.byName = stored.Packages
	if f.byName == nil {
		f.byName = map[string]unlistedInstall{}
	}
	return f.byName[name], nil
}

func (f *unlistedInstalls) remember(name string, record unlistedInstall) error {
	if _, err := f.find(name); err != nil || f.dir == "" {
		return err
	}
	f.byName[name] = record
	return f.save()
}

func (f *unlistedInstalls) forget(name string) error {
	if record, err := f.find(name); err != nil || record.Attempt == "" {
		return err
	}
	delete(f.byName, name)
	return f.save()
}

func (f *unlistedInstalls) save() error {
	data, err := json.Marshal(unlistedFile{Version: unlistedFormat, Packages: f.byName})
	if err == nil {
		err = os.MkdirAll(f.dir, 0o700)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(f.path(), data, 0o600)
}
