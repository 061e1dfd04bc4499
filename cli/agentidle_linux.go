package cli

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseCode unmaps the pages of the program's code and constants, which a run has touched far more of than an
// idle agent needs. They are a read-only view of the executable, and come back from it on demand.
func releaseCode() {
	smaps, err := os.ReadFile("/proc/self/smaps")
	if err != nil {
		return
	}
	for _, m := range cleanMappings(string(smaps), reflect.ValueOf(releaseCode).Pointer()) {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.start, m.end-m.start, unix.MADV_DONTNEED)
	}
}

type mapping struct {
	start, end uintptr
	device     string
	inode      uint64
}

// cleanMappings returns the read-only mappings of the file that is mapped at an address. It leaves out any
// with a page that has been written to, as by the loader's relocations, since that would not come back.
func cleanMappings(smaps string, address uintptr) (clean []mapping) {
	var current, own mapping
	written := map[mapping]bool{}
	for line := range strings.Lines(smaps) {
		var m mapping
		var mode, offset string
		if _, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &m.start, &m.end, &mode, &offset, &m.device, &m.inode); err == nil {
			current = m
			if m.start <= address && address < m.end {
				own = m
			}
			if m.inode != 0 && (mode == "r-xp" || mode == "r--p") {
				clean = append(clean, m)
			}
		} else if words := strings.Fields(line); len(words) > 1 && (words[0] == "Anonymous:" || words[0] == "Swap:") && words[1] != "0" {
			written[current] = true
		}
	}
	return slices.DeleteFunc(clean, func(m mapping) bool { return written[m] || m.device != own.device || m.inode != own.inode })
}
