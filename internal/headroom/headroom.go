// Package headroom has the garbage collector run less often in a process whose heap is small.
//
// A compile leaves megabytes of garbage beside little that lives, so by default a collection
// follows every few. A higher GOGC would cure that too, but would multiply the peak of a huge catalog.
package headroom

import (
	"os"
	"runtime"
	"strings"
)

const size = 80 << 20

// Reserve lets the heap grow by another 80 MiB between collections, until release is called.
// It does nothing if the environment tunes the collector.
func Reserve() (release func()) {
	if os.Getenv("GOGC")+os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	// The collector counts it as live, and since it is never touched the system gives it no memory.
	// Unlike make, Grow does not clear it, which would touch all of it if any part had been in use before.
	ballast := &strings.Builder{}
	ballast.Grow(size)
	return func() { runtime.KeepAlive(ballast) }
}
