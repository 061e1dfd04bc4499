package secrets

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// The text of a Sensitive value is searched for outside its own resource only if its length is between these limits. A
// shorter one is often a common word, such as a user's name, and a longer one is a file that nothing quotes whole.
const (
	shortestTracked = 8
	longestTracked  = 64 << 10
)

// OfCatalog returns the secrets of a catalog: the values that were decrypted for it, and its Sensitive values.
func OfCatalog(c *catalog.Catalog) *Set {
	s := NewSet(c.Decrypted...)
	for _, r := range c.Resources {
		s.AddSensitive(r.Parameters)
	}
	return s
}

// AddSensitive adds the Sensitive values within a value.
func (s *Set) AddSensitive(holder value.Value) {
	for _, text := range SensitiveTexts(holder) {
		if isTracked(text) {
			s.Add(text)
		}
	}
}

func isTracked(text string) bool {
	return shortestTracked <= len(text) && len(text) <= longestTracked
}

// Unwrapped returns the texts to treat as secrets in a value that was unwrapped from a Sensitive. A hash's keys are
// left out, since they are words such as "password", which titles have too.
func Unwrapped(held value.Value) []string {
	var texts []string
	switch held := held.(type) {
	case value.String:
		if isTracked(string(held)) {
			texts = append(texts, string(held))
		}
	case value.Array:
		for _, element := range held {
			texts = append(texts, Unwrapped(element)...)
		}
	case *value.Hash:
		for _, element := range held.All() {
			texts = append(texts, Unwrapped(element)...)
		}
	}
	return texts
}

// SensitiveTexts returns all the text that Sensitive values hold within a value.
func SensitiveTexts(holder value.Value) []string {
	if !value.HasSensitive(holder) {
		return nil
	}
	var texts []string
	eachText(holder, false, func(text string, isSensitive bool) {
		if isSensitive {
			texts = append(texts, text)
		}
	})
	return texts
}

// HeldBy reports whether any text within a value quotes a secret.
func (s *Set) HeldBy(holder value.Value) bool {
	if s.IsEmpty() {
		return false
	}
	held := false
	eachText(holder, false, func(text string, _ bool) { held = held || s.QuotedIn(text) })
	return held
}

// eachText visits the text of each scalar in v. It skips undef and Booleans, which have too few values to be secrets.
func eachText(v value.Value, isSensitive bool, visit func(text string, isSensitive bool)) {
	switch v := v.(type) {
	case nil, value.Undef, value.Boolean:
	case value.Sensitive:
		eachText(v.Unwrap(), true, visit)
	case value.Binary:
		visit(string(v), isSensitive)
		visit(v.String(), isSensitive)
	case value.Deferred:
		eachText(v.Arguments, isSensitive, visit)
	case value.Array:
		for _, element := range v {
			eachText(element, isSensitive, visit)
		}
	case *value.Hash:
		for key, element := range v.All() {
			eachText(key, isSensitive, visit)
			eachText(element, isSensitive, visit)
		}
	default:
		visit(v.String(), isSensitive)
	}
}

// Held returns, sorted, the secrets that appear in the resources. Only these may be sent to whoever receives the
// resources.
func Held(secrets []string, resources ...*catalog.Resource) []string {
	if len(secrets) == 0 {
		return nil
	}
	all := slices.Concat(HeldByEach(secrets, resources)...)
	slices.Sort(all)
	return slices.Compact(all)
}

// HeldByEach is [Held] for each resource by itself.
func HeldByEach(secrets []string, resources []*catalog.Resource) [][]string {
	held := make([][]string, len(resources))
	if len(secrets) == 0 {
		return held
	}
	secrets = slices.Sorted(slices.Values(secrets))
	secrets = slices.Compact(secrets)
	// One search for all the secrets finds the few texts that then have to be searched for each secret by itself.
	all := NewSet(secrets...)
	alone := make([]*Set, len(secrets))
	for i, secret := range secrets {
		alone[i] = NewSet(secret)
	}
	for i, r := range resources {
		texts := all.textsQuoting(r)
		if len(texts) == 0 {
			continue
		}
		for n, secret := range secrets {
			if slices.ContainsFunc(texts, alone[n].QuotedIn) {
				held[i] = append(held[i], secret)
			}
		}
	}
	return held
}

// textsQuoting returns the texts in a resource's title and parameters that hold some secret.
func (s *Set) textsQuoting(r *catalog.Resource) []string {
	var texts []string
	note := func(text string, _ bool) {
		if s.QuotedIn(text) {
			texts = append(texts, text)
		}
	}
	note(r.Title, false)
	for _, given := range r.Parameters.All() {
		eachText(given, false, note)
	}
	return texts
}
