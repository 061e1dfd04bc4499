package apply

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"
)

const (
	// A run passes on outputBurst bytes of its commands' output at once, and after that outputPerSecond bytes a second.
	outputBurst     = 256 << 10
	outputPerSecond = 4 << 10
	// lineCost is added to the length of each line, for the event that carries it.
	lineCost = 128
	// markInterval is the least time between two "lines are left out" notices, so that those do not become a flood themselves.
	markInterval = time.Second
)

// outputLimit lets through no more lines than a watcher could follow, and counts the others.
type outputLimit struct {
	allowance *rate.Limiter
	leftOut   int
	// resumeAt is when lines may pass again, once some have been left out.
	resumeAt time.Time
}

func newOutputLimit() *outputLimit {
	return &outputLimit{allowance: rate.NewLimiter(outputPerSecond, outputBurst)}
}

// admits reports whether a line may be passed on.
func (l *outputLimit) admits(line string) bool {
	now := time.Now()
	if now.Before(l.resumeAt) {
		l.leftOut++
		return false
	}
	if !l.allowance.AllowN(now, len(line)+lineCost) {
		l.leftOut++
		l.resumeAt = now.Add(markInterval)
		return false
	}
	return true
}

// takeMark returns a notice of how many lines were left out since it was last called, if any were.
func (l *outputLimit) takeMark() (mark string, found bool) {
	if l.leftOut == 0 {
		return "", false
	}
	mark = fmt.Sprintf("[%d lines are left out]", l.leftOut)
	l.leftOut = 0
	return mark, true
}

// sharesOutput reports whether the resource says logoutput => true, which lets its commands' output leave the node.
func (n *node) sharesOutput() bool {
	given, isGiven := n.Parameters.Lookup("logoutput")
	return isGiven && given.String() == "true"
}
