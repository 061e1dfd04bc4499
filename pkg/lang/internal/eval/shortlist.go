package eval

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// With more collectors than this, an index costs less than testing every resource for each.
const unindexedCollectors = 32

// indexHint is a test of the form attribute == 'text' that every match of a query must pass, so an index can find the
// candidates. The zero indexHint means that the query has no such test.
type indexHint struct{ attribute, lowerText string }

func indexHintOf(attribute string, operator syntax.Operator, wanted value.Value) indexHint {
	if text, ok := wanted.(value.String); ok && operator == "==" {
		return indexHint{attribute: attribute, lowerText: strings.ToLower(string(text))}
	}
	return indexHint{}
}

// collectorIndexes finds the resources that may pass an indexHint. It is valid for one round of the collectors.
type collectorIndexes struct {
	indexes map[indexName]*attributeIndex
	// unusable names the attributes that have changed in this round, or whose values cannot be indexed.
	unusable map[string]bool
}

type indexName struct{ typeName, attribute string }

type attributeIndex struct {
	byText map[string][]*declaredResource
	// covered counts the resources that it has seen. Collecting exports adds more.
	covered int
}

func newCollectorIndexes() *collectorIndexes {
	return &collectorIndexes{indexes: map[indexName]*attributeIndex{}, unusable: map[string]bool{}}
}

// narrow returns, in order, the resources of a type that the collector needs to test.
func (s *collectorIndexes) narrow(resources []*declaredResource, c *collector) []*declaredResource {
	attribute := c.query.indexHint.attribute
	if attribute == "" || s.unusable[attribute] {
		return resources
	}
	name := indexName{typeName: c.kind.name, attribute: attribute}
	index := s.indexes[name]
	if index == nil {
		index = &attributeIndex{byText: map[string][]*declaredResource{}}
		s.indexes[name] = index
	}
	for ; index.covered < len(resources); index.covered++ {
		if !index.add(resources[index.covered], attribute) {
			s.unusable[attribute] = true
			return resources
		}
	}
	return index.byText[c.query.indexHint.lowerText]
}

// overridden notes that a collector has set some attributes.
func (s *collectorIndexes) overridden(attributes []attribute) {
	for _, a := range attributes {
		s.unusable[a.name()] = true
	}
}

// add indexes a resource. It reports false if the attribute cannot be indexed because its value, such as a Timestamp,
// can equal texts other than its own.
func (x *attributeIndex) add(r *declaredResource, attribute string) bool {
	if attribute == "tag" {
		for holder := r; holder != nil; holder = holder.container() {
			for _, tag := range holder.tags.names {
				x.insert(r, tag)
			}
		}
		return true
	}
	for _, v := range value.Flatten(r.queried(attribute)) {
		switch v := v.(type) {
		case value.String:
			x.insert(r, strings.ToLower(string(v)))
		case value.Ordered:
			return false
		}
	}
	return true
}

// insert lists a resource under a text, unless it was the last to be listed there.
func (x *attributeIndex) insert(r *declaredResource, text string) {
	if list := x.byText[text]; len(list) == 0 || list[len(list)-1] != r {
		x.byText[text] = append(list, r)
	}
}
