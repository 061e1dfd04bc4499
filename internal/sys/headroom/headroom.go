// Package headroom has the garbage collector run less often in a process whose heap is small, and more often once it is large.
//
// A compile leaves megabytes of garbage beside little that lives, so by default a collection
// follows every few. A higher GOGC would cure that too, but would multiply the peak of a huge catalog or a large fleet.
package headroom

import (
	"os"
	"runtime"
	"runtime/debug"
	"strings"
)

const (
	percent = 60
	size    = (90 << 20) * 100 / percent
)

// Reserve lets the heap grow by 90 MiB and 60% between collections, until release is called.
// It does nothing if the environment tunes the collector.
func Reserve() (release func()) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	// The collector counts it as live, and since it is never touched the system gives it no memory.
	// Unlike make, Grow does not clear it, which would touch all of it if any part had been in use before.
	ballast := &strings.Builder{}
	ballast.Grow(size)
	before := debug.SetGCPercent(percent)
	return func() {
		debug.SetGCPercent(before)
		runtime.KeepAlive(ballast)
	}
}
