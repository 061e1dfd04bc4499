package pql

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type fleet []struct {
	Certname, Environment string
	Facts                 *value.Hash
	Resources             []Resource
}

func (f fleet) Nodes(context.Context) (nodes []Node, err error) {
	for _, n := range f {
		nodes = append(nodes, Node{Name: n.Certname, Environment: n.Environment, Compiled: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)})
	}
	return nodes, nil
}

// Facts gives only what is said to be needed, so that every test checks that too.
func (f fleet) Facts(_ context.Context, node string, needed []string) (*value.Hash, error) {
	for _, n := range f {
		if n.Certname == node && (n.Facts == nil || needed == nil) {
			return n.Facts, nil
		}
		if n.Certname == node {
			some := value.NewHash(0)
			for name, v := range n.Facts.All() {
				if slices.Contains(needed, name.String()) {
					some.Set(name, v)
				}
			}
			return some, nil
		}
	}
	return nil, nil
}

func (f fleet) Catalog(_ context.Context, node string, needed catalog.Ref) (Catalog, error) {
	for _, n := range f {
		if n.Certname == node {
			isNeedless := func(r Resource) bool {
				return needed.Type != "" && (r.Type != needed.Type || needed.Title != "" && r.Title != needed.Title)
			}
			return Catalog{Resources: slices.DeleteFunc(slices.Clone(n.Resources), isNeedless)}, nil
		}
	}
	return Catalog{}, nil
}

func load(t testing.TB) (f fleet) {
	text, err := os.ReadFile("testdata/nodes.json")
	if err == nil {
		err = json.Unmarshal(text, &f)
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func (f fleet) ask(query string) (string, error) {
	var written value.Value = value.String(query)
	if parsed, err := value.ParseJSON([]byte(query)); err == nil {
		written = parsed
	}
	rows, err := Run(context.Background(), f, written)
	return string(value.AppendJSON(nil, rows)), err
}

// canonical sorts the keys of each row, and the rows unless their order was asked for.
func canonical(t *testing.T, answer string, ordered bool) string {
	var rows []any
	if err := json.Unmarshal([]byte(answer), &rows); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, row := range rows {
		line, _ := json.Marshal(row)
		lines = append(lines, string(line))
	}
	if !ordered {
		slices.Sort(lines)
	}
	return strings.Join(lines, ",")
}

// testdata/answers.txt has queries, each with what PuppetDB 7.12.1 answered when it held nodes.json.
func TestAnswersAreThoseOfPuppetDB(t *testing.T) {
	f := load(t)
	recorded, err := os.ReadFile("testdata/answers.txt")
	if err != nil {
		t.Fatal(err)
	}
	for pair := range slices.Chunk(strings.Split(strings.TrimSpace(string(recorded)), "\n"), 2) {
		query, want := pair[0], strings.TrimSpace(pair[1])
		got, err := f.ask(query)
		ordered := strings.Contains(query, "order")
		if (err != nil) != (want == "error") || err == nil && canonical(t, got, ordered) != canonical(t, want, ordered) {
			t.Errorf("%s\n got %s, %v\nwant %s", query, got, err, want)
		}
	}
}

func TestQueriesThatPuppetDBRefusesAndThatHaveOneMeaning(t *testing.T) {
	f := load(t)
	for query, want := range map[string]string{
		`facts[name, count()] { name ~ "^[kr]" group by name order by count limit 1 }`: `[{"name":"role","count":2}]`,
		`nodes[certname] { certname in [] }`:                                           `[]`,
		`inventory[facts.role] { facts.role in ["web", "db"] }`:                        `[{"facts.role":"db"},{"facts.role":"web"}]`,
		`inventory[facts.cpus] { order by facts.os.family, certname desc }`:            `[{"facts.cpus":"4"},{"facts.cpus":4},{"facts.cpus":16}]`,
		`resources[type, count()] { group by type order by type limit 1 }`:             `[{"type":"Class","count":3}]`,
		`resources[title] { type = "Host" and inventory { facts.cpus > 4 }}`:           `[{"title":"db1"}]`,
	} {
		if got, err := f.ask(query); err != nil || got != want {
			t.Errorf("%s\n got %s, %v\nwant %s", query, got, err, want)
		}
	}
}

func TestErrorsSayWhatIsWrong(t *testing.T) {
	f := load(t)
	for query, want := range map[string]string{
		`packages {}`:                 `the entity "packages" is not supported`,
		`reports {}`:                  "needs reports, and there are none without a server",
		`catalogs { code_id = "a" }`:  "the field code_id of catalogs is not kept here",
		`factsets { order by facts }`: "the field facts of factsets holds other rows",
		`nodes { certname ~ "` + strings.Repeat("a{1000}", 201) + `" }`: "patterns are too large",
		`nodes { colour = "red" }`:                                      `the field "colour" is not supported in a query here; the fields of nodes are cached_catalog_status,`,
		`facts[avg(value)] {}`:                                          "the function avg() is not supported",
		`inventory { facts.disks.match("s.*") = "a" }`:                  "match() in a field is not supported",
		`facts { value ~> ["a"] }`:                                      "the operator ~> is not supported",
		`nodes { certname = web }`:                                      `needs a quoted string, a number, true or false at character 20, and has "web }"`,
		`nodes { certname = "a"`:                                        "needs '}' at character 23, and has its end",
		`nodes { limit -1 }`:                                            "needs a whole number at character 15",
		`resources { line = "7" }`:                                      `the field line is compared with "7", and needs a number`,
		`["from", "nodes", ["~>", "path", []]]`:                         `the operator "~>" is not supported`,
		"nodes {" + strings.Repeat("!(", maxDepth) + "}":                "nests more than",
	} {
		if _, err := f.ask(query); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", query, err, want)
		}
	}
}

func FuzzRun(fuzz *testing.F) {
	f := load(fuzz)
	recorded, _ := os.ReadFile("testdata/answers.txt")
	for line := range strings.Lines(string(recorded)) {
		if line[0] != ' ' {
			fuzz.Add(line)
		}
	}
	fuzz.Fuzz(func(t *testing.T, query string) {
		first, err := f.ask(query)
		if second, _ := f.ask(query); err == nil && (first != second || !json.Valid([]byte(first))) {
			t.Errorf("answered %s, and then %s", first, second)
		}
	})
}

func TestAnAnswerOverTheLimitFailsUnlessItIsPagedOrCounted(t *testing.T) {
	f := load(t)
	const maxBytes = 1000
	for query, wantError := range map[string]bool{
		`resources {}`:                          true,
		`resources { limit 1 offset 5 }`:        false,
		`resources { order by title limit 1 }`:  false,
		`resources[count()] {}`:                 false,
		`resources { order by title offset 6 }`: true,
	} {
		_, err := Serve(context.Background(), f, api.Query{Text: query, IncludeTotal: true}, maxBytes)
		if _, isInvalid := errors.AsType[*InvalidError](err); isInvalid != wantError {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestALongTextIsMatchedUnlessTheTimeIsOver(t *testing.T) {
	f := load(t)
	f[0].Facts.Put("long", value.String(strings.Repeat("é", 5000)+"end"))
	const query = `facts[name] { value ~ "^é+end$" }`
	if got, err := f.ask(query); err != nil || got != `[{"name":"long"}]` {
		t.Errorf("got %s, %v", got, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Run(ctx, f, value.String(query)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
