//go:build unix

package apply_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// depot stands in for the provider of packages. It takes along all that it is offered, and cannot install "bad".
type depot struct {
	has   map[string]bool
	calls []string
	// during is called in the middle of each call.
	during func()
}

type parcel struct {
	*depot
	name  string
	along []*parcel
	taken bool
}

func withDepot(t *testing.T) (*applytest.Site, *depot) {
	site, d := applytest.New(t), &depot{has: map[string]bool{}, during: func() {}}
	site.Use("package", func(*resource.Host) resource.Provider { return d })
	return site, d
}

func (d *depot) Declare(_ context.Context, declared *catalog.Resource) (resource.Instance, error) {
	return &parcel{depot: d, name: declared.Title}, nil
}

func (p *parcel) Read(context.Context) ([]resource.Property, error) {
	ensure := resource.Property{Name: "ensure", Current: resource.Absent, Desired: value.String("present")}
	if p.has[p.name] && !p.taken {
		ensure.Current = ensure.Desired
	}
	return []resource.Property{ensure}, nil
}

func (p *parcel) Batch(_ context.Context, next []resource.Instance) (indices []int) {
	for i, offered := range next {
		other := offered.(*parcel)
		other.taken, p.along, indices = true, append(p.along, other), append(indices, i)
	}
	return indices
}

func (p *parcel) Change(context.Context, resource.Property) error {
	if !p.taken {
		var names []string
		for _, each := range append([]*parcel{p}, p.along...) {
			p.has[each.name], names = each.name != "bad", append(names, each.name)
		}
		p.calls = append(p.calls, strings.Join(names, "+"))
		p.during()
	}
	if !p.has[p.name] {
		return errors.New("it is broken")
	}
	return nil
}

func TestBatchesKeepTheEventsOfOneStepEach(t *testing.T) {
	for _, c := range []struct{ name, code, calls string }{
		{"adjacent", `package { ['a', 'b', 'c']: } Package['b'] ~> mark { 'm': refreshonly => true }`, "a+b+c"},
		{"failure", `package { ['a', 'bad', 'c']: } Package['bad'] -> mark { 'm': } Package['c'] -> mark { 'n': }`, "a+bad+c"},
		{"another type", `package { 'a': } notify { 'n': } package { ['b', 'c']: }`, "a b+c"},
		{"released by the first", `notify { 'n': require => Package['a'] } package { ['a', 'b']: }`, "a b"},
		{"released by the second", `notify { 'n': require => Package['b'] } package { ['a', 'b', 'c']: }`, "a+b c"},
		{"relationship", `package { ['a', 'b', 'c', 'd']: } Package['b'] -> Package['c']`, "a+b c+d"},
		{"classes", `class x { package { 'a': } } class y { package { 'b': } } include x, y`, "a+b"},
		{"ordered classes", `class x { package { 'a': } } class y { package { 'b': } } include x, y Class['x'] -> Class['y']`, "a b"},
		{"noop", `package { 'a':; 'b': noop => true; 'c':; }`, "a c"},
		{"tags", `package { 'a':; 'b': tag => unwanted; 'c':; }`, "a c"},
		{"schedule", `package { 'a':; 'b': schedule => never; 'c':; }`, "a c"},
		{"audit", `package { 'a':; 'b': audit => ensure; }`, "a b"},
		{"deferred", `package { 'a':; 'b': source => Deferred('join', [['late']]); }`, "a b"},
		{"failed dependency", `exec { 'false': } package { 'a':; 'b': require => Exec['false']; }`, "a"},
		{"failure before a class", `class y { package { 'b': } } exec { 'false': } -> Class['y'] package { 'a': } include y`, "a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			run := func(noBatches bool) (digest, calls string) {
				site, d := withDepot(t)
				site.Options.NoBatches, site.Options.LazyDeferred, site.Options.SkipTags = noBatches, true, []string{"unwanted"}
				report, err := site.Run(t.Context(), c.code)
				site.Must(err)
				return site.Digest(report), strings.Join(d.calls, " ")
			}
			want, alone := run(true)
			got, calls := run(false)
			if got != want || calls != c.calls || alone != strings.ReplaceAll(c.calls, "+", " ") {
				t.Errorf("the calls %q gave\n%s\nand the calls %q gave\n%s", calls, got, alone, want)
			}
		})
	}
}

const subscribedBatch = `
	package { ['a', 'b', 'bad']: }
	Package['b'] ~> mark { 'm': refreshonly => true }
	Package['bad'] ~> mark { 'n': refreshonly => true }`

func TestInterruptedBatchLosesNoChange(t *testing.T) {
	site, d := withDepot(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	d.during = interrupt
	report, _ := site.Run(ctx, subscribedBatch)
	site.Expect("the run", site.Digest(report), "Package[a] ensure\nPackage[b] ensure\nPackage[bad] ensure=failure\nExec[m] skipped\nExec[n] skipped")
	d.has["bad"] = true
	site.Apply(subscribedBatch, "Exec[m] refresh\nExec[n] refresh")
}

func TestRefreshesOfABatchAreInTheJournalBeforeItsCall(t *testing.T) {
	site, d := withDepot(t)
	var journal []byte
	d.during = func() { journal, _ = os.ReadFile(filepath.Join(site.Options.VarDir, "state", "owed_refreshes")) }
	_, err := site.Run(t.Context(), subscribedBatch)
	site.Must(err)
	if len(d.calls) != 1 || !strings.Contains(string(journal), "Exec[m]") {
		t.Errorf("during the calls %q, the journal had %q", d.calls, journal)
	}
}
