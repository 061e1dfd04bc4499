package cli

import (
	"fmt"
	"testing"
)

func TestOnlyWhatTheExecutableCanGiveBackIsReleased(t *testing.T) {
	const smaps = `1000-2000 r-xp 00000000 fe:00 7 /usr/bin/bunraku
Anonymous:             0 kB
Swap:                  0 kB
2000-3000 r--p 00001000 fe:00 7 /usr/bin/bunraku
Anonymous:             0 kB
3000-4000 r--p 00002000 fe:00 7 /usr/bin/bunraku
Anonymous:             4 kB
4000-5000 r--p 00003000 fe:00 7 /usr/bin/bunraku
Anonymous:             0 kB
Swap:                  4 kB
5000-6000 rw-p 00004000 fe:00 7 /usr/bin/bunraku
Anonymous:             0 kB
6000-7000 r-xp 00000000 00:00 0
Anonymous:             0 kB
7000-8000 r-xp 00000000 fe:00 8 /usr/lib/libc.so.6
Anonymous:             0 kB
`
	for address, want := range map[uintptr]string{0x1800: "[1000 2000]", 0x6800: "[]"} {
		var starts []uintptr
		for _, m := range cleanMappings(smaps, address) {
			starts = append(starts, m.start)
		}
		if got := fmt.Sprintf("%x", starts); got != want {
			t.Errorf("with the code at %x, released %s, want %s", address, got, want)
		}
	}
}
