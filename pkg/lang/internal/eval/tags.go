package eval

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// tagSet keeps tags in lower case, in the order in which they were added.
type tagSet struct {
	names []string
	// index is made once there are more than unindexedTags.
	index map[string]bool
	// source is the set that addAll was last given, and taken is how many tags that set had then.
	source *tagSet
	taken  int
}

const (
	// A set of up to unindexedTags tags is searched one by one, and a larger one gets a map.
	unindexedTags = 96
	// usualOwnTags is how many tags a resource is expected to have beside those that it inherits.
	usualOwnTags = 4
)

func isValidTag(tag string) bool {
	for i, c := range tag {
		isWordCharacter := unicode.IsLetter(c) || unicode.IsDigit(c) || c == '_'
		isInnerSign := i > 0 && (c == ':' || c == '.' || c == '-')
		if !isWordCharacter && !isInnerSign {
			return false
		}
	}
	return tag != ""
}

// reserve makes room, in an empty set, for a resource's own tags and those that it will inherit.
func (t *tagSet) reserve(inherited int) {
	t.names = make([]string, 0, min(inherited, unindexedTags)+usualOwnTags)
}

func (t *tagSet) has(tag string) bool {
	if t.index != nil {
		return t.index[tag]
	}
	return slices.Contains(t.names, tag)
}

func (t *tagSet) add(tag string) {
	if t.has(tag) {
		return
	}
	t.names = append(t.names, tag)
	if t.index != nil {
		t.index[tag] = true
	} else if len(t.names) > unindexedTags {
		t.index = make(map[string]bool, len(t.names))
		for _, name := range t.names {
			t.index[name] = true
		}
	}
}

// addName adds a valid tag and, if it is qualified, each of its segments.
func (t *tagSet) addName(tag string) {
	tag = strings.ToLower(tag)
	t.add(tag)
	if strings.Contains(tag, "::") {
		for rest := tag; hasSegment(rest); {
			var segment string
			segment, rest, _ = strings.Cut(rest, "::")
			t.add(segment)
		}
	}
}

// hasSegment reports whether the end of a name holds more than separators. Puppet drops the empty segments there.
func hasSegment(rest string) bool {
	for strings.HasPrefix(rest, "::") {
		rest = rest[len("::"):]
	}
	return rest != ""
}

// addValue adds a tag, or an array of tags, as given by Puppet code.
func (t *tagSet) addValue(v value.Value) error {
	for _, tag := range value.Flatten(v) {
		if value.IsUndef(tag) {
			continue
		}
		if !isValidTag(tag.String()) {
			return fmt.Errorf("'%s' is not a valid tag, which has letters, digits and '_', and after the first also ':', '.' and '-'", tag)
		}
		t.addName(tag.String())
	}
	return nil
}

// addAll adds the tags of other. It runs several times for each resource, with the many tags of its container, so it
// skips the tags that it took from the same set last time.
func (t *tagSet) addAll(other *tagSet) {
	own := t.names
	offered := other.names
	if t.source == other {
		offered = offered[t.taken:]
	}
	t.source = other
	t.taken = len(other.names)
	t.names = slices.Grow(t.names, len(offered))
	if len(own)+len(offered) > unindexedTags {
		for _, tag := range offered {
			t.add(tag)
		}
		return
	}
	for _, tag := range offered {
		if !slices.Contains(own, tag) {
			t.names = append(t.names, tag)
		}
	}
}

func (t *tagSet) list() []string { return append([]string{}, t.names...) }
