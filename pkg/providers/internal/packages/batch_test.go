package packages

import (
	"fmt"
	"strings"
	"testing"
)

func TestABatchEndsWhereACallEachMightDiffer(t *testing.T) {
	// A plan is its records, with ";" for the end of a line.
	for _, c := range []struct{ name, plan, want string }{
		{"unrelated", "Package: a;Package: b;Package: c", "[a] [b] [c]"},
		{"shared dependency", "Package: a;Depends: l (>= 1);Package: b;Depends: l:any, a;Package: l", "[a l] [b]"},
		{"brought", "Package: a;Recommends: l;Package: l;Pre-Depends: z,; c;Package: b;Package: c", "[a l c] [b]"},
		{"only suggested", "Package: a;Suggests: b;Package: b", "[a] [b]"},
		{"brought by what it provides", "Package: a;Depends: v;Package: b;Provides: v (= 1)", "[a b]"},
		{"provided", "Package: a;Provides: b;Package: b", "[a]"},
		{"an earlier choice", "Package: a;Depends: x | y;Package: b;Depends: y;Package: y", "[a y]"},
		{"a later choice", "Package: a;Depends: y;Package: b;Depends: x | y;Package: y", "[a y]"},
		{"virtual", "Package: a;Package: p;Provides: b;Package: c", "[a]"},
	} {
		var adds []string
		for _, s := range parseDebRelations(strings.ReplaceAll(c.plan, ";", "\n"), false).divide([]string{"a", "b", "c"}) {
			adds = append(adds, fmt.Sprint(s.adds))
		}
		if got := strings.Join(adds, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestRPMRelations(t *testing.T) {
	for _, c := range []struct {
		kindOfA, ofA, kindOfB, ofB string
		want                       int
	}{
		{"Requires", "libz.so.1()(64bit)", "Requires", "z >= 1", 2},
		{"Requires", "(perl(B) >= 2 or x)", "Provides", "perl(B) = 2", 1},
		{"Provides", "v", "Supplements", "(v and w)", 1},
		{"Requires", "/no/such/file", "Provides", "v", 1},
	} {
		plan := relations{"z": {provides: []string{"libz.so.1()(64bit)"}}}
		plan.entry("a").addRPM(c.kindOfA, c.ofA)
		plan.entry("b").addRPM(c.kindOfB, c.ofB)
		if got := len(plan.divide([]string{"a", "b"})); got != c.want {
			t.Errorf("%v: %d share a call", c, got)
		}
	}
}

func TestPlans(t *testing.T) {
	const refused = "[] the call would remove, replace or downgrade a package"
	const table = "Dependencies resolved.\n Package Arch Version\nInstalling:\n long\n     noarch 2:1-1 repo 5 k\nUpgrading:\n b noarch 2-1\n     repo 5 k\n"
	for _, c := range []struct{ got, want string }{
		{fmt.Sprint(parseAptPlan("Inst a (1 r [all])\nInst l [1] (2 r [all]) []\nConf a (1 r [all])\n")), "[{a 1} {l 2}] <nil>"},
		{fmt.Sprint(parseAptPlan("Inst l [2] (1 r [all])\n")), refused},
		{fmt.Sprint(parseAptPlan("Remv l [2]\n")), refused},
		{fmt.Sprint(parseYumPlan(table)), "[{long 2:1-1} {b 2-1}] <nil>"},
		{fmt.Sprint(parseYumPlan(table + "     replacing  old.noarch 1-1\n")), refused},
		{fmt.Sprint(parseYumPlan(table + "Downgrading:\n c noarch 1-1 repo 5 k\n")), refused},
	} {
		if c.got != c.want {
			t.Errorf("got %s, want %s", c.got, c.want)
		}
	}
}
