package core

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/model/secrets"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type unwrapKey struct{}

// OnUnwrap returns a context for a compile, which then tells each secret that code takes out of a Sensitive value.
func OnUnwrap(ctx context.Context, tell func(plaintext string)) context.Context {
	return context.WithValue(ctx, unwrapKey{}, tell)
}

func unwrap(c *function.Call) (value.Value, error) {
	secret, isSensitive := c.Args[0].(value.Sensitive)
	tell, isWanted := c.Scope.Context().Value(unwrapKey{}).(func(string))
	if isSensitive && isWanted {
		for _, plaintext := range secrets.Unwrapped(secret.Unwrap()) {
			tell(plaintext)
		}
	}
	return through(c, unwrapped(c.Args[0]))
}
