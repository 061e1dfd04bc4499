package safefs

import (
	"errors"
	"io"
)

var errWindows = errors.New("managing files is not implemented on Windows")

// Locate fails on Windows, and so none of the methods below is reached.
func Locate(string, bool) (*Entry, error) { return nil, errWindows }

// Peek fails on Windows.
func Peek(string) (Info, error) { return Info{}, errWindows }

func (*Entry) Close()                           {}
func (*Entry) Child(string) (*Entry, error)     { return nil, errWindows }
func (*Entry) Stat() (Info, error)              { return Info{}, errWindows }
func (*Entry) Open() (io.ReadSeekCloser, error) { return nil, errWindows }
func (*Entry) Readlink() (string, error)        { return "", errWindows }
func (*Entry) List() ([]string, error)          { return nil, errWindows }
func (*Entry) Remove() error                    { return errWindows }
func (*Entry) SetAccess(Access) error           { return errWindows }
func (*Entry) Mkdir(Access) error               { return errWindows }
func (*Entry) Symlink(string, Access) error     { return errWindows }
func (*Entry) Replace(Replacement) error        { return errWindows }
