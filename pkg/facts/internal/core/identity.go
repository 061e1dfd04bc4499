package core

import (
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func resolveIdentity(ctx context.Context, _ *machine, facts *value.Hash) {
	uid := os.Geteuid()
	gid := os.Getegid()
	facts.Put("identity", value.NewHash(5).
		Put("gid", value.Integer(gid)).
		Put("group", accountName(ctx, account.Groups(), gid, "identity.group")).
		Put("privileged", value.Boolean(uid == 0)).
		Put("uid", value.Integer(uid)).
		Put("user", accountName(ctx, account.Users(), uid, "identity.user")))
}

// accountName returns the value of a fact that names an account. It is the number if no account has that.
func accountName(ctx context.Context, accounts *account.Table, id int, fact string) value.Value {
	number := strconv.Itoa(id)
	found, err := accounts.Find(ctx, number)
	switch {
	case errors.Is(err, account.ErrLookup):
		return value.Unknown{Fact: fact, Cause: err.Error()}
	case err != nil:
		return value.String(number)
	}
	return value.String(found.Name)
}
