package safefs

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

const (
	// maxLinks limits how many links one path may lead through, so that a loop of links ends.
	maxLinks = 40
	// noDirectory is the directory handle of a volume's root, which has no parent.
	noDirectory = 0
)

// Locate opens the directory that holds an absolute path, which keeps it and its ancestors from being renamed. With follow, a link at the
// path itself is resolved too. The caller closes the entry. The entry's path has the long names, in the case that they have on the disk.
func Locate(path string, follow bool) (*Entry, error) {
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("%s is not an absolute path", path)
	}
	// Windows would be given U+FFFD for each stray byte, and so another file.
	if wide, err := windows.UTF16FromString(path); err == nil && syscall.UTF16ToString(wide) != path {
		return nil, fmt.Errorf("%q is not UTF-8, and so no path on Windows", path)
	}
	for range maxLinks {
		entry, next, err := descend(filepath.Clean(path), follow)
		if next == "" {
			return entry, err
		}
		path = next
	}
	return nil, fmt.Errorf("%s leads through more than %d links", path, maxLinks)
}

// descend opens each directory of a path in turn. If it meets a link, it returns as next the path with that link resolved.
func descend(path string, follow bool) (_ *Entry, next string, err error) {
	volume := filepath.VolumeName(path)
	names := strings.FieldsFunc(path[len(volume):], func(c rune) bool { return c == '\\' })
	entry := &Entry{dir: noDirectory, path: strings.ToUpper(volume) + `\`}
	for i, name := range names {
		above := entry
		entry, err = above.Child(name)
		above.Close()
		if err != nil {
			return nil, "", err
		}
		if i == len(names)-1 && !follow {
			break
		}
		target, err := entry.trustedTarget()
		if err != nil || target != "" {
			entry.Close()
			if err != nil {
				return nil, "", err
			}
			resolved := append([]string{target}, names[i+1:]...)
			return nil, filepath.Join(resolved...), nil
		}
	}
	return entry, "", nil
}

// trustedTarget returns where the entry leads, if it is a link or a junction, and refuses one that another user has planted.
func (e *Entry) trustedTarget() (string, error) {
	if e.attributes()&windows.FILE_ATTRIBUTE_REPARSE_POINT == 0 {
		return "", nil
	}
	if info, err := e.Stat(); err != nil || info.Kind != Link {
		return "", err
	}
	security, err := winacl.Read(e.path)
	if err != nil {
		return "", err
	}
	if !winacl.Self().Has(security.Owner) {
		return "", fmt.Errorf("the link %s is not followed: %s may have planted it", e.path, security.Owner.Name())
	}
	target, err := e.Readlink()
	switch {
	case err != nil || filepath.IsAbs(target):
		return target, err
	case strings.HasPrefix(target, `\`):
		return filepath.VolumeName(e.path) + target, nil
	}
	return filepath.Join(filepath.Dir(e.path), target), nil
}

// Child returns an entry in the directory. The caller closes it.
func (e *Entry) Child(name string) (*Entry, error) {
	if err := checkWindowsName(name); err != nil {
		return nil, err
	}
	// A handle keeps the directory from being renamed only if it has some right to the content, such as FILE_TRAVERSE.
	const (
		access = windows.FILE_TRAVERSE | windows.FILE_READ_ATTRIBUTES
		share  = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE
	)
	dir, err := e.open(access, share, windows.OPEN_EXISTING)
	if err != nil {
		return nil, err
	}
	if info, err := describe(dir); err != nil || info.Kind != Directory {
		notDirectory := &fs.PathError{Op: "open", Path: e.path, Err: windows.ERROR_PATH_NOT_FOUND}
		return nil, errors.Join(notDirectory, windows.CloseHandle(dir))
	}
	// A search gives the long name, in the case that it has on the disk.
	var found windows.Win32finddata
	path := filepath.Join(e.path, name)
	if search, err := windows.FindFirstFile(wide(path), &found); err == nil {
		name = windows.UTF16ToString(found.FileName[:])
		_ = windows.FindClose(search)
	}
	return &Entry{dir: int(dir), name: name, path: filepath.Join(e.path, name)}, nil
}

// Close releases the directory.
func (e *Entry) Close() {
	if e.dir != noDirectory {
		_ = windows.CloseHandle(windows.Handle(e.dir))
		e.dir = noDirectory
	}
}

// wide converts a path to UTF-16. For a path with a NUL it returns nil, which every system call refuses.
func wide(path string) *uint16 {
	text, _ := windows.UTF16PtrFromString(path)
	return text
}
