package core

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/model/secrets"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type unwrapKey struct{}

// OnUnwrap returns a context for a compile. The compile calls notify with each secret that code unwraps from a
// Sensitive value.
func OnUnwrap(ctx context.Context, notify func(plaintext string)) context.Context {
	return context.WithValue(ctx, unwrapKey{}, notify)
}

func unwrap(c *function.Call) (value.Value, error) {
	secret, isSensitive := c.Args[0].(value.Sensitive)
	notify, isWanted := c.Scope.Context().Value(unwrapKey{}).(func(string))
	if isSensitive && isWanted {
		for _, plaintext := range secrets.Unwrapped(secret.Unwrap()) {
			notify(plaintext)
		}
	}
	return applyLambda(c, unwrapped(c.Args[0]))
}
