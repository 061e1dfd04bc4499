package system

import (
	"syscall"
	"time"
)

func timesOf(raw *syscall.Stat_t) (accessed, changed time.Time) {
	return time.Unix(raw.Atim.Unix()), time.Unix(raw.Ctim.Unix())
}
