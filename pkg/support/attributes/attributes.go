// Package attributes reads the parameters of a resource as the Go values that a provider
// needs, and writes the error messages for those that are not valid.
//
// A [Reader] unwraps secrets, since a provider needs them, and never quotes one in an error.
package attributes

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Reader reads parameters. After an invalid one it goes on with defaults, so a
// provider can read them all and check [Reader.Err] once.
type Reader struct {
	parameters *value.Hash
	err        error
}

// Read returns a reader of parameters.
func Read(parameters *value.Hash) *Reader { return &Reader{parameters: parameters} }

// Err returns the first error that was recorded.
func (r *Reader) Err() error { return r.err }

// Fail records an error, unless there is one already.
func (r *Reader) Fail(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// Refuse records the error "NAME must be WANTED, not VALUE", where wanted is a phrase such as "an absolute path".
func (r *Reader) Refuse(name, wanted string) {
	given, found := r.parameters.Lookup(name)
	if !found || value.HasSensitive(given) {
		r.Fail("%s must be %s", name, wanted)
		return
	}
	r.Fail("%s must be %s, not %s", name, wanted, rubytext.Inspect(given))
}

// Has reports whether a parameter is given.
func (r *Reader) Has(name string) bool {
	_, found := r.parameters.Lookup(name)
	return found
}

// Sensitive reports whether any of the parameters holds a secret.
func (r *Reader) Sensitive(names ...string) bool {
	for _, name := range names {
		if given, _ := r.parameters.Lookup(name); value.HasSensitive(given) {
			return true
		}
	}
	return false
}

// Value returns a parameter with its secrets unwrapped and Binary values as strings of their bytes, or undef.
func (r *Reader) Value(name string) value.Value {
	given, _ := r.parameters.Lookup(name)
	return unwrap(given)
}

func unwrap(v value.Value) value.Value {
	return valuetree.Map(v, func(v value.Value) value.Value {
		switch v := v.(type) {
		case value.Sensitive:
			return unwrap(v.Unwrap())
		case value.Binary:
			return value.String(v)
		}
		return v
	})
}

func (r *Reader) text(name string, v value.Value) string {
	switch v.(type) {
	case value.String, value.Integer, value.Float, value.Boolean:
		return v.String()
	}
	r.Refuse(name, "a string")
	return ""
}

// Text returns a string, number or boolean as text. An array of one element stands for that element.
func (r *Reader) Text(name, fallback string) string {
	v := r.Value(name)
	if list, ok := v.(value.Array); ok && len(list) == 1 {
		v = list[0]
	}
	if value.IsUndef(v) {
		return fallback
	}
	return r.text(name, v)
}

// Texts returns one value, or an array of any depth, as texts. It leaves out undef.
func (r *Reader) Texts(name string) []string {
	switch v := r.Value(name).(type) {
	case value.Undef:
		return nil
	case value.Array:
		var texts []string
		for _, element := range value.Flatten(v...) {
			if !value.IsUndef(element) {
				texts = append(texts, r.text(name, element))
			}
		}
		return texts
	default:
		return []string{r.text(name, v)}
	}
}

// Choice returns a parameter that must be one of the given words. The first word is the default. If that word is empty, it is only the
// default, and a manifest may not give it.
func (r *Reader) Choice(name string, words ...string) string {
	if !r.Has(name) {
		return words[0]
	}
	allowed := words
	if words[0] == "" {
		allowed = words[1:]
	}
	word := r.Text(name, "")
	if !slices.Contains(allowed, word) {
		r.Refuse(name, "one of "+strings.Join(allowed, ", "))
		return words[0]
	}
	return word
}

// Bool returns a boolean, which may be spelled true, false, yes or no.
func (r *Reader) Bool(name string, fallback bool) bool {
	if !r.Has(name) {
		return fallback
	}
	switch strings.ToLower(r.Text(name, "")) {
	case "true", "yes":
		return true
	case "false", "no":
		return false
	}
	r.Refuse(name, "true or false")
	return fallback
}

// Int returns a whole number of at least least, which may be given as a string.
func (r *Reader) Int(name string, fallback, least int) int {
	if !r.Has(name) {
		return fallback
	}
	n, err := strconv.Atoi(r.Text(name, ""))
	if err != nil || n < least {
		r.Refuse(name, fmt.Sprintf("a whole number from %d up", least))
		return fallback
	}
	return n
}

// Seconds returns a number of seconds, which may have a fraction and a sign, and be given as a string.
func (r *Reader) Seconds(name string, fallback time.Duration) time.Duration {
	if !r.Has(name) {
		return fallback
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(r.Text(name, "")), 64)
	if err != nil || math.IsNaN(seconds) {
		r.Refuse(name, "a number of seconds")
		return fallback
	}
	// The limit is about 30 years, and so well within what a Duration holds.
	const longest = 1e9
	seconds = max(min(seconds, longest), -longest)
	return time.Duration(seconds * float64(time.Second))
}
