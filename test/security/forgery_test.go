package security

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// targets are subjects of the services' account on which a message would do harm.
var targets = []string{
	"$KV.BUNRAKU_ROLLOUTS.forged",
	"bunraku.event.alert.raised.web.web",
	"bunraku.progress.web.web",
	"bunraku.rpc.report.ingest.web.web",
	"bunraku.request.run",
	"bunraku.admin.job.request.admin",
	"bunraku.admin.certificate.purge.admin",
	"bunraku.jetstream.admin.INFO",
	"bunraku.jetstream.admin.CONSUMER.MSG.NEXT.BUNRAKU_EVENTS.archive",
	"bunraku.ack.BUNRAKU_RUN_REQUESTS.dispatcher.1.1.1.1.0",
	"bunraku.enrol.forged",
	"bunraku.wake.web.web",
}

// The boundary between accounts holds by a side effect of how nats-server chains imports,
// so this test must pass before any upgrade of the server.
func TestAForgedReplySubjectReachesNoService(t *testing.T) {
	f := start(t)
	node, watcher := f.Connect(api.RoleNode, rogue), f.Connect(api.RoleWatch, "watcher")
	runner, stranger := f.Connect(api.RoleRun, "runner"), f.Connect(api.RoleEnrol, "stranger")

	// These are the two ways to choose the body of a reply: to fetch an upload, and to pull an event.
	upload, err := api.StoreBackup.Upload(f.Ctx, rpc.NodeCaller(node, rogue), strings.NewReader(`{"nodes":["web.web"]}`))
	f.check(err)
	for range targets {
		_, err = events.NewClient(runner).RequestRun(f.Ctx, events.RunRequest{Nodes: []string{"db"}})
		f.check(err)
	}
	pull := func(conn *nats.Conn, operator string) *nats.Msg {
		_, err := f.reader(conn, operator).CreateConsumer(f.Ctx, events.StreamRecord, jetstream.ConsumerConfig{
			Durable: operator, FilterSubject: events.RecordSubject(events.TypeRunRequested, ">"),
		})
		f.check(err)
		return &nats.Msg{Subject: events.JetStreamPrefix(operator) + ".CONSUMER.MSG.NEXT.BUNRAKU_EVENTS." + operator, Data: []byte("1")}
	}
	// An acknowledgement is answered too.
	ack := func(conn *nats.Conn, operator string) *nats.Msg {
		consumer, err := f.reader(conn, operator).CreateConsumer(f.Ctx, events.StreamRecord, jetstream.ConsumerConfig{Durable: operator + "-acks"})
		f.check(err)
		event, err := consumer.Next(jetstream.FetchContext(f.Ctx))
		f.check(err)
		return &nats.Msg{Subject: event.Reply(), Data: []byte("+WPI")}
	}
	triggers := []struct {
		conn *nats.Conn
		msg  *nats.Msg
	}{
		{node, f.message("bunraku.rpc.backup.get.web", "bunraku.backup.get.v1", upload)},
		{node, f.message("bunraku.rpc.run.next.web", "bunraku.run.next.v1", api.NextRunRequest{})},
		{stranger, &nats.Msg{Subject: api.EnrolPrefix + rpc.Token("stranger")}},
		{watcher, &nats.Msg{Subject: events.ShowJobSubject("watcher")}},
		{watcher, pull(watcher, "watcher")},
		{runner, &nats.Msg{Subject: events.RequestRunSubject("runner")}},
		{runner, pull(runner, "runner")},
		{watcher, ack(watcher, "watcher")},
		{runner, ack(runner, "runner")},
		{watcher, &nats.Msg{Subject: events.JetStreamPrefix("watcher") + ".STREAM.MSG.GET.BUNRAKU_EVENTS", Data: []byte(`{"seq":1}`)}},
	}

	spy := f.Connect(api.RoleService, "spy")
	replies := f.listen(spy, "_R_.>")
	var harm []*nats.Subscription
	for _, target := range append(targets, api.PullPrefix+"admin.>") {
		harm = append(harm, f.listen(spy, target))
	}
	observer := f.Connect(api.RoleAdmin, "observer")
	live := []*nats.Subscription{f.listen(observer, "bunraku.progress.web.web"), f.listen(observer, "bunraku.event.*.*.web.web")}
	for _, trigger := range triggers {
		for _, trigger.msg.Reply = range targets {
			f.check(trigger.conn.PublishMsg(trigger.msg))
			if _, err := replies.NextMsgWithContext(f.Ctx); err != nil {
				t.Fatalf("%s was not answered on %s: %v", trigger.msg.Subject, trigger.msg.Reply, err)
			}
		}
	}
	// Nor does a stream answer what it is fed, or a trace go where it is told.
	for _, target := range targets {
		f.check(node.PublishRequest(events.ProgressSubject(rogue), target, nil))
		f.check(node.PublishMsg(&nats.Msg{Subject: events.ProgressSubject(rogue), Header: nats.Header{"Nats-Trace-Dest": {target}}}))
		f.check(watcher.PublishMsg(&nats.Msg{Subject: events.ShowJobSubject("watcher"), Header: nats.Header{"Nats-Trace-Dest": {target}}}))
	}
	for _, conn := range []*nats.Conn{node, watcher, f.services} {
		f.check(conn.Flush())
	}
	f.report(rogue)

	for _, sub := range harm {
		for _, msg := range f.heard(spy, sub) {
			t.Errorf("%s was sent %s", sub.Subject, msg.Data)
		}
	}
	for _, sub := range live {
		for _, msg := range f.heard(observer, sub) {
			t.Errorf("an admin was sent, on %s, %s", sub.Subject, msg.Data)
		}
	}
}

func TestANodeCannotWakeAnother(t *testing.T) {
	f := start(t)
	node, bystander := f.Connect(api.RoleNode, rogue), f.Connect(api.RoleNode, victim)
	wakes := f.listen(bystander, api.WakeSubject(victim))
	spy := f.Connect(api.RoleService, "spy")
	replies := f.listen(spy, "_R_.>")

	forged := f.message("bunraku.rpc.run.next.web", "bunraku.run.next.v1", api.NextRunRequest{})
	forged.Reply = api.WakeSubject(victim)
	for range 20 {
		f.check(node.PublishMsg(forged))
		_, err := replies.NextMsgWithContext(f.Ctx)
		f.check(err)
	}
	// This comes after those replies, on the connection that sent them.
	f.check(f.services.Publish(api.WakeSubject(victim), []byte("real")))
	first, err := wakes.NextMsgWithContext(f.Ctx)
	f.check(err)
	if string(first.Data) != "real" {
		t.Errorf("the victim was sent %s", first.Data)
	}
}

// A recorded event reaches live watchers with the reply subject on which its service awaits JetStream's word.
func TestAWatcherCannotAnswerForTheRecord(t *testing.T) {
	f := start(t)
	watcher, spy := f.Connect(api.RoleWatch, "watcher"), f.Connect(api.RoleService, "spy")
	record := f.listen(watcher, events.RecordSubject(events.TypeReportStored, victim))
	f.report(victim)
	seen, err := record.NextMsgWithContext(f.Ctx)
	f.check(err)
	inCore, atHome := f.listen(spy, seen.Reply), f.listen(watcher, seen.Reply)

	f.check(seen.Respond([]byte(`{"error":{"code":500}}`)))
	if !f.denied(watcher, "Publish", seen.Reply) {
		t.Error("a watcher may answer")
	}
	f.check(watcher.PublishRequest(events.ShowJobSubject("watcher"), seen.Reply, nil))
	_, err = atHome.NextMsgWithContext(f.Ctx)
	f.check(err)
	for _, msg := range f.heard(spy, inCore) {
		t.Errorf("the service was sent %s", msg.Data)
	}
}

func TestHeadersHarmNoOtherNodesEvents(t *testing.T) {
	f := start(t)
	honest, conn := f.Connect(api.RoleNode, victim), f.Connect(api.RoleNode, rogue)
	f.check(honest.PublishMsg(f.message(events.ProgressSubject(victim), events.TypeRunStarted, events.RunStarted{})))
	f.report(victim)

	finished := f.event(events.TypeRunFinished, victim, events.RunFinished{})
	for _, header := range []nats.Header{
		{"Nats-Rollup": {"all"}},
		{"Nats-Schedule": {"@every 1s"}, "Nats-Schedule-Target": {events.ProgressSubject(victim)}},
		{"Nats-Msg-Id": {rpc.Token(finished.Source + " " + finished.ID)}},
		{"Nats-Subject": {events.ProgressSubject(victim)}},
	} {
		f.check(conn.PublishMsg(&nats.Msg{Subject: events.ProgressSubject(rogue), Header: header, Data: []byte("forged")}))
		// The very event that the victim is about to send.
		ingest := f.message("bunraku.rpc.event.ingest.web", "bunraku.event.ingest.v1", []events.Event{finished})
		ingest.Header = header
		_, err := conn.RequestMsgWithContext(f.Ctx, ingest)
		f.check(err)
	}
	_, err := api.IngestEvents.Call(f.Ctx, rpc.NodeCaller(honest, victim), []events.Event{finished})
	f.check(err)

	for stream, subjects := range map[string][]string{
		events.StreamProgress: {events.ProgressSubject(victim)},
		events.StreamRecord:   {events.RecordSubject(events.TypeReportStored, victim), events.RecordSubject(events.TypeRunFinished, victim)},
	} {
		opened, err := f.js.Stream(f.Ctx, stream)
		f.check(err)
		for _, subject := range subjects {
			if msg, err := opened.GetLastMsgForSubject(f.Ctx, subject); err != nil || !strings.Contains(string(msg.Data), `"node":"web.web"`) {
				t.Errorf("the last message on %s is %+v, %v", subject, msg, err)
			}
		}
	}
}

func TestAChunkIsNeverTakenForACall(t *testing.T) {
	f := start(t)
	call := f.message("bunraku.rpc.report.ingest.web", "bunraku.report.ingest.v1", events.Report{RunID: uuid.NewString()})
	call.Header.Set("Content-Type", "application/octet-stream")
	reply, err := f.Connect(api.RoleNode, rogue).RequestMsgWithContext(f.Ctx, call)
	f.check(err)
	if !slices.Contains(strings.Split(string(reply.Data), `"`), "a chunk is not a call") {
		t.Errorf("got %s", reply.Data)
	}
}
