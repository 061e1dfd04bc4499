package lang_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// estate compiles nodes in turn, and keeps their exports as a store would: through JSON.
type estate struct {
	t       *testing.T
	exports []lang.Export
	queries []lang.ExportQuery
}

func (e *estate) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

func (e *estate) throughJSON(from, to any) {
	e.t.Helper()
	text, err := json.Marshal(from)
	e.must(err)
	e.must(json.Unmarshal(text, to))
}

func (e *estate) compile(node, code string) (*catalog.Catalog, error) {
	env, err := lang.OpenEnvironment(lang.Options{Code: code, Schemas: providers.Schemas()})
	e.must(err)
	defer env.Close()
	source := func(context.Context, string) ([]lang.Export, error) { return e.exports, nil }
	result, exchange, err := env.CompileWithExports(e.t.Context(), lang.Node{Name: node}, source)
	var stored catalog.Catalog
	e.throughJSON(&catalog.Catalog{Resources: exchange.Exports}, &stored)
	e.throughJSON(exchange.Queries, &e.queries)
	for _, r := range stored.Resources {
		e.exports = append(e.exports, lang.Export{Node: node, Resource: r})
	}
	return result, err
}

// comparableResources leaves out what means nothing: the order that PuppetDB gives resources and
// the items of metaparameters, and the alias that it adds for a file's own path.
func comparableResources(c *catalog.Catalog) string {
	var lines []string
	for _, r := range c.Resources {
		if r.Type == "Stage" || r.Type == "Class" || r.Type == "Node" {
			continue
		}
		var parameters []string
		path, _ := r.Parameters.Lookup("path")
		for name, v := range r.Parameters.All() {
			if name == value.String("alias") || name == value.String("require") {
				items := slices.DeleteFunc(value.Flatten(v), func(item value.Value) bool { return item == path })
				slices.SortFunc(items, func(a, b value.Value) int { return strings.Compare(a.String(), b.String()) })
				v = items
				if len(items) == 0 {
					continue
				}
			}
			parameters = append(parameters, fmt.Sprintf("%s=%s", name, value.AppendJSON(nil, v)))
		}
		slices.Sort(parameters)
		lines = append(lines, fmt.Sprintln(r.Ref, r.Exported, slices.Sorted(slices.Values(r.Tags)), parameters))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func TestExportsMatchPuppetWithPuppetDB(t *testing.T) {
	e := &estate{t: t}
	code, err := os.ReadFile("testdata/exports/site.pp")
	e.must(err)
	text, err := os.ReadFile("testdata/exports/catalogs.json")
	e.must(err)
	var recorded map[string]json.RawMessage
	e.must(json.Unmarshal(text, &recorded))
	// two.test comes again, when the store holds its own exports.
	for _, node := range append([]string{"one.test", "two.test"}, slices.Sorted(maps.Keys(recorded))...) {
		before := e.exports
		got, err := e.compile(node, string(code))
		e.must(err)
		if slices.ContainsFunc(before, func(export lang.Export) bool { return export.Node == "two.test" }) {
			e.exports = before
		}
		var want catalog.Catalog
		e.throughJSON(map[string]any{"resources": recorded[node]}, &want)
		if got, want := comparableResources(got), comparableResources(&want); got != want {
			t.Errorf("%s:\ngot\n%swant\n%s", node, got, want)
		}
		// A stored query finds what the compile found.
		for _, export := range before {
			matches := slices.ContainsFunc(e.queries, func(q lang.ExportQuery) bool { return q.Matches(export.Resource) })
			collected := slices.ContainsFunc(got.Resources, func(r *catalog.Resource) bool { return r.Ref == export.Ref })
			if export.Node != node && matches != collected {
				t.Errorf("%s: %s: matches is %t, and collected is %t", node, export.Ref, matches, collected)
			}
		}
	}
}

func TestRichValuesAreCollected(t *testing.T) {
	e := &estate{t: t}
	_, err := e.compile("a", `define d($s, $n, $l, $b, $v) {}
		@@d { x: s => Sensitive('hush'), n => [{k => Sensitive('hush')}], l => Deferred('join', [[Sensitive('hush')]]), b => Binary('/w=='), v => SemVer('1.2.3') }`)
	e.must(err)
	const define = `define d(Sensitive[String] $s, Array[Hash[String, Sensitive]] $n, Deferred $l, Binary $b, String $v) { notify { y: message => [$s, $n, $l, $b, $v] } }`
	got, err := e.compile("b", define+` D <<| s != Sensitive('hush') and s != 'hush' |>>`)
	e.must(err)
	want, err := e.compile("c", define+` d { x: s => Sensitive('hush'), n => [{k => Sensitive('hush')}], l => Deferred('join', [[Sensitive('hush')]]), b => Binary('/w=='), v => '1.2.3' }`)
	e.must(err)
	gotText, wantText := resourcesAsJSON(e, got), resourcesAsJSON(e, want)
	if gotText != wantText {
		t.Errorf("got  %s\nwant %s", gotText, wantText)
	}
}

func resourcesAsJSON(e *estate, c *catalog.Catalog) string {
	text, err := (&catalog.Catalog{Resources: c.Resources}).MarshalJSON()
	e.must(err)
	return string(text)
}

func TestQueriesHideValues(t *testing.T) {
	e := &estate{t: t}
	_, err := e.compile("a", `$s = Sensitive('hush') User <<| (tag == 'A' or title == 'b') and password == 'hash' and comment != $s |>>`)
	e.must(err)
	if got, want := e.queries[0].String(), `User <<| (tag == 'a' or title == 'b') and password == ? and comment != ? |>>`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if text, _ := json.Marshal(e.queries); strings.Contains(string(text), "hush") {
		t.Errorf("a secret is stored: %s", text)
	}
	if json.Unmarshal([]byte(`{"type":"User","condition":{"operator":"=~","name":"a"}}`), new(lang.ExportQuery)) == nil {
		t.Error("an unknown operator was read")
	}
}

func TestErrorsNameTheExporter(t *testing.T) {
	for collector, want := range map[string]string{
		`Notify <<| |>>`:                    "Notify[same] is a duplicate: it is exported by a at -e:2, and also exported by b at -e:1",
		`File <<| |>>`:                      "File[second], exported by b at -e:1, is a duplicate of File[first], exported by a at -e:2",
		`@@exec { '/own': } Exec <<| |>>`:   "it is exported by c at -e:1, and also exported by a at -e:2",
		`exec { '/own': } Exec <<| |>>`:     "it is declared by c at -e:1:1, and also exported by a at -e:2",
		`Exec <<| |>>`:                      "Notify[absent], which is not in the catalog; Exec[/own] is exported by a at -e:2",
		`D <<| |>>`:                         "there is no resource type 'd'",
		`define d() {} D <<| |>>`:           "no parameter 'p'; D[x] is exported by a at -e:2",
		`define d(Integer $p) {} D <<| |>>`: "Sensitive; D[x] is exported by a at -e:2",
	} {
		e := &estate{t: t}
		_, err := e.compile("a", "define d($p) {}\n"+
			`@@notify { same: } @@file { first: path => '/p' } @@exec { '/own': require => Notify[absent] } @@d { x: p => Sensitive('hush') }`)
		e.must(err)
		_, err = e.compile("b", `@@notify { same: } @@file { second: path => '/p' }`)
		e.must(err)
		if _, err = e.compile("c", collector); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s:\ngot  %v\nwant %s", collector, err, want)
		}
	}
}

func TestAFailingSourceFailsTheCompile(t *testing.T) {
	env, err := lang.OpenEnvironment(lang.Options{Code: `Notify <<| |>>`, Schemas: providers.Schemas()})
	if err != nil {
		t.Fatal(err)
	}
	away := errors.New("away")
	_, _, err = env.CompileWithExports(t.Context(), lang.Node{Name: "a"}, func(context.Context, string) ([]lang.Export, error) { return nil, away })
	if !errors.Is(err, away) {
		t.Errorf("got %v", err)
	}
}
