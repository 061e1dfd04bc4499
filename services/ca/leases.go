package ca

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/identity/pki"
)

const (
	// A lease is renewed once it is renewAfter old. So an account is lent again no sooner than twenty
	// minutes after its operator has left, when no reply to that operator can still be on its way.
	leaseTime  = 30 * time.Minute
	renewAfter = 10 * time.Minute
	// renewalTimeout is less than the two seconds for which a client waits to be admitted.
	renewalTimeout = time.Second
)

var (
	errLentToAnother = errors.New("the account is lent to another operator")
	errNoAccount     = fmt.Errorf("the bus is at its limit of %d operators in %.0f minutes", api.OperatorAccounts, leaseTime.Minutes())
)

// operator identifies the connections that may share an account: those with the same name and the same role.
type operator struct {
	ID   pki.ID   `json:"id"`
	Role api.Role `json:"role"`
}

// lease says which operator an account is lent to.
type lease struct {
	Operator operator  `json:"operator"`
	Renewed  time.Time `json:"renewed"`
}

func (l lease) expiry() time.Time { return l.Renewed.Add(leaseTime) }

func (l lease) isFreshFor(o operator) bool {
	return l.Operator == o && time.Since(l.Renewed) < renewAfter
}

// leases lends each operator a NATS account of its own, so that none sees the replies to another. The accounts are a fixed
// list, since a stock nats-server takes them from its configuration.
type leases struct{ mirror[lease] }

// find answers from memory. It returns no account if the operator has none.
func (l *leases) find(o operator) (account string, isFresh bool) {
	for number := 1; number <= api.OperatorAccounts; number++ {
		account := api.OperatorAccount(number)
		if current := l.known(account); current.Operator == o {
			return account, current.isFreshFor(o)
		}
	}
	return "", false
}

// take returns the operator's account, or else lends it the one that has been unused for longest.
func (l *leases) take(ctx context.Context, o operator) (string, error) {
	if account, _ := l.find(o); account != "" {
		// If the store cannot be written, an admin must still get in to see why. The sweep renews later.
		if err := l.renew(ctx, account, o); !errors.Is(err, errLentToAnother) {
			return account, nil
		}
	}
	// Another instance may lend the chosen account first. Then this chooses again.
	for {
		if err := l.follower.CatchUp(ctx); err != nil {
			return "", err
		}
		account, _ := l.find(o)
		if account == "" {
			account = l.longestUnused()
		}
		if account == "" {
			return "", errNoAccount
		}
		if err := l.write(ctx, account, o); !errors.Is(err, errLentToAnother) {
			return account, err
		}
	}
}

// takeOrShare is [leases.take], but gives an admin the shared account if none can be lent. An admin must always get
// in, to see why the store cannot be written or to revoke whoever holds all the accounts. Sharing exposes nothing new,
// since an admin can make any credentials.
func (l *leases) takeOrShare(ctx context.Context, o operator) (string, error) {
	if o.Role != api.RoleAdmin {
		return l.take(ctx, o)
	}
	ctx, cancel := context.WithTimeout(ctx, renewalTimeout)
	defer cancel()
	if account, err := l.take(ctx, o); err == nil {
		return account, nil
	}
	return api.SharedAdminAccount, nil
}

// longestUnused returns the free account whose lease ended first, or "" if all are lent.
func (l *leases) longestUnused() string {
	var found string
	var oldest lease
	for number := 1; number <= api.OperatorAccounts; number++ {
		account := api.OperatorAccount(number)
		current := l.known(account)
		isOldest := found == "" || current.Renewed.Before(oldest.Renewed)
		if isOldest && !isLive(current) {
			found = account
			oldest = current
		}
	}
	return found
}

// renew extends a lease, unless that was done lately.
func (l *leases) renew(ctx context.Context, account string, o operator) error {
	if l.known(account).isFreshFor(o) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, renewalTimeout)
	defer cancel()
	return l.write(ctx, account, o)
}

// write stores a lease, and returns once the copy in memory has it too.
func (l *leases) write(ctx context.Context, account string, o operator) error {
	_, err := l.Update(ctx, account, func(current *lease, _ bool) (bool, error) {
		if current.Operator != o && isLive(*current) {
			return false, errLentToAnother
		}
		if current.isFreshFor(o) {
			return false, nil
		}
		*current = lease{Operator: o, Renewed: time.Now().UTC()}
		return true, nil
	})
	if err != nil {
		return err
	}
	return l.follower.CatchUp(ctx)
}
