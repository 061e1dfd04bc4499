package filewatch

import "time"

const (
	// immediateResponses is how many edits of a file in a row get a response at once.
	immediateResponses = 3
	firstPause         = 5 * time.Second
	// longestPause is also how long a file must be left alone, after a pause, to start afresh.
	longestPause = 10 * time.Minute
)

// Backoff spaces out the responses to one file's edits, so that the agent and another program do not keep overwriting each
// other. Its zero value is ready for use.
type Backoff struct {
	responses int
	until     time.Time
}

// Until returns the earliest time for the next response.
func (b Backoff) Until() time.Time { return b.until }

// Answer records a response. Past the first few, each doubles the pause before the next.
func (b *Backoff) Answer(now time.Time) {
	if now.Sub(b.until) > longestPause {
		b.responses = 0
	}
	b.responses++
	b.until = now
	if beyond := b.responses - immediateResponses; beyond >= 0 {
		// The doublings are bounded so that the shift cannot overflow.
		const maxDoublings = 10
		pause := firstPause << min(beyond, maxDoublings)
		b.until = now.Add(min(pause, longestPause))
	}
}
