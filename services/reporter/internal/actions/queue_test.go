//go:build unix

package actions

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestRetriesEndInADeadLetterThatCanBeReplayed(t *testing.T) {
	f := setUp(t)
	r := f.receiver()
	settings := map[string]string{"chat": "{type: slack, url: '" + r.url + "', attempts: 3, backoff: 1ms}"}
	f.use(settings)
	raised := f.alert("chat", events.TypeAlertRaised)
	f.alert("chat", events.TypeAlertCleared)
	for _, status := range []int{500, 429, 503} {
		if p := r.answer(status); !strings.Contains(p.body, "Alert: ") {
			t.Fatalf("while the first was being retried came %s", p.body)
		}
	}
	first := f.deadLetter()
	if first.EventID != raised.ID || first.Attempts != 3 || !strings.Contains(first.Error, "503") || strings.Contains(first.Error, "token") {
		t.Errorf("got %+v", first)
	}
	r.answer(404)
	if second := f.deadLetter(); second.Attempts != 1 || second.EventType != events.TypeAlertCleared {
		t.Errorf("what cannot succeed became %+v", second)
	}

	f.restart()
	operator := rpc.OperatorCaller(f.Connect("admin"), "admin")
	replayed, err := api.SettleDeadLetters.Call(f.Ctx, operator, api.DeadLettersRequest{Names: []string{first.ID}})
	bustest.Check(t, err)
	listing, err := api.ListActions.Call(f.Ctx, operator, rpc.Empty{})
	bustest.Check(t, err)
	if len(replayed) != 1 || len(listing.DeadLetters) != 1 || listing.Actions[0].Dead != 1 || listing.Actions[0].Waiting == 0 {
		t.Errorf("replayed %v, and left %+v", replayed, listing)
	}
	f.use(settings)
	if p := r.answer(200); !strings.Contains(p.body, "Alert: ") {
		t.Errorf("the replay brought %s", p.body)
	}
	if dropped, err := api.SettleDeadLetters.Call(f.Ctx, operator, api.DeadLettersRequest{Names: []string{"chat"}, Drop: true}); err != nil || len(dropped) != 1 {
		t.Errorf("dropped %v, %v", dropped, err)
	}
	f.alert("chat", events.TypeReportStored)
	if p := r.answer(200); !strings.Contains(p.body, "Run failed on web") {
		t.Errorf("after a drop came %s", p.body)
	}
}

func TestAnActionThatHangsDelaysNoOther(t *testing.T) {
	f := setUp(t)
	stuck, fine := f.receiver(), f.receiver()
	f.use(map[string]string{
		"stuck": "{type: slack, url: '" + stuck.url + "', timeout: 1h}",
		"fine":  "{type: slack, url: '" + fine.url + "', cleared: false}",
	})
	f.alert("stuck", events.TypeAlertRaised)
	held := await(f, stuck.posts)
	for range 3 {
		f.alert("fine", events.TypeAlertCleared)
		f.alert("fine", events.TypeAlertRaised)
		if p := fine.answer(200); !strings.Contains(p.body, "Alert: ") {
			t.Errorf("got %s", p.body)
		}
	}
	held.answer <- 200
}

func TestASecondReporterTakesOverADeliveryAndKeepsTheOrder(t *testing.T) {
	f := setUp(t)
	r := f.receiver()
	settings := map[string]string{"hook": fmt.Sprintf("{type: webhook, url: '%s', secret_file: %s, backoff: 1ms}", r.url, f.write("secret", "s"))}
	f.use(settings)
	var sent []events.Event
	for range 5 {
		sent = append(sent, f.alert("hook", events.TypeAlertRaised))
	}
	await(f, r.posts) // the first reporter is in the middle of this one
	first := f.service
	f.service = nil
	f.restart()
	f.use(settings)
	first.Stop()
	for i, e := range append(sent, f.alert("hook", events.TypeAlertCleared)) {
		if got := r.answer(200).header.Get("Webhook-Id"); got != e.ID {
			t.Fatalf("delivery %d was %s, not %s", i, got, e.ID)
		}
	}
}

func TestPausesGrow(t *testing.T) {
	a, err := parse("a", "type: pause")
	bustest.Check(t, err)
	var pauses []time.Duration
	for _, attempts := range []uint64{1, 2, 3, 5, 6, 1000} {
		pauses = append(pauses, a.delay(attempts))
	}
	if got := fmt.Sprint(pauses); got != "[1s 4s 16s 4m16s 5m0s 5m0s]" {
		t.Errorf("got %s", got)
	}
}

func TestMistakesInSettingsAreLocated(t *testing.T) {
	for text, want := range map[string]string{
		"pause":                        "1:1: an action is a set of keys",
		"url: x":                       "1:1: 'type' is missing",
		"type: slak":                   "1:7: 'type' is one of exec, foreman, mail, pause, puppet_http, ruby, run, slack, webhook, not \"slak\"; did you mean 'slack'",
		"type: slack\nurll: https://a": "2:1: this type of action has no setting 'urll'; did you mean 'url'",
		"type: slack\nurl: a.example":  "2:6: 'url' must start with",
		"type: slack\nurl: http://a\nurl: http://b":   "3:1: 'url' is set twice",
		"type: foreman\nurl: http://a\ncert_file: /a": "3:12: 'cert_file' and 'key_file' go together",
		"type: webhook\nurl: http://a":                "1:1: 'secret_file' is missing",
		"type: exec\ncommand: [notify.sh, a]":         "2:10: 'command' needs an absolute path",
		"type: exec\ncommand: /a\ntimeout: 30":        "3:10: 'timeout' is a length of time",
		"type: run\nnodes: []":                        "2:8: 'nodes' needs a value",
		"type: run\nnoop: yes":                        "2:7: 'noop' is true or false",
		"type: pause\ncleared: true":                  "2:1: this type of action has no setting 'cleared'",
		"type: ruby\nmodule: /m\nprocessor: ../a":     "3:12: 'processor' is the name of a file",
		"{type: mail, server: 'a:25', from: a@b.org}": "1:1: 'to' needs one or more",
	} {
		if _, err := parse("a", text); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q\n got %v\nwant %s", text, err, want)
		}
	}
}
