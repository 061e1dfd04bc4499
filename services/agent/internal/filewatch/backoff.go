package filewatch

import "time"

const (
	// freeAnswers is how many edits of a file in a row are answered at once.
	freeAnswers = 3
	firstPause  = 5 * time.Second
	// longestPause is also how long a file must be left alone, after a pause, to start afresh.
	longestPause = 10 * time.Minute
)

// Backoff spaces out the answers to one file's edits, so that two programs do not fight over it. Its zero value is ready.
type Backoff struct {
	answers int
	until   time.Time
}

// Until returns the earliest time for the next answer.
func (b Backoff) Until() time.Time { return b.until }

// Answer notes an answer.
func (b *Backoff) Answer(now time.Time) {
	if now.Sub(b.until) > longestPause {
		b.answers = 0
	}
	b.answers, b.until = b.answers+1, now
	if beyond := b.answers - freeAnswers; beyond >= 0 {
		b.until = now.Add(min(firstPause<<min(beyond, 10), longestPause))
	}
}
