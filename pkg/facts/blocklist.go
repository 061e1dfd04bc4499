package facts

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// blocklist names what is not to be gathered: facts, parts of core facts by their dotted paths, and files of external facts.
// As in Facter, a name may be a regular expression, such as "mtu_.*".
type blocklist []string

// hasLegacy reports whether all the legacy facts are blocked.
func (b blocklist) hasLegacy() bool { return slices.Contains(b, "legacy") }

// has reports whether a fact is blocked.
func (b blocklist) has(name string) bool {
	return slices.ContainsFunc(b, func(blocked string) bool { return matchesName(blocked, name) })
}

func matchesName(pattern, name string) bool {
	if pattern == name {
		return true
	}
	// Only these characters show that a pattern is meant. A dot alone separates the parts of a path.
	if !strings.ContainsAny(pattern, `*+?[(|\`) {
		return false
	}
	matches, _ := regexp.MatchString("^(?:"+pattern+")$", name)
	return matches
}

// removeFrom deletes the blocked facts.
func (b blocklist) removeFrom(facts *value.Hash) {
	for _, name := range facts.Keys() {
		if b.has(name.String()) {
			facts.Delete(name)
		}
	}
}

// removePartsFrom deletes the blocked parts of structured facts. Facter does that only to core facts.
func (b blocklist) removePartsFrom(facts *value.Hash) {
	for _, blocked := range b {
		path := strings.Split(blocked, ".")
		holder := facts
		for _, name := range path[:len(path)-1] {
			holder, _ = entry(holder, name).(*value.Hash)
		}
		if holder != nil {
			holder.Delete(value.String(path[len(path)-1]))
		}
	}
}
