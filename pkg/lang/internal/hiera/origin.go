package hiera

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
)

// DataOrigin returns the end of a message about a wrong value, which names the key and the data files that hold it.
func DataOrigin(scope function.Scope, key string) string {
	return newInvocation(scope, diag.Pos{}).origin([]string{key}, nil)
}

// origin looks the names up again, to learn where the data for the first one that has a value is. Only an error needs to
// know that, so an ordinary lookup does not record it.
func (inv *invocation) origin(names []string, merge *strategy) string {
	outer := inv.explanation
	defer func() { inv.explanation = outer }()
	for _, name := range names {
		inv.explanation = &Explanation{}
		// The lookup has just succeeded. Should it fail now, the message only lacks this part.
		_, _ = inv.lookup(name, merge)
		root, _, _ := strings.Cut(name, ".")
		if places := inv.explanation.foundIn[root]; len(places) > 0 {
			return fmt.Sprintf("; the value is that of the key '%s' in %s", name, strings.Join(places, ", merged with "))
		}
	}
	return ""
}
