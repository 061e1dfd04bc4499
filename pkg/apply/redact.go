package apply

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	redacted = "[redacted]"
	// Blanking anything shorter would garble a message, and by that give the secret away.
	shortestSecret = 4
)

func (n *node) isSecret(p *resource.Property) bool {
	given, _ := n.Parameters.Lookup(p.Name)
	return p.Sensitive || value.HasSensitive(given) || value.HasSensitive(p.Current) || value.HasSensitive(p.Desired)
}

func reveal(v value.Value) value.Value {
	if secret, ok := v.(value.Sensitive); ok {
		return secret.Unwrap()
	}
	return v
}

// redact blanks the secrets of n, and of the resources that it stems from. Providers
// keep secrets out of what they say; this catches what others' errors quote.
func (n *node) redact(text string) string {
	for ; n != nil; n = n.generator {
		text = redact(text, n.Parameters)
	}
	return text
}

func redact(text string, holder value.Value) string {
	if text == "" || !value.HasSensitive(holder) {
		return text
	}
	secrets := appendSecrets(nil, holder, false)
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, redacted)
	}
	return text
}

// appendSecrets gives each line by itself, since output is passed on by the line.
func appendSecrets(secrets []string, v value.Value, secret bool) []string {
	switch v := v.(type) {
	case value.Sensitive:
		return appendSecrets(secrets, v.Unwrap(), true)
	case value.Binary:
		return appendSecrets(secrets, value.Strings(string(v), v.String()), secret)
	case value.Deferred:
		return appendSecrets(secrets, v.Arguments, secret)
	case *value.Hash:
		return appendSecrets(secrets, v.Pairs(), secret)
	case value.Array:
		for _, element := range v {
			secrets = appendSecrets(secrets, element, secret)
		}
	default:
		if !secret {
			break
		}
		for line := range strings.Lines(v.String()) {
			if line = strings.TrimSpace(line); len(line) >= shortestSecret {
				secrets = append(secrets, line)
			}
		}
	}
	return secrets
}
