package impact

import (
	"context"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Contrast compares two compilers' catalogs of the same code, with secrets hidden as by [Compare].
// It also lists the reasons for which a run would refuse the second.
func Contrast(ctx context.Context, facts *value.Hash, theirs, ours Outcome) (d catalog.Difference, refusals []string) {
	c := comparison{from: newSide(theirs, nil), to: newSide(ours, nil)}
	c.Catalog = catalog.Diff(c.from.Catalog, c.to.Catalog, c.isSecret)
	c.to.rehearse(ctx, facts)
	c.secrets = findSecrets(c.from, c.to)
	c.room = maxShownTotal
	if kernel, _ := facts.Lookup("kernel"); kernel != value.String("windows") {
		for _, err := range c.to.refusals {
			c.NewFailures = append(c.NewFailures, err.Error())
		}
	}
	for _, cycle := range c.to.cycles() {
		c.NewFailures = append(c.NewFailures, "a dependency cycle: "+strings.Join(cycle, " -> "))
	}
	c.conceal()
	return c.Catalog, c.NewFailures
}

// Conceal masks, in some messages, the secrets that either outcome has.
func Conceal(theirs, ours Outcome, messages ...*string) {
	secrets := findSecrets(newSide(theirs, nil), newSide(ours, nil))
	for _, message := range messages {
		*message = secrets.mask(*message)
	}
}
