package events_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
)

const wire = `{"specversion":"1.0","id":"1","source":"/bunraku/node/web","type":"bunraku.resource.changed.v1",` +
	`"subject":"File[/a]","time":"2026-01-02T03:04:05Z","node":"web","runid":"r","jobid":"j","sequence":"0000000012",` +
	`"datacontenttype":"application/json","data":{"type":"File","title":"/a","outcome":"changed","message":"a => b","seconds":0}}`

func TestWireFormat(t *testing.T) {
	resource := events.Resource{Type: "File", Title: "/a", Outcome: events.OutcomeChanged, Message: "a => b"}
	e, err := events.New(resource.Outcome.EventType(), events.NodeSource("web"), resource)
	if err != nil {
		t.Fatal(err)
	}
	e.ID, e.Subject, e.Time = "1", resource.Ref(), time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	e.Node, e.RunID, e.JobID, e.Sequence = "web", "r", "j", 12
	if body, err := e.MarshalJSON(); err != nil || string(body) != wire {
		t.Errorf("encoded as %s, %v", body, err)
	}
	decoded, err := events.Decode([]byte(wire))
	if err != nil || !reflect.DeepEqual(decoded, e) {
		t.Errorf("decoded as %+v, %v", decoded, err)
	}
	if payload, err := decoded.Payload(); err != nil || !reflect.DeepEqual(payload, resource) {
		t.Errorf("the payload is %+v, %v", payload, err)
	}
}

func TestDecodeRefuses(t *testing.T) {
	const head = `{"specversion":"1.0","id":"1","source":"/s","type":"t"`
	for body, want := range map[string]string{
		``:                      "not a CloudEvent",
		`null`:                  "specversion",
		`[]`:                    "not a CloudEvent",
		`{"nodes":["a"]}`:       "specversion",
		`{"specversion":"1.0"}`: "id: MUST be a non-empty string; source: REQUIRED; type:",
		`{"specversion":"0.3","id":"1","source":"/s","type":"t"}`: "not 1.0",
		head + `} trailing`: "not a CloudEvent",
		head + `,"datacontenttype":"application/json","data_base64":"ew=="}`: "data is not JSON",
		head + `,"datacontenttype":"application/json","data":{"a":}}`:        "not a CloudEvent",
		head + `,"sequence":"first"}`:                                        "not a number",
		head + `,"datacontenttype":"text/plain","data":"words"}`:             "data is not JSON",
	} {
		if _, err := events.Decode([]byte(body)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestNullIsNoPayload(t *testing.T) {
	e := events.Event{Type: events.TypeReportStored, Data: []byte("null")}
	if payload, err := e.Payload(); err == nil {
		t.Errorf("got %+v", payload)
	}
}

func TestTheSubjectNamesTheNode(t *testing.T) {
	for subject, want := range map[string]string{
		"bunraku.progress.db.example.com":               "db.example.com",
		"bunraku.event.resource.changed.db.example.com": "db.example.com",
		"bunraku.event.resource.changed.FLEET":          "",
	} {
		if e, err := events.DecodeMessage(subject, []byte(wire)); err != nil || e.Node != want {
			t.Errorf("%s: node %q, %v", subject, e.Node, err)
		}
	}
	alert := strings.Replace(wire, "resource.changed", "alert.raised", 1)
	for subject, body := range map[string]string{
		"bunraku.progress.web":           alert,
		"bunraku.progress.*":             wire,
		"bunraku.event.alert.raised.web": wire,
		"bunraku.event.resource.changed": wire,
	} {
		if _, err := events.DecodeMessage(subject, []byte(body)); err == nil {
			t.Errorf("%s was accepted", subject)
		}
	}
}

func TestANewerAgentsEventPassesUnderItsNode(t *testing.T) {
	body := strings.Replace(wire, "resource.changed", "resource.invented", 1)
	e, err := events.DecodeMessage("bunraku.progress.db", []byte(body))
	if err != nil || e.Node != "db" || e.Source != events.NodeSource("db") || e.Sequence != 12 {
		t.Fatalf("got %+v, %v", e, err)
	}
	if _, err := e.Payload(); !errors.Is(err, events.ErrUnknownType) {
		t.Errorf("its payload gave %v", err)
	}
}

func TestCheckNode(t *testing.T) {
	for name, valid := range map[string]bool{
		"web01.example.com": true, "a_b-c": true,
		"": false, "*.example.com": false, ">": false, "a..b": false, "a.": false, "Web": false, "a b": false, "a*b": false,
		events.Fleet: false, strings.Repeat("a", 254): false,
	} {
		if err := events.CheckNode(name); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func BenchmarkDecode(b *testing.B) {
	for b.Loop() {
		if _, err := events.Decode([]byte(wire)); err != nil {
			b.Fatal(err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(wire))
	f.Add([]byte(`{"data_base64":"e30=","datacontenttype":"x/y","sequence":3,"specversion":"1.0","id":"1","source":"s","type":"t"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		e, err := events.Decode(body)
		if err != nil {
			return
		}
		encoded, err := e.MarshalJSON()
		if err != nil {
			t.Fatal(err)
		}
		if again, err := events.Decode(encoded); err != nil || again.Sequence != e.Sequence {
			t.Fatalf("%s does not decode as it was: %v", encoded, err)
		}
	})
}

func TestASubjectHasNoControlCharacter(t *testing.T) {
	title := "a\n\x00\x1b\x7f\u0085\uffff é\\"
	e, err := events.New(events.TypeResourceStarted, events.NodeSource("web"), events.ResourceStarted{Type: "Exec", Title: title})
	if err != nil {
		t.Fatal(err)
	}
	e.Subject = "Exec[" + title + "\xe9]"
	// The reporter decodes an event and encodes it again, which must change nothing more.
	for range 2 {
		body, err := e.MarshalJSON()
		if err == nil {
			e, err = events.Decode(body)
		}
		if want := `Exec[a\n\x00\x1b\x7f\u0085\uffff é\\xe9]`; err != nil || e.Subject != want {
			t.Fatalf("got %q, %v, want %q", e.Subject, err, want)
		}
	}
	var data events.ResourceStarted
	if err := e.DataAs(&data); err != nil || data.Title != title {
		t.Errorf("the data has the title %q, %v", data.Title, err)
	}
}
