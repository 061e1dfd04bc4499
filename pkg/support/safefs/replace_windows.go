package safefs

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// temporary returns a fresh name beside e. It shares the directory of e, and so is not closed.
func (e *Entry) temporary() *Entry {
	const longestStem = 100
	stem := strings.ToValidUTF8(e.name[:min(len(e.name), longestStem)], "")
	name := "." + stem + "." + rand.Text()[:12] + "~"
	return &Entry{dir: e.dir, name: name, path: filepath.Join(filepath.Dir(e.path), name)}
}

func move(from, to *Entry) error {
	return windows.MoveFileEx(wide(from.path), wide(to.path), windows.MOVEFILE_REPLACE_EXISTING|windows.MOVEFILE_WRITE_THROUGH)
}

// commit renames a finished temporary file to e. If err is set or the rename fails, it removes the temporary file.
func (e *Entry) commit(temporary *Entry, err error) error {
	if err == nil {
		takeName := func() error { return e.takeFrom(temporary) }
		err = e.whileWritable(func() error { return e.call("replace", takeName) })
	}
	if err != nil {
		_ = temporary.Remove()
	}
	return err
}

// takeFrom renames temporary to e. A running program or a link to a directory
// cannot be replaced, so such a file is first moved aside.
func (e *Entry) takeFrom(temporary *Entry) error {
	err := move(temporary, e)
	if !errors.Is(err, windows.ERROR_ACCESS_DENIED) && !errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return err
	}
	if info, statErr := e.Stat(); statErr != nil || info.Kind == Directory {
		return err
	}
	aside := e.temporary()
	if err := move(e, aside); err != nil {
		return err
	}
	if err := move(temporary, e); err != nil {
		return errors.Join(err, move(aside, e))
	}
	if err := aside.Remove(); err != nil {
		// With no new name, this has Windows delete the file at the next boot.
		_ = windows.MoveFileEx(wide(aside.path), nil, windows.MOVEFILE_DELAY_UNTIL_REBOOT)
	}
	return nil
}

// Symlink puts a link in place of anything but a directory.
func (e *Entry) Symlink(target string, _ Access) error {
	temporary := e.temporary()
	if err := os.Symlink(target, temporary.path); err != nil {
		return err
	}
	return e.commit(temporary, nil)
}

// Replace puts a regular file in place of anything but a directory. It takes one step, unless the old file is in use.
func (e *Entry) Replace(r Replacement) error {
	temporary := e.temporary()
	// It is shared with nobody, so nobody can open it before it has its access list.
	var handle windows.Handle
	err := winacl.Privileged(func() (err error) {
		const access = windows.GENERIC_READ | windows.GENERIC_WRITE | windows.WRITE_DAC | windows.WRITE_OWNER
		handle, err = temporary.open(access, 0, windows.CREATE_NEW)
		return err
	})
	if err != nil {
		return &os.PathError{Op: "create", Path: e.path, Err: errors.Unwrap(err)}
	}
	file := os.NewFile(uintptr(handle), e.path)
	err = e.call("set the access list of", func() error { return e.setMetadata(handle, r) })
	if err == nil {
		err = r.Write(file)
	}
	if err == nil && !r.Modified.IsZero() {
		modified := windows.NsecToFiletime(r.Modified.UnixNano())
		err = windows.SetFileTime(handle, nil, nil, &modified)
	}
	if err == nil {
		err = file.Sync()
	}
	err = errors.Join(err, file.Close())
	if err == nil && r.Approve != nil {
		err = r.Approve(temporary.path)
	}
	kept := e.attributes() & (windows.FILE_ATTRIBUTE_READONLY | windows.FILE_ATTRIBUTE_HIDDEN | windows.FILE_ATTRIBUTE_SYSTEM)
	err = e.commit(temporary, err)
	if err != nil || kept == 0 {
		return err
	}
	return e.setAttributes(e.attributes() | kept)
}

// setMetadata gives the new file the wanted owner and access list. Anything that is not given comes from the file that it replaces or, if
// there is none, is inherited from the folder.
func (e *Entry) setMetadata(file windows.Handle, r Replacement) error {
	inherited, err := winacl.ReadHandle(file)
	if err != nil {
		return err
	}
	const isDirectory = false
	security := inherited
	keepsOldList := false
	switch old, err := e.Stat(); {
	case err != nil && !IsMissing(err):
		return err
	case old.Kind == File:
		if security, err = winacl.Read(e.path); err != nil {
			return err
		}
		keepsOldList = r.Security == nil
		// Only an administrator can keep another's ownership. Anyone else takes the file over, as an editor would.
		if !winacl.Elevated() {
			security.Owner = inherited.Owner
		}
	case isPrivate(r.Access):
		security = winacl.Self().Private(winacl.Elevated(), isDirectory)
	}
	if r.Security != nil {
		security = r.Security.Apply(security, isDirectory)
	}
	if security.Owner == inherited.Owner && security.Group == inherited.Group && security.SameAccess(inherited) {
		return nil
	}
	if keepsOldList {
		return winacl.Copy(file, e.path, winacl.Elevated())
	}
	return winacl.Privileged(func() error { return winacl.WriteHandle(file, security) })
}
