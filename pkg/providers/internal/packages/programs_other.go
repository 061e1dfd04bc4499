//go:build !windows

package packages

func localInstallerSystem() installerSystem { return nil }
