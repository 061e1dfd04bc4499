package ca

import (
	"errors"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestAnAccountIsLentAgainOnlyOnceItsLeaseHasEnded(t *testing.T) {
	b := bustest.Start(t)
	open := func() *leases {
		service, err := bus.NewService(b.Ctx, b.Connect("ca"), "ca", b.Log)
		bustest.Check(t, err)
		t.Cleanup(service.Stop)
		var l leases
		bustest.Check(t, l.open(b.Ctx, service, "LEASES", "test", 0))
		return &l
	}
	named := func(name string) operator {
		return operator{pki.ID{Kind: pki.KindCredentials, Name: name}, api.RoleWatch}
	}
	one, other := open(), open()
	ages := map[int]time.Duration{5: leaseTime + time.Minute, 9: leaseTime + time.Hour, 11: leaseTime - time.Minute}
	for number := 1; number <= api.OperatorAccounts; number++ {
		account := api.OperatorAccount(number)
		_, err := one.Put(b.Ctx, account, lease{named(account), time.Now().Add(-ages[number])})
		bustest.Check(t, err)
	}

	for _, step := range []struct {
		instance   *leases
		name, want string
	}{{one, "first", "OPERATOR_9"}, {other, "second", "OPERATOR_5"}, {other, "first", "OPERATOR_9"}, {one, "OPERATOR_11", "OPERATOR_11"}} {
		if got, err := step.instance.take(b.Ctx, named(step.name)); err != nil || got != step.want {
			t.Errorf("%s got %q, %v, and not %s", step.name, got, err, step.want)
		}
	}
	if got, err := one.take(b.Ctx, named("OPERATOR_5")); !errors.Is(err, errNoAccount) {
		t.Errorf("an operator who returns to a full bus got %q, %v", got, err)
	}
	if err := one.renew(b.Ctx, "OPERATOR_9", named("OPERATOR_9")); !errors.Is(err, errLentToAnother) {
		t.Errorf("renewing a lease that has passed to another: %v", err)
	}
}
