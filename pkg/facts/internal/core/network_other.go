//go:build !linux

package core

// readNetwork knows the interfaces only on Linux.
func readNetwork() network { return network{} }
