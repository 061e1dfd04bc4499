package catalog

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/internal/model/richdata"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// ParameterChange is how one parameter differs.
type ParameterChange struct {
	Name string
	// From and To are nil where the parameter is not set.
	From, To value.Value
	// Redacted says that From and To are placeholders. That happens if either value is or holds a secret, if either
	// contains a secret from elsewhere in the catalogs, or if show_diff hides the parameter.
	Redacted bool
}

type parameterChangeJSON struct {
	Name     string          `json:"name"`
	From     json.RawMessage `json:"from,omitempty"`
	To       json.RawMessage `json:"to,omitempty"`
	Redacted bool            `json:"redacted,omitempty"`
}

// MarshalJSON writes the values as a catalog would.
func (c ParameterChange) MarshalJSON() ([]byte, error) {
	encode := func(v value.Value) []byte {
		if v == nil {
			return nil
		}
		return value.AppendJSON(nil, richdata.Encode(v))
	}
	return json.Marshal(parameterChangeJSON{Name: c.Name, From: encode(c.From), To: encode(c.To), Redacted: c.Redacted})
}

// UnmarshalJSON undoes [ParameterChange.MarshalJSON].
func (c *ParameterChange) UnmarshalJSON(data []byte) (err error) {
	var wire parameterChangeJSON
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	decode := func(data []byte) (value.Value, error) {
		if data == nil {
			return nil, nil
		}
		parsed, err := value.ParseJSON(data)
		if err != nil {
			return nil, err
		}
		return richdata.Decode(parsed)
	}
	*c = ParameterChange{Name: wire.Name, Redacted: wire.Redacted}
	if c.From, err = decode(wire.From); err == nil {
		c.To, err = decode(wire.To)
	}
	return err
}

func diffParameters(from, to *Resource, secrets *secrets) []ParameterChange {
	var changes []ParameterChange
	for name, old := range from.Parameters.All() {
		if now, kept := to.Parameters.Get(name); !kept {
			changes = append(changes, ParameterChange{Name: name.String(), From: old})
		} else if !same(old, now) {
			changes = append(changes, ParameterChange{Name: name.String(), From: old, To: now})
		}
	}
	for name, now := range to.Parameters.All() {
		if _, existed := from.Parameters.Get(name); !existed {
			changes = append(changes, ParameterChange{Name: name.String(), To: now})
		}
	}
	for i := range changes {
		c := &changes[i]
		c.Redacted = secrets.hides(from, c.Name, c.From) || secrets.hides(to, c.Name, c.To)
		if c.Redacted {
			c.From = placeholder(c.From)
			c.To = placeholder(c.To)
		}
	}
	slices.SortFunc(changes, func(a, b ParameterChange) int { return strings.Compare(a.Name, b.Name) })
	return changes
}

func placeholder(v value.Value) value.Value {
	if v == nil {
		return nil
	}
	return value.String("[redacted]")
}

// shortestQuotedSecret keeps a password such as "*" from hiding every value with that character.
const shortestQuotedSecret = 6

// secrets decides which values a difference must not show.
type secrets struct {
	isSecret func(typeName, parameter string) bool
	// texts returns the secrets of both catalogs. They are looked for in all values, since a class is often given a secret
	// in the clear and only then wraps it in Sensitive.
	texts func() []string
}

func newSecrets(from, to *Catalog, isSecret func(typeName, parameter string) bool) *secrets {
	if isSecret == nil {
		isSecret = func(string, string) bool { return false }
	}
	texts := sync.OnceValue(func() []string {
		return secretTexts(slices.Concat(from.Resources, to.Resources), isSecret)
	})
	return &secrets{isSecret: isSecret, texts: texts}
}

// secretTexts returns, sorted, the secret strings in the resources that are long enough to search for.
func secretTexts(resources []*Resource, isSecret func(typeName, parameter string) bool) []string {
	var texts []string
	// It returns false so that anyLeaf goes on to every leaf.
	collect := func(leaf value.Value, secret bool) bool {
		text, isText := leaf.(value.String)
		if secret && isText && len(text) >= shortestQuotedSecret {
			texts = append(texts, string(text))
		}
		return false
	}
	for _, r := range resources {
		for name, v := range r.Parameters.All() {
			anyLeaf(v, isSecret(r.Type, name.String()), collect)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// hides reports whether a value of a resource's parameter must be redacted.

func (s *secrets) hides(r *Resource, parameter string, v value.Value) bool {
	if v == nil {
		return false
	}
	shown, _ := r.Parameters.Lookup("show_diff")
	if parameter == "content" || parameter == "value" {
		if slices.Contains([]string{"false", "no", "md5"}, shown.String()) {
			return true
		}
	}
	if s.isSecret(r.Type, parameter) {
		return true
	}
	return anyLeaf(v, false, func(leaf value.Value, secret bool) bool {
		if secret {
			return true
		}
		text, _ := leaf.(value.String)
		return slices.ContainsFunc(s.texts(), func(known string) bool { return strings.Contains(string(text), known) })
	})
}

// anyLeaf reports whether any scalar in v passes the test. The test is also told whether that scalar is part of a
// secret.
func anyLeaf(v value.Value, secret bool, test func(leaf value.Value, secret bool) bool) bool {
	switch v := v.(type) {
	case value.Sensitive:
		return test(v, true) || anyLeaf(v.Unwrap(), true, test)
	case value.Array:
		return slices.ContainsFunc(v, func(element value.Value) bool { return anyLeaf(element, secret, test) })
	case *value.Hash:
		// The keys of a secret hash are mostly plain words, which other values may well hold.
		return anyLeaf(v.Keys(), false, test) || anyLeaf(v.Values(), secret, test)
	case value.Rich:
		return anyLeaf(v.RichData(), secret, test)
	}
	return test(v, secret)
}
