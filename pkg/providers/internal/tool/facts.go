package tool

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Fact returns the fact at a path such as "os.family" in lower case, or "" if there is none.
func Fact(facts *value.Hash, path string) string {
	var found value.Value = facts
	for name := range strings.SplitSeq(path, ".") {
		within, _ := found.(*value.Hash)
		var ok bool
		if found, ok = within.Lookup(name); !ok {
			return ""
		}
	}
	return strings.ToLower(found.String())
}
