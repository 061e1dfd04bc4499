// Package gcpolicy tunes the garbage collector. A compile makes megabytes of garbage and keeps little, so with Go's defaults
// the collector runs every few megabytes. Each policy names the benchmark that justifies it. None does anything if GOGC or
// GOMEMLIMIT is set.
package gcpolicy

import (
	"os"
	"runtime"
	"runtime/debug"
	"strings"
)

const (
	// growthPercent is the GOGC of [ForManyCompiles].
	growthPercent = 60
	// ballastSize is chosen so that growthPercent of it is 90 MiB.
	ballastSize = (90 << 20) * 100 / growthPercent
)

func isTunedByUser() bool { return os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" }

// ForOneRun suits a brief process. It collects nothing until the heap has 64 MiB, which most compiles never reach, and seldom after that.
//
// Compare `bench-peers compile --case web` with and without GOGC=600 in the environment: the late start saves a fifth of the CPU.
func ForOneRun() {
	if !isTunedByUser() {
		collectFirstAt(64 << 20)
	}
}

// collectFirstAt puts off the next collection until the heap has a size, and has later ones come seldom.
func collectFirstAt(size int) {
	const (
		// smallestHeap is the size to which Go applies the percentage while less than that is live.
		smallestHeap = 4 << 20
		laterPercent = 600
	)
	debug.SetGCPercent(100 * (size / smallestHeap))
	// That collection frees the marker, and so runs the cleanup.
	marker := new(*int)
	runtime.AddCleanup(marker, func(percent int) { debug.SetGCPercent(percent) }, laterPercent)
}

// ForOneCompile suits a process that ends with its compile. It asks for huge pages, and collects nothing until the heap has
// 128 MiB, which is enough for a node of a large estate.
//
// Compare `compare-estates --time` with and without GOGC=1600 in the environment: this saves a seventh of the CPU.
func ForOneCompile() {
	if isTunedByUser() {
		return
	}
	const size = 128 << 20
	// The block that useHugePages allocates must not set off a collection before it has been marked.
	debug.SetGCPercent(-1)
	useHugePages(size)
	collectFirstAt(size)
}

// ForManyCompiles lets the heap grow by 90 MiB and 60% between collections, until release is called.
// A higher GOGC would serve a small heap as well, but would multiply the peak of a huge catalog or a large fleet.
//
// Compare BenchmarkSite in services/compiler with and without GOGC=100: this saves a fifth of the CPU.
func ForManyCompiles() (release func()) {
	if isTunedByUser() {
		return func() {}
	}
	// The collector counts the ballast as live, and since it is never touched the system gives it no memory.
	// Unlike make, Grow does not clear it, which would touch all of it if any part had been in use before.
	ballast := &strings.Builder{}
	ballast.Grow(ballastSize)
	before := debug.SetGCPercent(growthPercent)
	return func() {
		debug.SetGCPercent(before)
		runtime.KeepAlive(ballast)
	}
}
