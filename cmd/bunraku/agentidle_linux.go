package main

import (
	"fmt"
	"os"
	"reflect"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseCode unmaps the pages of the program's code, which a run has touched far more of than an
// idle agent needs. They are a read-only view of the executable, and come back from it on demand.
func releaseCode() {
	maps, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		return
	}
	here := reflect.ValueOf(releaseCode).Pointer()
	for line := range strings.Lines(string(maps)) {
		var start, end uintptr
		var access, offset, device string
		var inode uint64
		_, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &access, &offset, &device, &inode)
		// With no inode the code was unpacked into memory, and would not come back.
		if err == nil && start <= here && here < end && access == "r-xp" && inode != 0 {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
