package security

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// denied reports whether the server turned down what a client has just done on a subject.
func (f *fleet) denied(conn *nats.Conn, action, subject string) bool {
	f.t.Helper()
	f.check(conn.Flush())
	if action == "Publish" && strings.HasPrefix(subject, "bunraku.wake.") && strings.Contains(fmt.Sprint(conn.LastError()), `"nowhere.`) {
		// The nodes' account renames these subjects before the server looks at permissions.
		subject = strings.Replace(subject, "bunraku.wake.", "nowhere.", 1)
	}
	err := conn.LastError()
	return errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), action+` to "`+subject+`"`)
}

func TestEachRoleReachesOnlyItsOwnSubjects(t *testing.T) {
	f := start(t)
	const enrol, node, watch, run, admin = api.RoleEnrol, api.RoleNode, api.RoleWatch, api.RoleRun, api.RoleAdmin
	operators := []api.Role{watch, run, admin}
	publishers := map[string][]api.Role{
		"bunraku.enrol." + rpc.Token(rogue):                         {enrol},
		"bunraku.rpc.catalog.compile.web":                           {node},
		"bunraku.progress.web":                                      {node},
		"bunraku.admin.exports.list.web":                            operators,
		"bunraku.admin.alert.list.web":                              operators,
		"bunraku.admin.node.list.web":                               operators,
		"bunraku.admin.history.runs.web":                            operators,
		"bunraku.admin.backupindex.list.web":                        operators,
		"bunraku.admin.preview.compare.web":                         {admin},
		"bunraku.admin.preview.inputs.web":                          {admin},
		"bunraku.admin.preview.exports.web":                         {admin},
		"bunraku.admin.preview.query.web":                           {admin},
		"bunraku.admin.preview.get.web":                             {admin},
		"bunraku.admin.backup.read.web":                             {admin},
		"bunraku.admin.backup.get.web":                              {admin},
		"bunraku.admin.backup.prune.web":                            {admin},
		"bunraku.rpc.backup.list.web":                               {node},
		"bunraku.rpc.backup.read.web":                               {node},
		"bunraku.rpc.backup.read.web.web":                           nil,
		"bunraku.admin.console.login-watch.web":                     operators,
		"bunraku.admin.console.login-run.web":                       {run, admin},
		"bunraku.admin.console.login-admin.web":                     {admin},
		"bunraku.admin.console.login-watch.other":                   nil,
		"bunraku.admin.certificate.credentials.web":                 nil,
		"bunraku.admin.job.show.web":                                operators,
		"bunraku.jetstream.web.INFO":                                operators,
		"bunraku.admin.fleet.pause.web":                             {run, admin},
		"bunraku.admin.fleet.resume.web":                            {run, admin},
		"bunraku.admin.action.settle.web":                           {admin},
		"bunraku.delivery.web":                                      nil,
		"bunraku.request.run":                                       {run, admin},
		"bunraku.admin.job.request.web":                             {run, admin},
		"bunraku.admin.job.cancel.web":                              {run, admin},
		"bunraku.admin.certificate.purge.web":                       {admin},
		"bunraku.admin.inventory.forget.web":                        {admin},
		"bunraku.enrol." + rpc.Token(victim):                        nil,
		"bunraku.admin.delivery.compare.web":                        nil,
		"bunraku.rpc.catalog.compile.web.web":                       nil,
		"bunraku.rpc.content.read.web.web":                          nil,
		"bunraku.progress.web.web":                                  nil,
		"bunraku.wake.web.web":                                      nil,
		"bunraku.event.alert.raised.web":                            nil,
		"bunraku.admin.job.request.other":                           nil,
		"bunraku.admin.content.grant.web":                           nil,
		"bunraku.admin.node.put.web":                                nil,
		"bunraku.jetstream.other.INFO":                              nil,
		"$JS.API.INFO":                                              nil,
		"$JS.API.STREAM.PURGE.BUNRAKU_EVENTS":                       nil,
		"bunraku.ack.BUNRAKU_RUN_REQUESTS.dispatcher":               nil,
		"$JS.API.CONSUMER.MSG.NEXT.BUNRAKU_EVENTS.archive":          nil,
		"$JS.API.CONSUMER.MSG.NEXT.other.BUNRAKU_EVENTS.archive":    nil,
		"$JS.API.CONSUMER.MSG.NEXT.BUNRAKU_RUN_REQUESTS.dispatcher": nil,
		"$KV.BUNRAKU_ROLLOUTS.x":                                    nil,
		"$SYS.REQ.SERVER.PING":                                      nil,
		"$SYS.REQ.USER.AUTH":                                        nil,
		"_INBOX." + rpc.Token(victim) + ".x":                        nil,
	}
	subscribers := map[string][]api.Role{
		"bunraku.wake.web":         {node},
		"bunraku.event.>":          operators,
		"bunraku.progress.web.web": operators,
		// An operator's inboxes are in its own account, where no node's reply goes.
		"_INBOX." + rpc.Token(victim) + ".>": operators,
		">":                                  nil,
		"bunraku.wake.web.web":               nil,
		"bunraku.wake.>":                     nil,
		"bunraku.rpc.>":                      nil,
		"bunraku.admin.>":                    nil,
		"bunraku.enrol.*":                    nil,
		"bunraku.pulled.>":                   nil,
		"bunraku.store.>":                    nil,
		"$KV.>":                              nil,
		"$SYS.>":                             nil,
	}
	for _, role := range []api.Role{enrol, node, watch, run, admin} {
		conn := f.Connect(role, rogue)
		for subject, allowed := range publishers {
			f.check(conn.Publish(subject, nil))
			if denied := f.denied(conn, "Publish", subject); denied == slices.Contains(allowed, role) {
				t.Errorf("%s, publishing on %s: denied is %v", role, subject, denied)
			}
		}
		for subject, allowed := range subscribers {
			sub := f.listen(conn, subject)
			if denied := f.denied(conn, "Subscription", subject); denied == slices.Contains(allowed, role) {
				t.Errorf("%s, subscribing to %s: denied is %v", role, subject, denied)
			}
			f.check(sub.Unsubscribe())
		}
	}
}

func TestOnlyItsNodeSeesACatalogOrFacts(t *testing.T) {
	f := start(t)
	type ear struct {
		conn *nats.Conn
		sub  *nats.Subscription
	}
	thief := f.Connect(api.RoleNode, rogue)
	ears := []ear{{thief, f.listen(thief, "_INBOX."+rpc.Token(rogue)+".>")}}
	for _, role := range []api.Role{api.RoleWatch, api.RoleRun} {
		conn := f.Connect(role, string(role))
		for _, subject := range []string{"_INBOX.>", events.SubjectAllRecords, events.SubjectAllProgress} {
			ears = append(ears, ear{conn, f.listen(conn, subject)})
		}
	}
	compile := func(caller rpc.Caller, facts string) string {
		reply, err := api.CompileCatalog.Call(f.Ctx, caller, api.CatalogRequest{Run: api.Run{RunID: uuid.NewString()}, Facts: []byte(facts)})
		f.check(err)
		return string(reply.Catalog)
	}
	if own := compile(f.node(victim), `{"password":"in a fact"}`); !strings.Contains(own, "password") {
		t.Fatalf("the victim's own catalog is %s", own)
	}
	compile(rpc.NodeCaller(thief, rogue), `{"clientcert":"web.web","fqdn":"web.web","hostname":"web.web","trusted":{"certname":"web.web"}}`)
	heard := 0
	for _, e := range ears {
		for _, msg := range f.heard(e.conn, e.sub) {
			heard++
			if strings.Contains(string(msg.Data), "password") {
				t.Errorf("overheard on %s: %s", msg.Subject, msg.Data)
			}
		}
	}
	if heard < 5 {
		t.Errorf("heard only %d messages, of a catalog and two events for each operator", heard)
	}
}

func TestANodeCannotReadWhatAnotherHasStagedOrBackedUp(t *testing.T) {
	f := start(t)
	owner, thief := f.node(victim), f.Connect(api.RoleNode, rogue)
	upload, err := api.StoreBackup.Upload(f.Ctx, owner, strings.NewReader("the password"))
	f.check(err)
	backup := api.BackupRequest{Run: api.Run{RunID: uuid.NewString()}, Path: "/etc/shadow", Upload: upload}
	_, err = api.StoreBackup.Call(f.Ctx, owner, backup)
	f.check(err)

	reply, err := thief.RequestMsgWithContext(f.Ctx, f.message("bunraku.rpc.backup.get.web", "bunraku.backup.get.v1", upload))
	f.check(err)
	if !strings.Contains(string(reply.Data), "has no chunk") {
		t.Errorf("reading the transfer gave %s", reply.Data)
	}
	if _, err := api.StoreBackup.Call(f.Ctx, rpc.NodeCaller(thief, rogue), backup); !rpc.IsRefusal(err) {
		t.Errorf("claiming the backup by its digest: %v", err)
	}
	if chunk, err := api.ReadContent.Call(f.Ctx, rpc.NodeCaller(thief, rogue), api.ReadRequest{SHA256: upload.SHA256}); !rpc.IsRefusal(err) {
		t.Errorf("reading the backup gave %q, %v", chunk, err)
	}
}

func TestANodeSpeaksOnlyAsItself(t *testing.T) {
	f := start(t)
	sub, err := events.NewClient(f.Connect(api.RoleWatch, "watcher")).Subscribe(f.Ctx, events.Filter{})
	f.check(err)
	conn := f.Connect(api.RoleNode, rogue)
	caller := rpc.NodeCaller(conn, rogue)

	f.check(conn.PublishMsg(f.message(events.ProgressSubject(rogue), events.TypeAlertRaised, events.Alert{})))
	f.check(conn.PublishMsg(f.message(events.ProgressSubject(rogue), events.TypeRunStarted, events.RunStarted{})))
	if _, err := api.IngestEvents.Call(f.Ctx, caller, []events.Event{f.event(events.TypeJobFinished, victim, events.Job{})}); !rpc.IsRefusal(err) {
		t.Errorf("recording a service's event: %v", err)
	}
	_, err = api.IngestEvents.Call(f.Ctx, caller, []events.Event{f.event(events.TypeRunFinished, victim, events.RunFinished{})})
	f.check(err)
	_, err = api.IngestReport.Call(f.Ctx, caller, events.Report{Node: victim, RunID: uuid.NewString(), RunFinished: events.RunFinished{Status: events.StatusChanged}})
	f.check(err)

	var seen []string
	for len(seen) < 3 {
		e, err := sub.Next(f.Ctx)
		f.check(err)
		if strings.Contains(e.Node+e.Source+string(e.Data), victim) {
			t.Errorf("the victim is named in %+v", e)
		}
		if !strings.HasPrefix(e.Type.Name(), "node.") {
			seen = append(seen, e.Type.Name())
		}
	}
	if got := strings.Join(seen, " "); got != "run.started run.finished report.stored" {
		t.Errorf("a watcher saw %s", got)
	}
}

func TestARequestRecordsWhoAsked(t *testing.T) {
	f := start(t)
	request := events.RunRequest{Nodes: []string{victim}}
	watcher := events.NewClient(f.Connect(api.RoleWatch, "watcher"))
	if _, err := watcher.RequestRun(f.Ctx, request); !errors.Is(err, events.ErrRefused) {
		t.Errorf("a watcher's request: %v", err)
	}
	conn := f.Connect(api.RoleRun, "deploy")
	client := events.NewClient(conn)
	client.Source = events.OperatorSource("admin")
	job, err := client.RequestRun(f.Ctx, request)
	if err != nil || job.RequestedBy != "deploy" {
		t.Errorf("got %+v, %v", job, err)
	}
	if _, err := watcher.CancelJob(f.Ctx, job.JobID); !errors.Is(err, events.ErrRefused) {
		t.Errorf("a watcher's cancellation: %v", err)
	}
	if shown, err := watcher.Job(f.Ctx, job.JobID); err != nil || shown.State != events.JobRunning {
		t.Errorf("a watcher is shown %+v, %v", shown, err)
	}
	bare := &nats.Msg{Subject: events.SubjectRequestRun, Data: []byte(`{"nodes":["db"]}`), Header: nats.Header{"Nats-Request-Info": {`{"user":"admin","name":"admin"}`}}}
	reply, err := conn.RequestMsgWithContext(f.Ctx, bare)
	f.check(err)
	if !strings.Contains(string(reply.Data), `"requested_by":"(unattributed)"`) {
		t.Errorf("a bare request was answered with %s", reply.Data)
	}

	// Another node can neither take the victim's run, nor end it.
	_, err = api.NextRun.Call(f.Ctx, f.node(victim), api.NextRunRequest{})
	f.check(err)
	next, err := api.NextRun.Call(f.Ctx, f.node(rogue), api.NextRunRequest{Finished: &api.FinishedRun{JobID: job.JobID, State: events.NodeFailed}})
	f.check(err)
	if shown, err := watcher.Job(f.Ctx, job.JobID); err != nil || next.Pending != nil || len(shown.Nodes[events.NodeRunning]) != 1 {
		t.Errorf("the rogue got %+v, and left %+v, %v", next.Pending, shown, err)
	}
}

func TestACallBeyondTheRoleIsRefusedByName(t *testing.T) {
	f := start(t)
	watcher := rpc.OperatorCaller(f.Connect(api.RoleWatch, rogue), rogue)
	_, err := api.PauseFleet.Call(f.Ctx, watcher, api.PauseRequest{})
	if !rpc.IsRefusal(err) || !strings.Contains(err.Error(), "the role of these credentials") {
		t.Errorf("got %v", err)
	}
}
