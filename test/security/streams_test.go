package security

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

func (f *fleet) reader(conn *nats.Conn, operator string) jetstream.JetStream {
	js, err := jetstream.NewWithAPIPrefix(conn, events.JetStreamPrefix(operator))
	f.check(err)
	return js
}

func TestAWatcherConsumesReportsOfAnySize(t *testing.T) {
	f := start(t)
	client := events.NewClient(f.Connect(api.RoleWatch, "watcher"))
	client.OnError = func(err error) { t.Error(err) }
	for _, size := range []int{10, 2 << 20, 20} {
		sent := events.Report{RunID: uuid.NewString(), RunFinished: events.RunFinished{Status: events.StatusChanged}}
		sent.Logs = []events.ResourceOutput{{Text: strings.Repeat("x", size)}}
		_, err := api.IngestReport.Call(f.Ctx, f.node(victim), sent)
		f.check(err)
		// Each time anew, so that it must carry on from what it acknowledged.
		var got events.Report
		ctx, enough := context.WithCancel(f.Ctx)
		f.check(client.ConsumeReports(ctx, events.Consumer{Name: "archive"}, func(_ context.Context, report events.Report) error {
			got = report
			enough()
			return nil
		}))
		enough()
		if got.RunID != sent.RunID || len(got.Logs[0].Text) != size {
			t.Fatalf("the report of %d bytes came as run %q", size, got.RunID)
		}
	}
}

func TestAWatcherOnlyReadsTheEvents(t *testing.T) {
	f := start(t)
	f.report(victim)
	theirs, err := f.reader(f.Connect(api.RoleWatch, "other"), "other").CreateConsumer(f.Ctx, events.StreamRecord, jetstream.ConsumerConfig{Durable: "archive"})
	f.check(err)
	conn := f.Connect(api.RoleWatch, "watcher")
	for api, body := range map[string]string{
		"STREAM.PURGE.BUNRAKU_EVENTS":                                "",
		"STREAM.DELETE.BUNRAKU_EVENTS":                               "",
		"STREAM.MSG.DELETE.BUNRAKU_EVENTS":                           `{"seq":1}`,
		"STREAM.CREATE.COPY":                                         `{"name":"COPY","mirror":{"name":"KV_BUNRAKU_STAGING"}}`,
		"STREAM.MSG.GET.KV_BUNRAKU_STAGING":                          `{"seq":1}`,
		"STREAM.MSG.GET.KV_BUNRAKU_CONSUMER_KEYS":                    `{"seq":1}`,
		"DIRECT.GET.KV_BUNRAKU_CONTENT":                              `{"seq":1}`,
		"CONSUMER.NAMES.BUNRAKU_EVENTS":                              "",
		"CONSUMER.CREATE.KV_BUNRAKU_CONTENT.c":                       `{"config":{"name":"c"}}`,
		"CONSUMER.CREATE.BUNRAKU_EVENTS.c":                           `{"config":{"name":"c","deliver_subject":"bunraku.request.run"}}`,
		"CONSUMER.CREATE.BUNRAKU_EVENTS":                             `{"config":{"Deliver_Subject":"bunraku.request.run"}}`,
		"CONSUMER.DELETE.BUNRAKU_EVENTS." + theirs.CachedInfo().Name: "",
		"CONSUMER.CREATE.BUNRAKU_EVENTS.archive":                     `{"config":{"durable_name":"archive","metadata":{"bunraku.owner":"watcher"}}}`,
		"CONSUMER.INFO.BUNRAKU_EVENTS.a.b":                           "",
	} {
		reply, err := conn.RequestWithContext(f.Ctx, events.JetStreamPrefix("watcher")+"."+api, []byte(body))
		f.check(err)
		if !strings.Contains(string(reply.Data), `"code":403`) {
			t.Errorf("%s: got %s", api, reply.Data)
		}
	}

	js := f.reader(conn, "watcher")
	if err := js.DeleteConsumer(f.Ctx, events.StreamRecord, "archive"); err == nil {
		t.Error("deleted a consumer that it never made")
	}
	_, err = theirs.Info(f.Ctx)
	f.check(err)
	made := 0
	for ; err == nil && made < 100; made++ {
		_, err = js.CreateConsumer(f.Ctx, events.StreamRecord, jetstream.ConsumerConfig{Durable: fmt.Sprint("c", made)})
	}
	if made != 33 || !strings.Contains(err.Error(), "limit of 32 consumers") {
		t.Errorf("consumer %d: %v", made, err)
	}
}

func TestAConsumerHoldsLittleMemory(t *testing.T) {
	f := start(t)
	js := f.reader(f.Connect(api.RoleWatch, "watcher"), "watcher")
	for want, config := range map[string]jetstream.ConsumerConfig{
		"max_waiting":     {MaxWaiting: 1 << 30},
		"max_ack_pending": {MaxAckPending: -1},
		"64 KiB":          {FilterSubject: "bunraku.event." + strings.Repeat("x", 100<<10)},
	} {
		body, err := json.Marshal(map[string]any{"config": config})
		f.check(err)
		reply, err := js.Conn().RequestWithContext(f.Ctx, events.JetStreamPrefix("watcher")+".CONSUMER.CREATE.BUNRAKU_EVENTS", body)
		f.check(err)
		if !strings.Contains(string(reply.Data), `"code":403`) || !strings.Contains(string(reply.Data), want) {
			t.Errorf("%s: got %.300s", want, reply.Data)
		}
	}
	_, err := js.CreateConsumer(f.Ctx, events.StreamRecord, jetstream.ConsumerConfig{MaxWaiting: 512, MaxAckPending: 10_000})
	f.check(err)
}

// The accounts bring an operator's pulls to the reporter, whatever stream they name.
func TestAnOperatorPullsFromNoOtherStream(t *testing.T) {
	f := start(t)
	spy := f.Connect(api.RoleService, "spy")
	pulls := f.listen(spy, "$JS.API.CONSUMER.MSG.NEXT.*.*.probe")
	conn := f.Connect(api.RoleRun, "runner")
	for _, stream := range []string{"BUNRAKU_RUN_REQUESTS", "KV_BUNRAKU_STAGING", "*", events.StreamRecord} {
		f.check(conn.PublishRequest(events.JetStreamPrefix("runner")+".CONSUMER.MSG.NEXT."+stream+".probe", conn.NewInbox(), nil))
	}
	f.check(conn.Flush())
	var got []string
	for _, pull := range f.heard(spy, pulls) {
		got = append(got, pull.Subject)
	}
	if want := "$JS.API.CONSUMER.MSG.NEXT.runner.BUNRAKU_EVENTS.probe"; strings.Join(got, " ") != want {
		t.Errorf("the reporter was sent %q, and not only %s", got, want)
	}
}

func TestAWatcherCannotTakeAnothersMessages(t *testing.T) {
	f := start(t)
	f.report(victim)
	f.report(victim)
	config := jetstream.ConsumerConfig{
		Durable: "archive", FilterSubject: events.RecordSubject(events.TypeReportStored, ">"), AckPolicy: jetstream.AckAllPolicy,
	}
	theirs, err := f.reader(f.Connect(api.RoleWatch, "owner"), "owner").CreateConsumer(f.Ctx, events.StreamRecord, config)
	f.check(err)
	first, err := theirs.Next(jetstream.FetchContext(f.Ctx))
	f.check(err)
	// The owner's word is fresh in the reporter's memory when the thief comes.
	f.check(first.InProgress())

	thief := f.Connect(api.RoleWatch, "thief")
	overheard := f.listen(thief, "_INBOX."+rpc.Token("owner")+".>")
	asOwner := `{"user":"credentials.owner"}`
	for name, attempt := range map[string]*nats.Msg{
		"a pull":                  {Subject: events.JetStreamPrefix("thief") + ".CONSUMER.MSG.NEXT.BUNRAKU_EVENTS.archive", Data: []byte("1")},
		"an acknowledgement":      {Subject: first.Reply(), Data: []byte("+ACK")},
		"one that also pulls":     {Subject: first.Reply(), Data: []byte("+NXT")},
		"one in the owner's name": {Subject: first.Reply(), Header: nats.Header{"Nats-Request-Info": {asOwner, asOwner}}},
	} {
		reply, err := thief.RequestMsgWithContext(f.Ctx, attempt)
		f.check(err)
		if reply.Header.Get("Status") != "403" || len(reply.Data) > 0 {
			t.Errorf("%s was answered with %v, %s", name, reply.Header, reply.Data)
		}
	}
	info, err := theirs.Info(f.Ctx)
	f.check(err)
	if info.NumAckPending != 1 || info.NumPending != 1 {
		t.Errorf("the owner is left with %d to acknowledge and %d to pull", info.NumAckPending, info.NumPending)
	}

	second, err := theirs.Next(jetstream.FetchContext(f.Ctx))
	f.check(err)
	f.check(second.DoubleAck(f.Ctx))
	info, err = theirs.Info(f.Ctx)
	f.check(err)
	if info.NumAckPending != 0 || info.NumPending != 0 {
		t.Errorf("the owner has yet to acknowledge %d and to pull %d", info.NumAckPending, info.NumPending)
	}
	for _, msg := range f.heard(thief, overheard) {
		t.Errorf("the thief overheard %s", msg.Data)
	}
}
