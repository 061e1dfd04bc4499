package file

import (
	"context"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

// machineFiles is the [resource.ContentSource] for absolute paths on this machine. It uses safefs, because
// otherwise a user could plant a link and have root copy a file which that user may not read.
type machineFiles struct{}

func (machineFiles) Stat(_ context.Context, path string, follow bool) (resource.ContentInfo, error) {
	entry, err := safefs.Locate(path, follow)
	var found safefs.Info
	if err == nil {
		defer entry.Close()
		found, err = entry.Stat()
	}
	if safefs.IsMissing(err) {
		err = fs.ErrNotExist
	}
	if err != nil {
		return resource.ContentInfo{}, err
	}
	info := resource.ContentInfo{Mode: fileMode(found.Mode), Modified: found.Modified, UID: found.UID, GID: found.GID}
	switch found.Kind {
	case safefs.File:
	case safefs.Directory:
		info.Mode |= fs.ModeDir
	case safefs.Link:
		info.Mode |= fs.ModeSymlink
		info.Target, err = entry.Readlink()
	default:
		info.Mode |= fs.ModeIrregular
	}
	return info, err
}

func (machineFiles) List(_ context.Context, path string) ([]string, error) {
	// A missing source is an error. If it counted as empty, purge would remove the whole copy.
	entry, err := safefs.Locate(path, safefs.Follow)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return entry.List()
}

func (machineFiles) Open(_ context.Context, path string) (io.ReadCloser, error) {
	if path == os.DevNull {
		return io.NopCloser(strings.NewReader("")), nil
	}
	entry, err := safefs.Locate(path, safefs.Follow)
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return entry.Open()
}
