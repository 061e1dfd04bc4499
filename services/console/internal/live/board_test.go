package live

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
)

func TestOneNodeCannotSpoilOrSwellThePicture(t *testing.T) {
	long, now := strings.Repeat("x", 100_000), time.Now()
	// A time that Go reads, and will not write.
	unwritable, err := time.Parse(time.RFC3339, "2020-01-01T00:00:00+24:00")
	if err != nil {
		t.Fatal(err)
	}
	for name, spoil := range map[string]func(*events.Event){
		"time":    func(e *events.Event) { e.Time = unwritable },
		"run ID":  func(e *events.Event) { e.RunID = long },
		"job ID":  func(e *events.Event) { e.JobID = long },
		"outcome": func(e *events.Event) { e.Data = []byte(`{"outcome":"` + long + `"}`) },
		"status":  func(e *events.Event) { e.Type, e.Data = events.TypeRunFinished, []byte(`{"status":"`+long+`"}`) },
	} {
		board := &Board{runs: map[string]*Run{}}
		e := events.Event{Type: events.TypeResourceChanged, Node: "sound", RunID: uuid.NewString(), Time: now, Data: []byte(`{"outcome":"changed"}`)}
		board.note(e, now)
		e.Node = "odd"
		spoil(&e)
		board.note(e, now)
		picture, err := json.Marshal(board.Snapshot("", now, func(Run) bool { return true }))
		if err != nil || len(picture) > 5000 || !strings.Contains(string(picture), "sound") {
			t.Errorf("%s: the picture has %d bytes, and the error %v", name, len(picture), err)
		}
		if kept := len(board.changes[len(board.changes)-1].jobID); kept > maxText {
			t.Errorf("%s: the board keeps a job ID of %d bytes", name, kept)
		}
	}
}
