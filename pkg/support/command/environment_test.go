//go:build unix

package command_test

import (
	"context"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/support/command"
)

func TestChangesLastForOneRun(t *testing.T) {
	t.Setenv("KEPT", "kept")
	t.Setenv("REPLACED", "old")
	t.Setenv("REMOVED", "old")
	printed := func(ctx context.Context) string {
		result, err := command.Command{Args: command.Shell(`printf %s "$KEPT $REPLACED ${REMOVED-unset} ${ADDED-unset} ${HOME-unset}"`)}.Run(ctx)
		if err != nil {
			t.Fatal(err)
		}
		return result.Output + " " + command.Getenv(ctx, "REPLACED") + " " + command.Getenv(ctx, "REMOVED")
	}

	first := command.WithEnvironment(t.Context())
	command.SetChanges(first, command.Changes{"REPLACED": new("new"), "REMOVED": nil, "ADDED": new("a=b"), "HOME": new("/new")})
	if got, want := printed(first), "kept new unset a=b unset new "; got != want {
		t.Errorf("the run that made the changes sees %q, want %q", got, want)
	}
	for _, other := range []context.Context{t.Context(), command.WithEnvironment(t.Context())} {
		if got, want := printed(other), "kept old old unset unset old old"; got != want {
			t.Errorf("another context sees %q, want %q", got, want)
		}
	}
}
