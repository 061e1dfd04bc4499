package packages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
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

// repository is a manager with nothing installed, which counts its rehearsals.
type repository struct {
	*apt
	// complaint is what a rehearsal says of a package that cannot be had, or "".
	complaint  func(name string) string
	rehearsals int
}

func (*repository) query(context.Context, *instance) (state, error) { return state{}, nil }

func (r *repository) simulate(_ context.Context, _ *instance, names []string) (plan []plannedPackage, _ error) {
	r.rehearsals++
	said := ""
	for _, name := range names {
		plan, said = append(plan, plannedPackage{name, "1"}), said+r.complaint(name)
	}
	if said != "" {
		return nil, errors.New("apt-get ended with status 100: " + said)
	}
	return plan, nil
}

func (*repository) describe(_ context.Context, _ *instance, plan []plannedPackage) (relations, error) {
	all := relations{}
	for _, each := range plan {
		all.entry(each.name)
	}
	return all, nil
}

type noLog struct{}

func (noLog) Log(resource.Level, string) {}
func (noLog) Output(string)              {}

func TestRehearsalsThatFailCostLessThanTheCallsWould(t *testing.T) {
	const packages = 100
	missing := func(names ...string) func(string) string {
		return func(name string) string {
			if names == nil || slices.Contains(names, name) {
				return "E: Unable to locate package " + name + "\n"
			}
			return ""
		}
	}
	for _, c := range []struct {
		name      string
		complaint func(string) string
		calls     int
	}{
		{"all are missing", missing(), packages},
		{"the repository is down", func(string) string { return "no answer\n" }, packages},
		{"two are missing", missing("p30", "p60"), 5},
	} {
		manager := &repository{complaint: c.complaint}
		var all []resource.Instance
		for i := range packages {
			all = append(all, &instance{manager: manager, run: tool.Runner{Log: noLog{}}, name: fmt.Sprint("p", i), ensure: []string{present}})
		}
		calls := 0
		for i, each := range all {
			if p := each.(*instance); p.share == nil {
				calls++
				p.Batch(t.Context(), all[i+1:])
			}
		}
		if calls != c.calls || manager.rehearsals > packages/4 {
			t.Errorf("%s: %d calls, want %d, after %d rehearsals", c.name, calls, c.calls, manager.rehearsals)
		}
	}
}
