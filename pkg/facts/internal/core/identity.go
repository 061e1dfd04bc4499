package core

import (
	"context"
	"os"

	"github.com/bunraku-project/bunraku/pkg/support/account"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func resolveIdentity(ctx context.Context, _ *machine, facts *value.Hash) {
	uid := os.Geteuid()
	gid := os.Getegid()
	facts.Put("identity", value.NewHash(5).
		Put("gid", value.Integer(gid)).
		Put("group", value.String(account.Groups().Name(ctx, gid))).
		Put("privileged", value.Boolean(uid == 0)).
		Put("uid", value.Integer(uid)).
		Put("user", value.String(account.Users().Name(ctx, uid))))
}
