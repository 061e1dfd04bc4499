package gcpolicy

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"testing"
)

func residentBytes(t *testing.T) int {
	text, err := os.ReadFile("/proc/self/statm")
	var total, resident int
	if err == nil {
		_, err = fmt.Sscan(string(text), &total, &resident)
	}
	if err != nil {
		t.Fatal(err)
	}
	return resident * os.Getpagesize()
}

func TestTakesNoMemoryWhereTheHeapWasInUse(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	runtime.KeepAlive(bytes.Repeat([]byte{1}, ballastSize/10))
	runtime.GC()
	before := residentBytes(t)
	defer ForManyCompiles()()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if grown := residentBytes(t) - before; grown > ballastSize/2 || stats.HeapAlloc < ballastSize {
		t.Errorf("the heap counts %d MiB, and the process has grown by %d", stats.HeapAlloc>>20, grown>>20)
	}
}
