//go:build !linux && !windows

package core

// readNetwork knows the interfaces only on Linux and Windows.
func readNetwork() network { return network{} }
