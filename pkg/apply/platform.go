package apply

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// checkPlatformKnown fails if a fact by which providers are chosen is unknown, since the choice would be a guess.
func checkPlatformKnown(facts *value.Hash) error {
	for _, path := range []string{"kernel", "os.name", "os.family", "os.release.major"} {
		within := facts
		for name := range strings.SplitSeq(path, ".") {
			fact, _ := within.Lookup(name)
			if unknown, ok := fact.(value.Unknown); ok {
				return fmt.Errorf("cannot choose providers: %w", unknown.Err())
			}
			within, _ = fact.(*value.Hash)
		}
	}
	return nil
}
