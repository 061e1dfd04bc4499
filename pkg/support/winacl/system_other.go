//go:build !windows

package winacl

import (
	"errors"
	"os"
)

var errNotWindows = errors.New("only Windows has SIDs and access lists of this kind")

// Lookup fails anywhere but on Windows.
func Lookup(string) (SID, error) { return "", errNotWindows }

// Name returns the SID itself anywhere but on Windows.
func (s SID) Name() string { return string(s) }

// Read fails anywhere but on Windows.
func Read(string) (Descriptor, error) { return Descriptor{}, errNotWindows }

// Write fails anywhere but on Windows.
func Write(string, Descriptor) error { return errNotWindows }

// Elevated is false anywhere but on Windows.
func Elevated() bool { return false }

// ProgramData is empty anywhere but on Windows.
func ProgramData() string { return "" }

// MakePrivate makes a folder for this user alone. It fails if the folder exists.
func MakePrivate(dir string) error { return os.Mkdir(dir, 0o700) }

// Seal fails anywhere but on Windows.
func Seal(string) error { return errNotWindows }

// PuppetFolder finds none anywhere but on Windows.
func PuppetFolder(string) (dir string, trusted bool) { return "", false }
