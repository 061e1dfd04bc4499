package tool

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Fact returns the fact at a path such as "os.family" in lower case, or "" if there is none.
func Fact(facts *value.Hash, path string) string {
	found, ok := facts.Dig(path)
	if !ok {
		return ""
	}
	return strings.ToLower(found.String())
}
