//go:build !windows

package winservice

func localManager() manager { return nil }
