//go:build unix

package apply_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// registry is a provider with every optional ability. Its entries live in a map, and need the file ~/tool.
type registry struct {
	tool             string
	entries, fetched map[string]string
	refreshes        int
}

type entry struct {
	*registry
	name           string
	ensure, wanted value.Value
}

func withRegistry(t *testing.T, entries map[string]string) (*applytest.Site, *registry) {
	site := applytest.New(t)
	r := &registry{tool: site.Path("tool"), entries: entries}
	attributes := []resource.Attribute{{Name: "name", Namevar: true}, {Name: "ensure", Property: true}, {Name: "value", Property: true}}
	site.Options.Types = append(site.Options.Types,
		resource.Type{Schema: &resource.Schema{Name: "entry", Attributes: attributes}, NewProvider: func(*resource.Host) resource.Provider { return r }},
		resource.Type{Schema: &resource.Schema{Name: "unwritten", Attributes: attributes}},
	)
	return site, r
}

func (r *registry) Declare(_ context.Context, declared *catalog.Resource) (resource.Instance, error) {
	e := &entry{registry: r, name: declared.Title}
	e.ensure, _ = declared.Parameters.Lookup("ensure")
	e.wanted, _ = declared.Parameters.Lookup("value")
	return e, nil
}

func (r *registry) Prefetch(context.Context) error {
	r.fetched = maps.Clone(r.entries)
	return nil
}

func (r *registry) List(context.Context) (found []*catalog.Resource, _ error) {
	for _, name := range slices.Sorted(maps.Keys(r.entries)) {
		found = append(found, &catalog.Resource{Ref: catalog.NewRef("entry", name)})
	}
	return found, nil
}

func (e *entry) Suitable(context.Context) error {
	_, err := os.Stat(e.tool)
	return err
}

func (e *entry) Read(context.Context) ([]resource.Property, error) {
	current, ensure := e.fetched[e.name], value.String("present")
	if current == "" {
		ensure = resource.Absent
	}
	return []resource.Property{
		{Name: "value", Current: value.String(current), Desired: e.wanted, NeedsRefresh: true},
		{Name: "ensure", Current: ensure, Desired: e.ensure, AbsorbsRefresh: true},
	}, nil
}

func (*entry) Change(context.Context, resource.Property) error { return nil }

func (e *entry) Flush(context.Context) error {
	if e.wanted == value.String("unwritable") {
		return errors.New("no room")
	}
	e.entries[e.name] = e.wanted.String()
	if e.ensure == resource.Absent {
		delete(e.entries, e.name)
	}
	return nil
}

func (e *entry) Refresh(context.Context) error {
	e.refreshes++
	return nil
}

func TestOptionalAbilities(t *testing.T) {
	site, r := withRegistry(t, map[string]string{"stray": "1", "stale": "1"})
	site.Converge(`
		entry { 'stale': value => '2'; 'unmanaged': value => '2' }
		file { '~/conf': ensure => file } ~> entry { 'new': ensure => present, value => '2' }
		resources { 'entry': purge => true, notify => Mark['purged'] }
		mark { 'purged': refreshonly => true }
		file { '~/tool': ensure => file }`, `
		File[~/conf] ensure
		File[~/tool] ensure
		Entry[stale] value refresh
		Entry[new] ensure
		Entry[stray] ensure
		Exec[purged] refresh`)
	if want := map[string]string{"stale": "2", "new": "2"}; !maps.Equal(r.entries, want) || r.refreshes != 1 {
		t.Errorf("the entries are %v after %d refreshes", r.entries, r.refreshes)
	}
}

func TestWhatCannotBeAppliedFailsAlone(t *testing.T) {
	site, _ := withRegistry(t, map[string]string{})
	report := site.Apply(`unwritten { 'a': } entry { 'b': ensure => present } -> notify { 'after': } notify { 'beside': }`, `
		Unwritten[a] resource=failure
		Notify[beside] message
		Entry[b] resource=failure
		Notify[after] skipped`)
	site.Expect("the failure", report.Resources[0].Events[0].Message, "applying the type unwritten is not implemented")
	site.Put("tool")
	site.Apply(`entry { 'c': ensure => present, value => 'unwritable' }`, "Entry[c] ensure=failure")
}

func TestUnsuitableProviderFailsWithNoEventInPuppetsReport(t *testing.T) {
	site, _ := withRegistry(t, map[string]string{})
	report := site.Apply(`entry { 'b': ensure => present }`, "Entry[b] resource=failure")
	text := string(report.PuppetReport())
	for _, want := range []string{"    failed: true\n", "    out_of_sync: false\n", "    events: []\n", "no such file"} {
		if !strings.Contains(text, want) {
			t.Errorf("the report lacks %q:\n%s", want, text)
		}
	}
	if code := report.DetailedExitCode(); code != 4 {
		t.Errorf("the exit code is %d", code)
	}
}
