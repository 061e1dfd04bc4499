package codewatch

import (
	"encoding/binary"
	"io/fs"
	"time"
)

// Stamp tells one state of a file from another. It includes the time of the
// inode's last change, which no program can set back.
type Stamp struct {
	device, inode           uint64
	size, modified, changed int64
	mode                    fs.FileMode
}

// StampOf returns a file's stamp.
func StampOf(info fs.FileInfo) Stamp {
	s := Stamp{size: info.Size(), modified: info.ModTime().UnixNano(), mode: info.Mode()}
	s.device, s.inode, s.changed = identify(info)
	return s
}

// Unsettled returns how much longer the file must stay as it is, to have been unchanged for a period.
func (s Stamp) Unsettled(period time.Duration) time.Duration {
	return Change{Time: time.Unix(0, s.changed)}.Unsettled(period)
}

// Unsettled returns how much of a period has yet to pass since the change. The period is
// at least a tick of the file system's clock, within which a second change leaves no trace.
func (c Change) Unsettled(period time.Duration) time.Duration {
	tick := 25 * time.Millisecond
	// A time with no fraction suggests a file system that keeps only whole seconds, or even pairs of them.
	if c.Time.Nanosecond() == 0 {
		tick = 2 * time.Second
	}
	period = max(period, tick)
	// A change that seems to be in the future counts as just made.
	elapsed := max(time.Since(c.Time), 0)
	return period - min(elapsed, period)
}

func (s Stamp) appendTo(out []byte) []byte {
	for _, n := range []uint64{s.device, s.inode, uint64(s.size), uint64(s.modified), uint64(s.changed), uint64(s.mode)} {
		out = binary.LittleEndian.AppendUint64(out, n)
	}
	return out
}
