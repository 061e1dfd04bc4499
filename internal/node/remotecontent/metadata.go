package remotecontent

import (
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// timeLayout is that of the checksums mtime and ctime.
const timeLayout = "2006-01-02 15:04:05 -0700"

// metadata is a file server's description of one file.
type metadata struct {
	// RelativePath leads from the top of a listing, which is ".".
	RelativePath string `json:"relative_path"`
	Type         string `json:"type"`
	Destination  string `json:"destination"`
	Owner        int    `json:"owner"`
	Group        int    `json:"group"`
	Mode         uint32 `json:"mode"`
	Checksum     struct {
		Type string `json:"type"`
		// Value starts with the type in braces.
		Value string `json:"value"`
	} `json:"checksum"`
}

func compareRelativePaths(a, b metadata) int { return strings.Compare(a.RelativePath, b.RelativePath) }

func (m metadata) info() (resource.ContentInfo, error) {
	info := resource.ContentInfo{Mode: fs.FileMode(m.Mode) & fs.ModePerm, UID: m.Owner, GID: m.Group}
	// Go keeps these three flags elsewhere than in the bits 01000, 02000 and 04000.
	for i, flag := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if m.Mode&(0o1000<<i) != 0 {
			info.Mode |= flag
		}
	}
	switch m.Type {
	case "directory":
		info.Mode |= fs.ModeDir
	case "link":
		info.Mode |= fs.ModeSymlink
		info.Target = m.Destination
	case "file":
		sum := strings.TrimPrefix(m.Checksum.Value, "{"+m.Checksum.Type+"}")
		if m.Checksum.Type == "mtime" || m.Checksum.Type == "ctime" {
			// With no time, the file is compared by its content.
			info.Modified, _ = time.Parse(timeLayout, strings.Replace(sum, " UTC", " +0000", 1))
		} else {
			info.Checksum = m.Checksum.Type
			info.Digest = sum
		}
	default:
		return info, fmt.Errorf("the file server gives it the type %q, which is not file, directory or link", m.Type)
	}
	return info, nil
}
