//go:build !linux

package cli

// releaseCode leaves it to the system to reclaim the pages of code that an idle agent does not need.
func releaseCode() {}
