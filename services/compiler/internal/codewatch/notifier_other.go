//go:build !linux

package codewatch

import "errors"

type notifier struct{ unclosed map[string]bool }

func newNotifier() (*notifier, error) { return nil, errors.New("only Linux reports changes to files") }

func (*notifier) add(string) error { return errors.ErrUnsupported }
func (*notifier) drain() bool      { return true }
func (*notifier) close()           {}

func isOpenForWriting(string) (isOpen, isKnown bool) { return false, false }
