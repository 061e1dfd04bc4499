package core

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/secrets"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type unwrapKey struct{}

// OnUnwrap returns a context for a compile, which then tells each secret that code takes out of a Sensitive value.
func OnUnwrap(ctx context.Context, tell func(plaintext string)) context.Context {
	return context.WithValue(ctx, unwrapKey{}, tell)
}

func unwrap(c *function.Call) (value.Value, error) {
	if tell, isWanted := c.Scope.Context().Value(unwrapKey{}).(func(string)); isWanted {
		for _, plaintext := range secrets.Followed(c.Args[0]) {
			tell(plaintext)
		}
	}
	return through(c, unwrapped(c.Args[0]))
}
