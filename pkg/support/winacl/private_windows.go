package winacl

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Self returns the [Trust] of the account that this process runs as.
func Self() Trust {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return Trust(System)
	}
	return Trust(user.User.Sid.String())
}

// MakePrivate makes a folder that is private from its first moment. It fails if the folder exists.
func MakePrivate(dir string) error {
	const isDirectory = true
	private := Self().Private(Elevated(), isDirectory)
	native, err := windows.SecurityDescriptorFromString(private.SDDL())
	if err != nil {
		return err
	}
	name, err := windows.UTF16PtrFromString(dir)
	if err == nil {
		attributes := windows.SecurityAttributes{SecurityDescriptor: native}
		attributes.Length = uint32(unsafe.Sizeof(attributes))
		err = windows.CreateDirectory(name, &attributes)
	}
	if err != nil {
		return &fs.PathError{Op: "mkdir", Path: dir, Err: err}
	}
	return nil
}

// Claim makes a private folder, or checks that the existing folder has a trusted owner.
func Claim(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	if err := MakePrivate(dir); !errors.Is(err, fs.ErrExist) {
		return err
	}
	_, err := readTrusted(dir)
	return err
}

// Seal calls [Claim], and then makes the folder private if it is not. It fails if an untrusted account has put anything in it.
func Seal(dir string) error {
	if err := Claim(dir); err != nil {
		return err
	}
	found, err := readTrusted(dir)
	if err != nil || Self().Hides(found) {
		return err
	}
	checkContents := func() error {
		return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			// Whoever may add to an empty folder can make a junction of it, and its owner stays the same.
			if err == nil && entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 {
				return fmt.Errorf("%s is not trusted, since it is a link or a junction that any user may have made; "+
					"look at where it leads, then remove it", path)
			}
			if err == nil {
				_, err = readTrusted(path)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		})
	}
	if err := checkContents(); err != nil {
		return err
	}
	const isDirectory = true
	if err := Write(dir, Self().Private(Elevated(), isDirectory)); err != nil {
		return err
	}
	// If something was added meanwhile, the old access list is put back, so that the folder does not look sealed.
	if err := checkContents(); err != nil {
		return errors.Join(err, Write(dir, found))
	}
	return nil
}

func readTrusted(path string) (Descriptor, error) {
	d, err := Read(path)
	if err == nil && !Self().Has(d.Owner) {
		err = fmt.Errorf("%s is not trusted, since it belongs to %s and not to Administrators or SYSTEM; "+
			"look at what it holds, then remove it or take it over", path, d.Owner.Name())
	}
	return d, err
}

// PuppetFolder returns a folder below ProgramData\PuppetLabs, if it is there and only administrators can have filled it.
// Any user may make folders in ProgramData, so that cannot be assumed.
func PuppetFolder(relative string) (dir string, trusted bool) {
	var found Descriptor
	var err error
	dir = ProgramData()
	for name := range strings.SplitSeq("PuppetLabs/"+relative, "/") {
		dir = filepath.Join(dir, name)
		if found, err = readTrusted(dir); err != nil {
			return "", false
		}
	}
	return dir, Self().Guards(found)
}
