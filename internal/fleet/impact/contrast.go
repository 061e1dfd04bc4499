package impact

import (
	"context"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Contrast compares two compilers' catalogs of the same code, with secrets hidden as by [Compare].
func Contrast(ctx context.Context, facts *value.Hash, theirs, ours Outcome) catalog.Difference {
	c := comparison{from: newSide(theirs, nil), to: newSide(ours, nil)}
	c.Catalog = catalog.Diff(c.from.Catalog, c.to.Catalog, c.isSecret)
	// The rehearsal finds the fragments of each concat file, which must be hidden if the file's content is.
	c.to.rehearse(ctx, facts)
	c.secrets = findSecrets(c.from, c.to)
	c.room = maxShownTotal
	c.conceal()
	return c.Catalog
}

// Obstacles lists the reasons for which an agent would refuse a catalog, or not find a file that it names. They may quote a secret,
// which [Conceal] masks. It also lists the types of the catalog that are written in Ruby, whose resources it cannot check.
func Obstacles(ctx context.Context, facts *value.Hash, ours Outcome) (obstacles, rubyTypes []string) {
	s := newSide(ours, nil)
	s.rehearse(ctx, facts)
	// The providers of this machine would refuse Windows' paths and types.
	if kernel, _ := facts.Lookup("kernel"); kernel != value.String("windows") {
		for _, err := range s.refusals {
			obstacles = append(obstacles, err.Error())
		}
	}
	for _, cycle := range s.cycles() {
		obstacles = append(obstacles, "a dependency cycle: "+strings.Join(cycle, " -> "))
	}
	for _, r := range s.Catalog.Resources {
		if problem := s.contentsOf(r).problem; problem != "" {
			obstacles = append(obstacles, fmt.Sprintf("%s:%d: %s: %s", r.File, r.Line, r.Ref, problem))
		}
	}
	return obstacles, s.rubyTypes
}

// Conceal masks, in some messages, the secrets that either outcome has.
func Conceal(theirs, ours Outcome, messages ...*string) {
	secrets := findSecrets(newSide(theirs, nil), newSide(ours, nil))
	for _, message := range messages {
		*message = secrets.mask(*message)
	}
}
