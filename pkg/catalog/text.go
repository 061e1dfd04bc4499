package catalog

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// checkText refuses text that is not UTF-8 wherever an agent would be given something else in its place.
func (r *Resource) checkText() error {
	if !utf8.ValidString(r.Title) {
		return fmt.Errorf("the title of %s is not UTF-8, which a catalog cannot carry: give it another, and the name in a parameter", rawtext.Show(r.String()))
	}
	for i := range r.Parameters.Len() {
		if name, v := r.Parameters.At(i); defersStrayBytes(v) {
			return fmt.Errorf("%s: a Deferred call in %s has an argument that is not UTF-8, which a catalog carries only as Binary", r, name)
		}
	}
	return nil
}

func defersStrayBytes(v value.Value) bool {
	switch v := v.(type) {
	case value.Deferred:
		return !valuetree.IsUTF8(v)
	case value.Sensitive:
		return defersStrayBytes(v.Unwrap())
	case value.Array:
		return slices.ContainsFunc(v, defersStrayBytes)
	case *value.Hash:
		return slices.ContainsFunc(v.Values(), defersStrayBytes)
	}
	return false
}
