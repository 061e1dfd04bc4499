package eval

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// tagSet keeps tags in lower case, in the order in which they were added.
type tagSet struct{ table[struct{}] }

func isValidTag(tag string) bool {
	for i, c := range tag {
		if !unicode.IsLetter(c) && !unicode.IsDigit(c) && c != '_' && (i == 0 || c != ':' && c != '.' && c != '-') {
			return false
		}
	}
	return tag != ""
}

func (t *tagSet) has(tag string) bool { return t.find(tag) != nil }

// addName adds a valid tag and, if it is qualified, each of its segments.
func (t *tagSet) addName(tag string) {
	tag = strings.ToLower(tag)
	t.set(tag, struct{}{})
	if strings.Contains(tag, "::") {
		for segment := range strings.SplitSeq(strings.TrimRight(tag, ":"), "::") {
			t.set(segment, struct{}{})
		}
	}
}

// addValue adds what code gave as a tag, or as an array of them.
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

func (t *tagSet) addAll(other *tagSet) {
	t.entries = slices.Grow(t.entries, len(other.entries))
	for _, entry := range other.entries {
		t.set(entry.name, struct{}{})
	}
}

func (t *tagSet) list() []string {
	tags := make([]string, len(t.entries))
	for i, entry := range t.entries {
		tags[i] = entry.name
	}
	return tags
}
