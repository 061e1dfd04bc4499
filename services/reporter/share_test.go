package reporter

import (
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestANodeHasAShareOfTheRecord(t *testing.T) {
	b := bustest.Start(t)
	s, err := Start(b.Ctx, Config{Conn: b.Connect("reporter"), Log: b.Log})
	bustest.Check(t, err)
	defer s.Stop()
	bustest.Check(t, s.charge("noisy", 2*recordPerHour))
	// More than the allowance gains in as long as a test may last.
	large := events.Report{RunID: uuid.NewString(), RunFinished: events.RunFinished{Status: events.StatusChanged}, Environment: strings.Repeat("x", 9<<20)}
	if _, err := s.ingestReport(b.Ctx, "noisy", large); err == nil || rpc.IsRefusal(err) || !strings.Contains(err.Error(), "256 MiB an hour") {
		t.Errorf("a report past the limit: %v", err)
	}
	if _, err := s.ingestEvents(b.Ctx, "noisy", make([]events.Event, 9<<10)); err == nil || rpc.IsRefusal(err) {
		t.Errorf("events past the limit: %v", err)
	}
	_, err = s.ingestReport(b.Ctx, "quiet", large)
	bustest.Check(t, err)
}
