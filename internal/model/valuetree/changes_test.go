package valuetree_test

import (
	"testing"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestAChangeShowsWhereverTheCollectionIsHeld(t *testing.T) {
	list := value.Strings("b", "a")
	lookalike := value.Strings("b", "a")
	holder := value.NewHash(2).Put("nested", value.Array{list}).Put("other", lookalike)

	var changes valuetree.Changes
	sorted := value.Strings("a", "b")
	changes.Record(list, sorted)
	if got := changes.Current(holder).String(); got != "{nested => [[a, b]], other => [b, a]}" {
		t.Errorf("after one change it is %s", got)
	}
	changes.Record(sorted, value.Strings("a", "b", "c"))
	if got := changes.Current(holder).String(); got != "{nested => [[a, b, c]], other => [b, a]}" {
		t.Errorf("after two changes it is %s", got)
	}
	if got := holder.String(); got != "{nested => [[b, a]], other => [b, a]}" {
		t.Errorf("the value that compiles share became %s", got)
	}
}
