package eval

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// IsFrozen implements [function.Scope].
func (c *compiler) IsFrozen(text value.Value) bool {
	isText := func(v value.Value) bool { return valuetree.IsOneObject(v, text) }
	isTitle := func(r *declaredResource) bool {
		if r.body == nil {
			return false
		}
		title := r.body.variables.Find("title")
		return title != nil && isText(*title)
	}
	isFact := func(name string) bool {
		facts := c.top.variables.Find(name)
		return facts != nil && valuetree.Contains(*facts, isText)
	}
	if c.loader.IsFrozenLiteral(text) || slices.ContainsFunc(c.resources, isTitle) {
		return true
	}
	return isFact("facts") || isFact("trusted") || isFact("server_facts")
}
