package actions

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// maxRetryAfter is the longest pause that a receiver can ask for. The action's later deliveries wait too, so a mistaken header
// must not silence it for days.
const maxRetryAfter = 15 * time.Minute

// retryError is a failed attempt that is worth repeating. It does not unwrap, so it never counts as permanent.
type retryError struct {
	message string
	// after is the pause that the receiver asked for, or 0.
	after time.Duration
}

func (e retryError) Error() string { return e.message }

// requestedPause returns the pause that an error asks for, or 0.
func requestedPause(err error) time.Duration {
	retry, _ := errors.AsType[retryError](err)
	return retry.after
}

// parseRetryAfter reads a response's header Retry-After, which holds either seconds or a date. It returns 0 if the header is
// missing or malformed.
func parseRetryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	// For a number that is too large, ParseUint returns the largest that fits.
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	date, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	// The date is by the receiver's clock, which may differ from this machine's.
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return min(max(date.Sub(now), 0), maxRetryAfter)
}
