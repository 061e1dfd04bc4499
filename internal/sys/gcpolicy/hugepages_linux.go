package gcpolicy

import (
	"bytes"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// useHugePages has the kernel supply the next part of the heap 2 MiB at a time. Otherwise a process takes
// a page fault for each 4 KiB that it first touches. Memory that is never touched still costs nothing.
//
// Compare `bench-peers compile --case web` in the kernel's modes "madvise" and "never": this saves an eighth of the time.
func useHugePages(size int) {
	// In the kernel's other modes, "always" and "never", asking makes no difference.
	mode, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	if err != nil || !bytes.Contains(mode, []byte("[madvise]")) {
		return
	}
	// Go has no way to ask for huge pages for its whole heap. So a block is marked, and then freed for later allocations to use.
	markUntouchedBlock(size)
	runtime.GC()
}

// markUntouchedBlock allocates a block, and asks for huge pages there. If the kernel declines, the pages are only small.
func markUntouchedBlock(size int) {
	// Unlike make, Grow does not clear the block, which would touch all of it if any part had been in use before.
	var block strings.Builder
	block.Grow(size)
	// An empty string would not tell where the block is.
	block.WriteByte(0)
	start := unsafe.StringData(block.String())
	_ = unix.Madvise(unsafe.Slice(start, size), unix.MADV_HUGEPAGE)
}
