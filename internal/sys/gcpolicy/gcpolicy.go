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
//
// It does not ask for huge pages. They save a tenth in compiles that follow each other. But a virtual machine may give its free
// memory back to its host, and a compile after a pause of seconds then takes up to half as long again.
func ForOneRun() {
	if isTunedByUser() {
		return
	}
	const (
		firstPercent = 1600
		laterPercent = 600
	)
	// The first collection comes at this percentage of 4 MiB. It frees the marker, and so runs the cleanup.
	debug.SetGCPercent(firstPercent)
	marker := new(*int)
	runtime.AddCleanup(marker, func(percent int) { debug.SetGCPercent(percent) }, laterPercent)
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
