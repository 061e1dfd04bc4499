//go:build !linux

package selinux

func isEnabled() bool             { return false }
func canonical(label Label) Label { return label }
