package secrets

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
)

// Titles masks decrypted secrets in the resource titles of one catalog. Titles that would be equal once masked are
// numbered, to keep them apart.
type Titles struct {
	decrypted *Set
	shown     map[catalog.Ref]catalog.Ref
	// uses counts the resources that each masked title stands for.
	uses map[catalog.Ref]int
	// lowerCase holds, in lower case, the original titles that were masked. That is how their tags are spelled.
	lowerCase map[string]bool
}

// NewTitles returns the titles of a catalog. It numbers equal masked titles in the catalog's order, so that the server
// and the node agree on them.
func NewTitles(c *catalog.Catalog) *Titles {
	t := &Titles{
		decrypted: NewSet(c.Decrypted...),
		shown:     map[catalog.Ref]catalog.Ref{},
		uses:      map[catalog.Ref]int{},
		lowerCase: map[string]bool{},
	}
	for _, r := range c.Resources {
		t.Ref(r.Ref)
	}
	return t
}

// Ref returns the name under which a resource may be shown.
func (t *Titles) Ref(ref catalog.Ref) catalog.Ref {
	if shown, known := t.shown[ref]; known {
		return shown
	}
	// The names of classes and nodes are written in the code.
	if ref.Type == "Class" || ref.Type == "Node" || !t.decrypted.QuotedIn(ref.Title) {
		return ref
	}
	shown := catalog.Ref{Type: ref.Type, Title: t.decrypted.Mask(ref.Title)}
	t.uses[shown]++
	if number := t.uses[shown]; number > 1 {
		shown.Title = fmt.Sprintf("%s (%d)", shown.Title, number)
	}
	t.shown[ref] = shown
	t.lowerCase[strings.ToLower(ref.Title)] = true
	return shown
}

// Name is [Titles.Ref] for a reference that is written out.
func (t *Titles) Name(name string) string {
	if !t.decrypted.QuotedIn(name) && len(t.shown) == 0 {
		return name
	}
	ref, isRef := catalog.ParseRef(name)
	if !isRef {
		return t.decrypted.MaskName(name)
	}
	if shown := t.Ref(ref); shown != ref {
		return shown.String()
	}
	return name
}

// Tags returns the tags without those that would reveal a masked title.
func (t *Titles) Tags(tags []string) []string {
	givesAway := func(tag string) bool { return t.lowerCase[tag] }
	if !slices.ContainsFunc(tags, givesAway) {
		return tags
	}
	return slices.DeleteFunc(slices.Clone(tags), givesAway)
}
