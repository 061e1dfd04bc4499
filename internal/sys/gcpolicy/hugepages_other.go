//go:build !linux

package gcpolicy

// useHugePages does nothing, since only Linux gives huge pages to an ordinary process that asks.
func useHugePages(int) {}
