//go:build !windows

package registry

func localStore() store { return nil }
