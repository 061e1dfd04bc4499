package catalog

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// checkText refuses a title or an argument of a Deferred call that is not UTF-8. The catalog's JSON could not give the
// agent the same string.
func (r *Resource) checkText() error {
	if !utf8.ValidString(r.Title) {
		const advice = "give it another, and the name in a parameter"
		return fmt.Errorf("the title of %s is not UTF-8, which a catalog cannot carry: %s", rawtext.Show(r.String()), advice)
	}
	for i := range r.Parameters.Len() {
		if name, v := r.Parameters.At(i); hasNonUTF8Deferred(v) {
			return fmt.Errorf("%s: a Deferred call in %s has an argument that is not UTF-8, which a catalog carries only as Binary", r, name)
		}
	}
	return nil
}

func hasNonUTF8Deferred(v value.Value) bool {
	switch v := v.(type) {
	case value.Deferred:
		return !valuetree.IsUTF8(v)
	case value.Sensitive:
		return hasNonUTF8Deferred(v.Unwrap())
	case value.Array:
		return slices.ContainsFunc(v, hasNonUTF8Deferred)
	case *value.Hash:
		return slices.ContainsFunc(v.Values(), hasNonUTF8Deferred)
	}
	return false
}
