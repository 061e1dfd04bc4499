package filewatch

import (
	"fmt"
	"testing"
	"time"
)

func TestPausesGrowToALimitAndEndAfterAQuietTime(t *testing.T) {
	var b Backoff
	var pauses []time.Duration
	now := time.Now()
	for i := range 12 {
		if i == 11 {
			now = now.Add(time.Hour)
		}
		b.Answer(now)
		pauses, now = append(pauses, b.Until().Sub(now)), b.Until()
	}
	if got, want := fmt.Sprint(pauses), "[0s 0s 5s 10s 20s 40s 1m20s 2m40s 5m20s 10m0s 10m0s 0s]"; got != want {
		t.Errorf("the pauses are %s, not %s", got, want)
	}
}

func TestAFolderThatCannotBeWatchedIsPolled(t *testing.T) {
	var w Watcher
	defer w.Close()
	if _, err := w.Set([]string{fmt.Sprintf("%s/%0300d/file", t.TempDir(), 0)}); err == nil {
		t.Fatal("a name that is too long was watched")
	}
	w.Wait(t.Context()) // Nothing happens, and yet it returns.
}
