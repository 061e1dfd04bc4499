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

const futileFormat = 1

// futileInstalls remembers the installers that succeeded without bringing the wanted name and version.
type futileInstalls struct {
	// dir is empty if nothing is kept between runs.
	dir string
	// byName is nil until the file has been read.
	byName map[string]futileInstall
}

type futileInstall struct {
	// Attempt is a digest, since a source or an option may be secret.
	Attempt string `json:"attempt"`
	// Added has the names that the installer did bring.
	Added []string `json:"added,omitempty"`
}

type futileFile struct {
	Version  int                      `json:"version"`
	Packages map[string]futileInstall `json:"packages"`
}

// describeAttempt returns a digest of all that decides what an installation does, a local installer's content included.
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

func (f *futileInstalls) path() string { return filepath.Join(f.dir, "unlisted_packages.json") }

// find returns the zero value if there is no record.
func (f *futileInstalls) find(name string) (futileInstall, error) {
	if f.byName != nil || f.dir == "" {
		return f.byName[name], nil
	}
	var stored futileFile
	data, err := os.ReadFile(f.path())
	if err == nil {
		err = json.Unmarshal(data, &stored)
	}
	if err := formatversion.Check(f.path(), stored.Version, futileFormat); err != nil {
		return futileInstall{}, err
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return futileInstall{}, fmt.Errorf("%s cannot be read, and may be removed: %w", f.path(), err)
	}
	if f.byName = stored.Packages; f.byName == nil {
		f.byName = map[string]futileInstall{}
	}
	return f.byName[name], nil
}

func (f *futileInstalls) remember(name string, record futileInstall) error {
	if _, err := f.find(name); err != nil || f.dir == "" {
		return err
	}
	f.byName[name] = record
	return f.save()
}

func (f *futileInstalls) forget(name string) error {
	if record, err := f.find(name); err != nil || record.Attempt == "" {
		return err
	}
	delete(f.byName, name)
	return f.save()
}

func (f *futileInstalls) save() error {
	data, err := json.Marshal(futileFile{Version: futileFormat, Packages: f.byName})
	if err == nil {
		err = os.MkdirAll(f.dir, 0o700)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(f.path(), data, 0o600)
}
