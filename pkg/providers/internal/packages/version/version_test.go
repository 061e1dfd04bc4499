package version

import (
	"cmp"
	"strings"
	"testing"
)

func TestOrders(t *testing.T) {
	// Each list is oldest first, and "=" joins spellings of one version.
	for name, c := range map[string]struct {
		order Order
		list  string
	}{
		"Debian": {Debian, "1.0~~ 1.0~rc1 1.0=0:1.0=1.00=1.0-0 1.0-1 1.0-1+b1 1.0a 1.0+x 1.0.1 1.9 1.10 99999999999999999999 1:0.1"},
		"RPM":    {RPM, "1.0~rc1 1.0=1_0=1.00 1.0-1 1.0-1.el9 1.0-2 1.0^git1 1.0a 1.0.1 1.9 1.10 1:0.1"},
		"Gem":    {Gem, "0.9 1.0.a=1.a 1.0.b1 1.0.b2 1=1.0=1.0.0 1.0.1 1.9 1.10"},
		"Python": {Python, "1.0.dev1 1.0a1.dev1 1.0a1=1.0-alpha.1 1.0b2 1.0rc1=1.0c1 1.0=1.0.0=v1 1.0+abc 1.0+5 1.0.post1.dev1 1.0.post1=1.0-1 1.10 1!0.1"},
	} {
		ranks := map[string]int{}
		for rank, spellings := range strings.Fields(c.list) {
			for version := range strings.SplitSeq(spellings, "=") {
				ranks[version] = rank
			}
		}
		for a := range ranks {
			for b := range ranks {
				if got, want := c.order(a, b), cmp.Compare(ranks[a], ranks[b]); got != want {
					t.Errorf("%s(%q, %q) = %d, want %d", name, a, b, got, want)
				}
			}
		}
	}
}

func TestRanges(t *testing.T) {
	available := strings.Fields("1.2 1.2.5 1.3 1.10 2.0.a 2.0")
	for text, want := range map[string]string{
		">=1.0 <1.10": "1.3", "<=1.10": "1.10", "~> 1.2": "1.10", "~> 1.2.0": "1.2.5", "~> 1.2.0, != 1.2.5": "1.2", "= 1.3.0": "1.3", ">2.0": "",
	} {
		if got := ParseRange(text).Newest(Gem, available); got != want {
			t.Errorf("the newest in %q is %q, want %q", text, got, want)
		}
	}
	for _, text := range []string{"1.0", "", ">", ">1 2", "<>1"} {
		if bounds := ParseRange(text); bounds != nil {
			t.Errorf("%q is read as the range %v", text, bounds)
		}
	}
}
