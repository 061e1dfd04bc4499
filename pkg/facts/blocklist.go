package facts

import (
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/facts/internal/core"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// nameList is a list in facter.conf, such as its blocklist. It names facts, parts of core facts by their dotted paths,
// and files of external facts. As in Facter, a name may be a regular expression, such as "mtu_.*".
type nameList []string

// has reports whether the list names a fact or a dotted path, or names a fact that the path leads into.
func (l nameList) has(path string) bool {
	return slices.ContainsFunc(l, func(listed string) bool { return matchesPath(listed, path) })
}

func matchesPath(pattern, path string) bool {
	if pattern == path || strings.HasPrefix(path, pattern+".") {
		return true
	}
	// Only these characters show that a regular expression is meant. A dot alone separates the parts of a path.
	if !strings.ContainsAny(pattern, `*+?[(|\`) {
		return false
	}
	matches, _ := regexp.MatchString("^(?:"+pattern+")$", path)
	return matches
}

// removeFrom deletes the listed facts.
func (l nameList) removeFrom(facts *value.Hash) {
	for _, name := range facts.Keys() {
		if l.has(name.String()) {
			facts.Delete(name)
		}
	}
}

// removePartsFrom deletes the listed parts of structured facts. Facter does that only to core facts.
func (l nameList) removePartsFrom(facts *value.Hash) {
	for _, listed := range l {
		path := strings.Split(listed, ".")
		holder := facts
		for _, name := range path[:len(path)-1] {
			holder, _ = entry(holder, name).(*value.Hash)
		}
		if holder != nil {
			holder.Delete(value.String(path[len(path)-1]))
		}
	}
}

// addLegacyTo adds the legacy facts that the list does not block. Facter blocks one that is another name for a listed fact,
// such as osfamily for os, and one whose name begins with a listed name, such as ipaddress_eth0 for ipaddress.
func (l nameList) addLegacyTo(facts *value.Hash) {
	structured := facts.Len()
	core.AddLegacy(facts)
	if len(l) == 0 {
		return
	}
	for _, key := range facts.Keys()[structured:] {
		name := key.String()
		path, isAlias := core.AliasOf(name)
		beginsName := func(listed string) bool { return strings.HasPrefix(name, listed) }
		if isAlias && l.has(path) || slices.ContainsFunc(l, beginsName) {
			facts.Delete(key)
		}
	}
}
