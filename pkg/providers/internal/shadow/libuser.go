package shadow

import (
	"context"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
)

// AddLocally adapts the start of a useradd or groupadd command for forcelocal. Those refuse a name or
// number that a directory service has, so that case, and only that, goes to libuser's program.
func (t *Table) AddLocally(ctx context.Context, args []string, name, idOption string) ([]string, error) {
	keys := []string{"--", name}
	if i := slices.Index(args, idOption); i >= 0 && i+1 < len(args) && !slices.Contains(args, "-o") {
		id := args[i+1]
		// libuser does not check this itself.
		if slices.ContainsFunc(t.entries, func(e Entry) bool { return e.ID() == id }) {
			return nil, fmt.Errorf("the number %s is taken, and allowdupe is not set", id)
		}
		keys = append(keys, id)
	}
	if known, err := t.getent(ctx, keys...); err != nil || len(known) == 0 {
		return args, err
	}
	local := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-o" || arg == "-m" })
	local[0] = "l" + local[0]
	if err := tool.Require(local[0]); err != nil {
		return nil, fmt.Errorf("a directory service has this name or number, so forcelocal needs libuser: %w", err)
	}
	return local, nil
}
