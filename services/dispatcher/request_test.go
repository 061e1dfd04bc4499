package dispatcher

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func (f *fixture) sendBinary(body string, extra ...string) events.Event {
	f.t.Helper()
	header := nats.Header{"ce-specversion": {"1.0"}, "Ce-Id": {"7"}, "ce-source": {"/ci"}, "ce-type": {string(events.TypeRunRequested)}}
	for _, name := range extra {
		header.Set(name, "true")
	}
	msg, err := f.service.conn.RequestMsgWithContext(f.Ctx, &nats.Msg{Subject: events.SubjectRequestRun, Header: header, Data: []byte(body)})
	bustest.Check(f.t, err)
	reply, err := events.Decode(msg.Data)
	bustest.Check(f.t, err)
	return reply
}

func TestAnEventInBinaryModeThatIsSentTwiceIsOneJob(t *testing.T) {
	f := setUp(t, 0)
	first, second := f.sendBinary(`{"nodes":["web"]}`), f.sendBinary(`{"nodes":["web"]}`)
	if first.Type != events.TypeJobAccepted || first.JobID != second.JobID {
		t.Errorf("the replies are %s and %s", first.Data, second.Data)
	}
}

func TestARequestThatWouldDoMoreThanItSaysIsRefused(t *testing.T) {
	f := setUp(t, 0)
	const envelope = `"specversion":"1.0","id":"1","source":"/ci","type":"bunraku.run.requested.v1","data":{"nodes":["web"]}`
	for want, reply := range map[string]events.Event{
		`\"noop\" stands beside`:        f.send(`{"noop":true,` + envelope + `}`),
		`\"maxfailures\" stands beside`: f.send(`{"maxfailures":1,` + envelope + `}`),
		`\"canary\" stands beside`:      f.sendBinary(`{"nodes":["web"]}`, "ce-canary"),
		`\"max_failures\" is 0`:         f.send(`{"nodes":["web"],"max_failures":0}`),
		`\"batch\" is 0`:                f.send(`{"nodes":["web"],"batch": 0}`),
	} {
		if reply.Type != events.TypeJobRefused || !strings.Contains(string(reply.Data), want) {
			t.Errorf("want %s, and got %s", want, reply.Data)
		}
	}
}
