//go:build unix

package actions

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"":                               0,
		"soon":                           0,
		"-5":                             0,
		"120":                            2 * time.Minute,
		"86400":                          maxRetryAfter,
		"99999999999999999999999":        maxRetryAfter,
		"Sun, 01 Mar 2026 12:01:30 GMT":  90 * time.Second,
		"Sunday, 01-Mar-26 12:01:30 GMT": 90 * time.Second,
		"Sun, 01 Mar 2026 11:00:00 GMT":  0,
		"Fri, 31 Dec 9999 00:00:00 GMT":  maxRetryAfter,
	} {
		if got := parseRetryAfter(http.Header{"Retry-After": {text}}, now); got != want {
			t.Errorf("%q: got %v, want %v", text, got, want)
		}
	}
	skewed := http.Header{"Retry-After": {"Sun, 01 Mar 2026 09:00:30 GMT"}, "Date": {"Sun, 01 Mar 2026 09:00:00 GMT"}}
	if got := parseRetryAfter(skewed, now); got != 30*time.Second {
		t.Errorf("from a receiver whose clock is behind: got %v", got)
	}
}

func TestRetryAfterDelaysOnlyItsOwnAction(t *testing.T) {
	f := setUp(t)
	// busy returns the settings of an action whose receiver always asks for a pause, and the times at which it is called.
	busy := func(seconds string) (string, <-chan time.Time) {
		calls := make(chan time.Time, 2)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls <- time.Now()
			w.Header().Set("Retry-After", seconds)
			w.WriteHeader(http.StatusTooManyRequests)
		}))
		t.Cleanup(server.Close)
		return "{type: slack, url: '" + server.URL + "', attempts: 2, backoff: 1ms}", calls
	}
	long, longCalls := busy("900")
	short, shortCalls := busy("1")
	f.use(map[string]string{"long": long, "short": short})
	f.alert("long", events.TypeAlertRaised)
	await(f, longCalls)
	f.alert("short", events.TypeAlertRaised)
	first := await(f, shortCalls)
	// A slow machine can only lengthen the pause. The bound leaves room for the bus, which goes by the wall clock.
	if pause := await(f, shortCalls).Sub(first); pause < time.Second/2 {
		t.Errorf("the second attempt came after %v", pause)
	}
	if len(longCalls) > 0 {
		t.Error("the action that was told to wait for 15 minutes was tried again")
	}
}
