package pql

import (
	"context"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

type fleet []struct {
	Certname, Environment string
	Facts                 *value.Hash
	Resources             []Resource
}

func (f fleet) Nodes(context.Context) (nodes []Node, err error) {
	for _, n := range f {
		node := Node{Name: n.Certname, Environment: n.Environment, Compiled: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)}
		for _, r := range n.Resources {
			if r.Type == "Class" {
				node.Classes = append(node.Classes, strings.ToLower(r.Title))
			}
		}
		nodes = append(nodes, node)
	}
	return nodes, nil
}

func (f fleet) EachFacts(_ context.Context, _ []string, visit func(string, *value.Hash) error) error {
	for _, n := range slices.Backward(f) {
		if err := visit(n.Certname, n.Facts); err != nil {
			return err
		}
	}
	return nil
}

func (f fleet) Resources(_ context.Context, node string) ([]Resource, error) {
	for _, n := range f {
		if n.Certname == node {
			return n.Resources, nil
		}
	}
	return nil, nil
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
		`nodes[certname] { certname in [] }`:                                 `[]`,
		`inventory[facts.role] { facts.role in ["web", "db"] }`:              `[{"facts.role":"db"},{"facts.role":"web"}]`,
		`inventory[facts.cpus] { order by facts.os.family, certname desc }`:  `[{"facts.cpus":"4"},{"facts.cpus":4},{"facts.cpus":16}]`,
		`resources[type, count()] { group by type order by type limit 1 }`:   `[{"type":"Class","count":3}]`,
		`resources[title] { type = "Host" and inventory { facts.cpus > 4 }}`: `[{"title":"db1"}]`,
	} {
		if got, err := f.ask(query); err != nil || got != want {
			t.Errorf("%s\n got %s, %v\nwant %s", query, got, err, want)
		}
	}
}

func TestErrorsSayWhatIsWrong(t *testing.T) {
	f := load(t)
	for query, want := range map[string]string{
		`reports {}`: `the entity "reports" is not supported`,
		`nodes { latest_report_status = "failed" }`:      `the field "latest_report_status" is not supported in a query here; the fields of nodes are catalog_environment,`,
		`facts[avg(value)] {}`:                           "the function avg() is not supported",
		`inventory { facts.disks.match("s.*") = "a" }`:   "match() in a field is not supported",
		`facts { value ~> ["a"] }`:                       "the operator ~> is not supported",
		`nodes { certname = web }`:                       `needs a quoted string, a number, true or false at character 20, and has "web }"`,
		`nodes { certname = "a"`:                         "needs '}' at character 23, and has its end",
		`nodes { limit -1 }`:                             "needs a whole number at character 15",
		`resources { line = "7" }`:                       `the field line is compared with "7", and needs a number`,
		`["from", "nodes", ["~>", "path", []]]`:          `the operator "~>" is not supported`,
		"nodes {" + strings.Repeat("!(", maxDepth) + "}": "nests more than",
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
