//go:build unix

package actions

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// hostile is what a node might put in a title or a message.
const hostile = "File[$(touch pwned)`<!channel>`\r\nBcc: x@example.org\r\n.\r\n\x1b[2J\x00é] failed"

type fixture struct {
	*bustest.Bus
	t       *testing.T
	dir     string
	service *bus.Service
	queue   *Queue
	sub     *events.Subscription
}

func setUp(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{Bus: bustest.Start(t), t: t, dir: t.TempDir()}
	f.sub = f.Subscribe()
	f.restart()
	return f
}

func (f *fixture) restart() {
	var err error
	if f.service != nil {
		f.service.Stop()
	}
	f.service = f.Service("reporter")
	f.queue, err = Open(f.Ctx, f.service)
	bustest.Check(f.t, err)
	bustest.Check(f.t, f.service.Ready())
}

func parse(name, text string) (Action, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return Action{}, err
	}
	return Parse(name, document.Content[0])
}

func (f *fixture) use(settings map[string]string) {
	f.t.Helper()
	actions := map[string]Action{}
	for name, text := range settings {
		var err error
		actions[name], err = parse(name, text)
		bustest.Check(f.t, err)
	}
	f.queue.Use(actions)
}

func (f *fixture) write(name, text string) string {
	path := filepath.Join(f.dir, name)
	bustest.Check(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	bustest.Check(f.t, os.WriteFile(path, []byte(text), 0o700))
	return path
}

// alert records a failed run of web, and queues an alert about it.
func (f *fixture) alert(action string, t events.Type) events.Event {
	f.t.Helper()
	report := events.Report{Node: "web", RunID: uuid.NewString(), Environment: "production", RunFinished: events.RunFinished{Status: events.StatusFailed}}
	report.Resources = []events.Resource{
		{Type: "Exec", Title: hostile, Outcome: events.OutcomeFailed, Message: "no"},
		{Type: "File", Title: "/a", Outcome: events.OutcomeChanged, Changes: []events.Change{{Property: "mode", Status: events.ChangeSuccess, To: "0644", Message: "changed"}}},
	}
	run := api.Run{RunID: report.RunID}
	bustest.Check(f.t, f.service.Announce(f.Ctx, events.TypeReportStored, "web", run, "", report))
	stored, err := f.queue.record.GetLastMsgForSubject(f.Ctx, events.RecordSubject(events.TypeReportStored, "web"))
	bustest.Check(f.t, err)
	e, err := events.New(t, f.service.Source(), events.Alert{Rule: "nginx", Message: hostile})
	e.Node, e.RunID = "web", run.RunID
	if t == events.TypeReportStored {
		e, err = events.Decode(stored.Data)
	}
	bustest.Check(f.t, err)
	for range 2 {
		bustest.Check(f.t, f.queue.Enqueue(f.Ctx, action, e, stored.Sequence))
	}
	return e
}

func (f *fixture) deadLetter() (letter events.DeadLetter) {
	f.t.Helper()
	seen := f.Until(f.sub, events.TypeActionFailed)
	bustest.Check(f.t, seen[len(seen)-1].DataAs(&letter))
	return letter
}

// post is a request that waits for its status.
type post struct {
	header http.Header
	body   string
	answer chan<- int
}

type receiver struct {
	*fixture
	url   string
	posts chan post
}

func (f *fixture) receiver() receiver {
	r := receiver{fixture: f, posts: make(chan post)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		answer := make(chan int, 1)
		select {
		case r.posts <- post{request.Header, string(body), answer}:
			select {
			case status := <-answer:
				w.WriteHeader(status)
			case <-request.Context().Done():
			}
		case <-f.Ctx.Done():
		}
	}))
	f.t.Cleanup(server.Close)
	r.url = server.URL + "/token-in-the-path"
	return r
}

func await[T any](f *fixture, from <-chan T) (item T) {
	f.t.Helper()
	select {
	case item = <-from:
	case <-f.Ctx.Done():
		f.t.Fatal("nothing was delivered")
	}
	return item
}

func (r receiver) answer(status int) post {
	r.t.Helper()
	p := await(r.fixture, r.posts)
	p.answer <- status
	return p
}
