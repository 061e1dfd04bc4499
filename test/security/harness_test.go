// Package security checks what each role can and cannot do on a fleet's bus, with the
// real accounts and services. docs/internals/isolation.md states what it checks.
package security

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/services/bucket"
	"github.com/bunraku-project/bunraku/services/compiler"
	"github.com/bunraku-project/bunraku/services/dispatcher"
	"github.com/bunraku-project/bunraku/services/reporter"
)

// The rogue's name is both a prefix and a suffix of the victim's.
const rogue, victim = "web", "web.web"

// bucketSize limits the server's backups.
const bucketSize = 1 << 20

const site = `
node 'web.web' { file { '/secret': content => 'the password of web.web' } }
node default { }
`

type fleet struct {
	*fleettest.Fleet
	t *testing.T
	// services is the one connection that all of them answer on.
	services *nats.Conn
	js       jetstream.JetStream
}

func start(t *testing.T) *fleet {
	t.Parallel()
	f := &fleet{Fleet: fleettest.Start(t), t: t}
	code := t.TempDir()
	f.check(os.Mkdir(filepath.Join(code, "manifests"), 0o755))
	f.check(os.WriteFile(filepath.Join(code, "manifests", "site.pp"), []byte(site), 0o644))
	conn := f.Connect(api.RoleService, "services")
	keep := func(s interface{ Stop() }, err error) {
		f.check(err)
		t.Cleanup(s.Stop)
	}
	keep(reporter.Start(f.Ctx, reporter.Config{Conn: conn, Log: f.Log}))
	keep(bucket.Start(f.Ctx, bucket.Config{Conn: conn, Log: f.Log, Retention: &backupindex.Retention{MaxSize: bucketSize}}))
	keep(compiler.Start(f.Ctx, compiler.Config{Conn: conn, Log: f.Log, Environment: lang.Options{Dir: code, Schemas: providers.Schemas()}}))
	keep(dispatcher.Start(f.Ctx, dispatcher.Config{Conn: conn, Log: f.Log}))
	js, err := jetstream.New(conn)
	f.check(err)
	f.services, f.js = conn, js
	return f
}

func (f *fleet) check(err error) {
	f.t.Helper()
	bustest.Check(f.t, err)
}

func (f *fleet) node(name string) rpc.Caller {
	return rpc.NodeCaller(f.Connect(api.RoleNode, name), name)
}

func (f *fleet) listen(conn *nats.Conn, subject string) *nats.Subscription {
	f.t.Helper()
	sub, err := conn.SubscribeSync(subject)
	f.check(errors.Join(err, conn.Flush()))
	return sub
}

// heard returns what a subscription has been sent so far.
func (f *fleet) heard(conn *nats.Conn, sub *nats.Subscription) (messages []*nats.Msg) {
	f.t.Helper()
	f.check(conn.Flush())
	pending, _, err := sub.Pending()
	f.check(err)
	for range pending {
		msg, err := sub.NextMsgWithContext(f.Ctx)
		f.check(err)
		messages = append(messages, msg)
	}
	return messages
}

func (f *fleet) event(t events.Type, node string, payload any) events.Event {
	e, err := events.New(t, events.NodeSource(node), payload)
	f.check(err)
	e.Node, e.RunID = node, uuid.NewString()
	return e
}

func (f *fleet) message(subject string, t events.Type, payload any) *nats.Msg {
	msg, err := f.event(t, victim, payload).Message(subject)
	f.check(err)
	return msg
}

func (f *fleet) report(node string) {
	_, err := api.IngestReport.Call(f.Ctx, f.node(node), events.Report{RunID: uuid.NewString(), RunFinished: events.RunFinished{Status: events.StatusChanged}})
	f.check(err)
}
