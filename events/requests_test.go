package events_test

import (
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestALateAnswerToAnEarlierAttemptCounts(t *testing.T) {
	b := bustest.Start(t)
	operator := b.Connect("operator")
	dispatcher := b.Connect("dispatcher")
	accepted, err := events.New(events.TypeJobAccepted, "/test", events.JobAccepted{JobID: "the job"})
	bustest.Check(t, err)
	// The first attempt is cut short by a move, and is answered only once it has been repeated.
	var first *nats.Msg
	_, err = dispatcher.Subscribe(events.SubjectRequestRun, func(request *nats.Msg) {
		if first == nil {
			first = request
			_ = operator.ForceReconnect()
		} else if answer, err := accepted.Message(first.Reply); err == nil {
			_ = dispatcher.PublishMsg(answer)
		}
	})
	bustest.Check(t, err)
	bustest.Check(t, dispatcher.Flush())
	got, err := events.NewClient(operator).RequestRun(b.Ctx, events.RunRequest{Nodes: []string{"web1"}})
	if err != nil || got.JobID != "the job" {
		t.Errorf("got %+v, %v", got, err)
	}
}
