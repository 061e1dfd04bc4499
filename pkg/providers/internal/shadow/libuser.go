package shadow

import (
	"context"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
)

// AddLocally returns the command that creates a user or group with forcelocal. It runs nothing but
// a lookup. args is a useradd or groupadd command, and idOption is its option for the ID, -u or -g.
//
// Those programs refuse a name or ID that a directory service such as LDAP already has. In that case
// the command is rewritten for libuser's luseradd or lgroupadd. Otherwise it is returned unchanged.
func (t *Table) AddLocally(ctx context.Context, args []string, name, idOption string) ([]string, error) {
	getentArgs := []string{"--", name}
	i := slices.Index(args, idOption)
	hasID := i >= 0 && i+1 < len(args)
	allowsDuplicateID := slices.Contains(args, "-o")
	if hasID && !allowsDuplicateID {
		id := args[i+1]
		// libuser would accept an ID that a local account already has, so check that here.
		if slices.ContainsFunc(t.entries, func(e Entry) bool { return e.ID() == id }) {
			return nil, fmt.Errorf("the number %s is taken, and allowdupe is not set", id)
		}
		getentArgs = append(getentArgs, id)
	}
	existing, err := t.getent(ctx, getentArgs...)
	if err != nil || len(existing) == 0 {
		return args, err
	}
	// libuser's programs do not take -o (allow a duplicate ID) or -m (create the home directory).
	libuserArgs := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-o" || arg == "-m" })
	// libuser's programs are called luseradd and lgroupadd.
	libuserArgs[0] = "l" + libuserArgs[0]
	if err := tool.Require(ctx, libuserArgs[0]); err != nil {
		return nil, fmt.Errorf("a directory service has this name or number, so forcelocal needs libuser: %w", err)
	}
	return libuserArgs, nil
}
