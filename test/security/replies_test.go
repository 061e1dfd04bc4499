package security

import (
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
)

func TestOperatorsCannotReadEachOthersReplies(t *testing.T) {
	f := start(t)
	// A stock client has no inbox prefix of its own.
	stock := nats.CustomInboxPrefix("_INBOX")
	asker := f.Connect(api.RoleAdmin, "asker", stock)
	colleague := f.Connect(api.RoleAdmin, "colleague", stock)
	namesake := f.Connect(api.RoleWatch, "asker", stock)
	ears := map[*nats.Conn]*nats.Subscription{}
	for _, conn := range []*nats.Conn{asker, colleague, namesake} {
		ears[conn] = f.listen(conn, "_INBOX.>")
	}

	_, err := api.CreateToken.Call(f.Ctx, rpc.OperatorCaller(asker, "asker"), api.TokenRequest{})
	f.check(err)
	if len(f.heard(asker, ears[asker])) == 0 {
		t.Fatal("listening to every inbox does not even hear one's own reply")
	}
	for _, conn := range []*nats.Conn{colleague, namesake} {
		for _, msg := range f.heard(conn, ears[conn]) {
			t.Errorf("overheard %s", msg.Data)
		}
	}
}

func TestEveryOperatorsAccountServesAndNoneIsShared(t *testing.T) {
	f := start(t)
	for number := range api.OperatorAccounts {
		name := fmt.Sprint("operator", number)
		conn := f.Connect(api.RoleWatch, name)
		_, err := conn.RequestWithContext(f.Ctx, events.JetStreamPrefix(name)+".INFO", nil)
		f.check(err)
		conn.Close()
	}
	if _, err := fleettest.Dial(f.Ctx, f.URL(), "late", f.Log, f.Options(api.RoleWatch, "late")...); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("one more than there are accounts for: %v", err)
	}
	f.Connect(api.RoleWatch, "operator0")
	_, err := api.ListNodes.Call(f.Ctx, rpc.OperatorCaller(f.Connect(api.RoleAdmin, "rescuer"), "rescuer"), events.RunRequest{})
	f.check(err)
}

func TestAnAdminGetsInWhileNoLeaseCanBeStored(t *testing.T) {
	f := start(t)
	leases, err := f.js.Stream(f.Ctx, "KV_BUNRAKU_LEASES")
	f.check(err)
	usual := leases.CachedInfo().Config
	unwritable := usual
	unwritable.MaxMsgSize = 1
	_, err = f.js.UpdateStream(f.Ctx, unwritable)
	f.check(err)

	moved := make(chan struct{}, 1)
	admin := f.Connect(api.RoleAdmin, "rescuer", nats.ReconnectHandler(func(*nats.Conn) { moved <- struct{}{} }))
	_, err = api.ListNodes.Call(f.Ctx, rpc.OperatorCaller(admin, "rescuer"), events.RunRequest{})
	f.check(err)
	if _, err := bus.Connect(f.URL(), "watcher", f.Log, f.Options(api.RoleWatch, "watcher")...); !errors.Is(err, bus.ErrUndecided) {
		t.Errorf("a watcher, who may not share with admins, got %v", err)
	}

	_, err = f.js.UpdateStream(f.Ctx, usual)
	f.check(err)
	select {
	case <-moved:
	case <-f.Ctx.Done():
		t.Fatal("the admin was not moved to an account of its own")
	}
}
