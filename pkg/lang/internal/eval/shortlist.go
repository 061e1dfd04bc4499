package eval

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// With more collectors than this, an index costs less than testing every resource for each.
const unindexedCollectors = 32

// clue is a test of the form attribute == 'text' that all that a query matches must pass. The zero clue says nothing.
type clue struct{ attribute, lowerText string }

func clueOf(attribute string, operator syntax.Operator, wanted value.Value) clue {
	if text, ok := wanted.(value.String); ok && operator == "==" {
		return clue{attribute, strings.ToLower(string(text))}
	}
	return clue{}
}

// shortlists finds the resources that may fit a clue. It holds for one round of the collectors.
type shortlists struct {
	indexes map[indexName]*attributeIndex
	// unusable names the attributes that have changed in this round, or whose values cannot be indexed.
	unusable map[string]bool
}

type indexName struct{ typeName, attribute string }

type attributeIndex struct {
	byText map[string][]*declared
	// covered counts the resources that it has seen. Collecting exports adds more.
	covered int
}

func newShortlists() *shortlists {
	return &shortlists{indexes: map[indexName]*attributeIndex{}, unusable: map[string]bool{}}
}

// narrow returns, in their order, those of a type's resources that the collector needs to test.
func (s *shortlists) narrow(resources []*declared, c *collector) []*declared {
	attribute := c.query.clue.attribute
	if attribute == "" || s.unusable[attribute] {
		return resources
	}
	index := s.indexes[indexName{c.kind.name, attribute}]
	if index == nil {
		index = &attributeIndex{byText: map[string][]*declared{}}
		s.indexes[indexName{c.kind.name, attribute}] = index
	}
	for ; index.covered < len(resources); index.covered++ {
		if !index.add(resources[index.covered], attribute) {
			s.unusable[attribute] = true
			return resources
		}
	}
	return index.byText[c.query.clue.lowerText]
}

// overridden notes that a collector has set some attributes.
func (s *shortlists) overridden(attributes []attribute) {
	for _, a := range attributes {
		s.unusable[a.name()] = true
	}
}

// add reports false for a value, such as a Timestamp, that can equal texts other than its own.
func (x *attributeIndex) add(r *declared, attribute string) bool {
	if attribute == "tag" {
		for holder := r; holder != nil; holder = holder.container() {
			for _, tag := range holder.tags.names {
				x.file(r, tag)
			}
		}
		return true
	}
	for _, v := range value.Flatten(r.queried(attribute)) {
		switch v := v.(type) {
		case value.String:
			x.file(r, strings.ToLower(string(v)))
		case value.Ordered:
			return false
		}
	}
	return true
}

func (x *attributeIndex) file(r *declared, text string) {
	if list := x.byText[text]; len(list) == 0 || list[len(list)-1] != r {
		x.byText[text] = append(list, r)
	}
}
