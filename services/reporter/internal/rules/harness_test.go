package rules

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/client/scan"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// world is a bus with reporters, whose clocks a test can move.
type world struct {
	*bustest.Bus
	t         testing.TB
	file      File
	writer    *bus.Service
	reporters []*reporter
	ahead     atomic.Int64
	// copies is how often each event is recorded.
	copies int

	mu sync.Mutex
	// told has each action with the ID of each event that it was given.
	told map[string]bool
}

type reporter struct {
	*Engine
	service *bus.Service
	// life ends when it is killed.
	life context.Context
	// writesLeft counts down to the write that it dies just before.
	writesLeft atomic.Int64
}

func newWorld(t testing.TB, rules string) *world {
	w := &world{Bus: bustest.Start(t), t: t, copies: 1, told: map[string]bool{}}
	w.writer, w.file = w.Service("writer"), w.parse(rules)
	return w
}

// parse reads a list of rules, which may use the action "tell".
func (w *world) parse(rules string) File {
	file, err := Parse("rules.yaml", []byte("actions: {tell: {type: slack, url: 'http://127.0.0.1:1/'}}\n"+rules), 100)
	bustest.Check(w.t, err)
	return file
}

// fuse is a connection that can break just before a write to a store.
type fuse struct {
	net.Conn
	survives func() bool
}

func (f *fuse) Dial(network, address string) (conn net.Conn, err error) {
	f.Conn, err = net.Dial(network, address)
	return f, err
}

func (f *fuse) Write(p []byte) (int, error) {
	if (bytes.Contains(p, []byte("PUB $KV.")) || bytes.Contains(p, []byte("PUB bunraku.event."))) && !f.survives() {
		_ = f.Close()
	}
	return f.Conn.Write(p)
}

func (w *world) start() *reporter {
	life, kill := context.WithCancel(w.Ctx)
	r := &reporter{life: life}
	r.writesLeft.Store(math.MaxInt64)
	survives := func() bool {
		if r.writesLeft.Add(-1) <= 0 {
			kill()
		}
		return life.Err() == nil
	}
	options := w.writer.JetStream.Conn().Opts
	conn, err := nats.Connect(w.writer.JetStream.Conn().ConnectedUrl(), nats.Token(options.Token), nats.NoReconnect(),
		nats.SetCustomDialer(&fuse{survives: survives}), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	bustest.Check(w.t, err)
	w.t.Cleanup(conn.Close)
	r.service, err = bus.NewService(w.Ctx, conn, "reporter", w.Log)
	bustest.Check(w.t, err)
	w.t.Cleanup(r.service.Stop)
	r.Engine, err = Start(w.Ctx, r.service, Config{
		File: w.file,
		now:  func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) },
		Enqueue: func(_ context.Context, action string, e events.Event, _ uint64) error {
			if !survives() {
				return life.Err()
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			w.told[action+" "+e.ID] = true
			return nil
		},
	})
	bustest.Check(w.t, err)
	w.reporters = append(w.reporters, r)
	return r
}

func (w *world) stop() {
	for _, r := range w.reporters {
		r.service.Stop()
	}
	w.reporters = nil
}

// settle waits for every reporter, and replaces one that has died.
func (w *world) settle() {
	for i := 0; i < len(w.reporters); i++ {
		r := w.reporters[i]
		err := r.Settle(r.life)
		for errors.Is(err, errBehind) {
			err = r.Settle(r.life) // its timeout is an operator's, and a slow machine is no failure
		}
		if r.life.Err() == nil || w.Ctx.Err() != nil {
			bustest.Check(w.t, err)
			continue
		}
		r.service.Stop()
		w.reporters = slices.Delete(w.reporters, i, i+1)
		w.start()
		i--
	}
}

// pass lets time go by, in steps that do not look like an outage.
func (w *world) pass(span time.Duration) {
	for ; span > 0; span -= time.Minute {
		w.ahead.Add(int64(time.Minute))
		w.settle()
	}
}

// record has no message ID, and so is like a retry after the stream has forgotten the first try.
func (w *world) record(t events.Type, node, runID string, payload any) events.Event {
	e, err := events.New(t, "/test", payload)
	bustest.Check(w.t, err)
	e.Node, e.RunID = node, runID
	for range w.copies {
		w.publish(e)
	}
	return e
}

func (w *world) publish(e events.Event) {
	msg, err := e.Message(events.RecordSubject(e.Type, e.Node))
	bustest.Check(w.t, err)
	_, err = w.writer.JetStream.PublishMsg(w.Ctx, msg)
	bustest.Check(w.t, err)
}

// play records what lines such as "web failed:Service[nginx] noop" describe.
func (w *world) play(script string) (last events.Event) {
	for line := range strings.SplitSeq(script, ";") {
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		if span, err := time.ParseDuration(words[0]); err == nil {
			w.settle()
			w.pass(span)
			continue
		}
		last = w.playLine(words[0], words[1:])
	}
	return last
}

func (w *world) playLine(node string, words []string) events.Event {
	report := events.Report{Node: node, RunID: uuid.NewString(), Environment: "production"}
	report.Status, report.Noop = events.StatusUnchanged, slices.Contains(words, "noop")
	for _, word := range words {
		switch verb, ref, _ := strings.Cut(word, ":"); verb {
		case "enrolled":
			return w.record(events.TypeNodeEnrolled, node, "", events.Certificate{})
		case "revoked":
			return w.record(events.TypeNodeRevoked, node, "", events.Certificate{})
		case "expired":
			return w.record(events.TypeNodeExpired, node, "", events.Certificate{Expires: time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)})
		case "cached":
			report.Cached, report.CachedBecause = true, ref
		case "held":
			report.Cached, report.Held = true, &events.HeldBy{}
		case "untagged":
			typ, title, _ := strings.Cut(strings.TrimSuffix(ref, "]"), "[")
			r := events.Resource{Type: typ, Title: title, Outcome: events.OutcomeSkipped, SkippedByTags: true, Containers: []string{"Class[Profile::" + typ + "]"}}
			report.Resources = append(report.Resources, r)
		case "loops":
			return w.record(events.TypeAlertRaised, node, "", events.Alert{ID: uuid.NewString(), Rule: events.RuleExportsLoop, Message: "loops"})
		case "edited":
			w.record(events.TypeDriftDetected, node, report.RunID, events.DriftDetected{Noop: report.Noop, Total: 1, Files: []events.DriftedFile{{Path: ref}}})
		case "in":
			report.Environment = ref
		case "halted", "uncompiled":
			report.Status, report.Halted, report.Error = events.StatusFailed, verb == "halted", &events.Problem{Message: verb}
		case "failed", "changed", "corrected", "skipped":
			typ, title, _ := strings.Cut(strings.TrimSuffix(ref, "]"), "[")
			r := events.Resource{Type: typ, Title: title, Outcome: events.Outcome(verb), Noop: report.Noop, Containers: []string{"Stage[main]", "Class[Profile::" + typ + "]"}}
			if verb == "corrected" {
				r.Outcome, r.Changes = events.OutcomeChanged, []events.Change{{Corrective: true}}
			}
			report.Resources = append(report.Resources, r)
			if verb == "failed" {
				report.Status = events.StatusFailed
			}
		case "ok", "noop":
		default:
			w.t.Fatalf("no such word: %s", word)
		}
	}
	return w.record(events.TypeReportStored, node, report.RunID, report)
}

func (w *world) stream(name string) jetstream.Stream {
	stream, err := w.writer.JetStream.Stream(w.Ctx, name)
	bustest.Check(w.t, err)
	return stream
}

// want compares every event on the record about one rule's alerts, and returns them.
func (w *world) want(rule string, want ...string) (found []events.Event) {
	w.t.Helper()
	w.settle()
	var got []string
	open := map[string]string{}
	config := jetstream.ConsumerConfig{FilterSubject: "bunraku.event.alert.>"}
	bustest.Check(w.t, scan.Stream(w.Ctx, w.stream(events.StreamRecord), config, math.MaxUint64, func(msg jetstream.Msg, _ *jetstream.MsgMetadata) error {
		var alert events.AlertCleared
		e, err := events.DecodeMessage(msg.Subject(), msg.Data())
		if err != nil || e.DataAs(&alert) != nil || alert.Rule != rule {
			return err
		}
		found = append(found, e)
		if e.Type == events.TypeAlertRaised {
			got, open[alert.ID] = append(got, fmt.Sprintf("+%s: %s", e.Node, alert.Message)), e.Node
		} else {
			got = append(got, fmt.Sprintf("-%s: %s", open[alert.ID], alert.Reason))
			delete(open, alert.ID)
		}
		return nil
	}))
	if !slices.Equal(got, want) {
		w.t.Fatalf("the alerts of %s are\n%q, want\n%q", rule, got, want)
	}
	listing, err := w.reporters[0].List(w.reporters[0].life, "", api.AlertsQuery{})
	if w.reporters[0].life.Err() == nil {
		bustest.Check(w.t, err)
		if listed := slices.DeleteFunc(listing.Alerts, func(a api.ListedAlert) bool { return a.Rule != rule }); len(listed) != len(open) {
			w.t.Fatalf("%d alerts are open, and the listing has %+v", len(open), listed)
		}
	}
	return found
}
