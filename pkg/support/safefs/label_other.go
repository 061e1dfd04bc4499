//go:build !linux

package safefs

import "errors"

// Label returns "", since only Linux has SELinux.
func (*Entry) Label() (string, error) { return "", nil }

// SetLabel fails, since only Linux has SELinux.
func (*Entry) SetLabel(string) error { return errors.ErrUnsupported }
