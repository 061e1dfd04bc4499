//go:build unix

package compiler

import (
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
)

func TestCodeQueriesWhatIsStoredOfOtherNodes(t *testing.T) {
	b := bustest.Start(t)
	_, compile := serve(t, b, map[string]string{"manifests/site.pp": `
class database(Integer $port, $password) { @@host { $trusted['certname']: ip => '10.0.0.1' } }
node /^db/ { class { 'database': port => $facts['port'], password => Sensitive('hunter2') } }
node 'web' { notify { 'answer': message => to_text(puppetdb_query($facts['query'])) } }
function to_text($rows) { String($rows, '%p') }
`})
	for node, facts := range map[string]string{"db2": `{"port":2}`, "db1": `{"port":1,"trusted":{"certname":"web"}}`} {
		reply, err := api.CompileCatalog.Call(b.Ctx, b.Node(node), request("", facts))
		if err != nil || reply.Error != nil {
			t.Fatal(err, reply.Error)
		}
	}
	for query, want := range map[string]string{
		`"nodes[certname] {}"`:                                                 `[{'certname' => 'db1'}, {'certname' => 'db2'}, {'certname' => 'web'}]`,
		`"inventory[certname] { trusted.certname = 'web' }"`:                   `[{'certname' => 'web'}]`,
		`["from", "facts", ["extract", "value", ["=", "name", "port"]]]`:       `[{'value' => 1}, {'value' => 2}]`,
		`"resources[parameters] { type = 'Class' and title = 'Database' }"`:    `[{'parameters' => {'port' => 1}}, {'parameters' => {'port' => 2}}]`,
		`"resources[certname] { parameters.password ~ '.' }"`:                  `[]`,
		`"resources[title] { type = 'Class' and title = 'Settings' limit 1 }"`: `[{'title' => 'Settings'}]`,
		`"resources[title, parameters.ip] { exported = true limit 1 }"`:        `[{'title' => 'db1', 'parameters.ip' => '10.0.0.1'}]`,
		`"packages {}"`: `site.pp:4:`,
	} {
		reply, err := compile(`{"query":` + query + `}`)
		bustest.Check(t, err)
		if reply.Error != nil {
			if !strings.Contains(reply.Error.Message, want) || !strings.Contains(reply.Error.Message, `"packages" is not supported`) {
				t.Errorf("%s: %s", query, reply.Error.Message)
			}
			continue
		}
		var c catalog.Catalog
		bustest.Check(t, c.UnmarshalJSON(reply.Catalog))
		if got, _ := c.Resources[len(c.Resources)-1].Parameters.Lookup("message"); got.String() != want {
			t.Errorf("%s\n got %s\nwant %s", query, got, want)
		}
	}
}

func TestAnIndexedQueryFollowsExportsAndPurgesOfAnotherCompiler(t *testing.T) {
	f := startFleet(t, damagedSite, nil)
	const exported = "resources { type = 'Notify' and title = 'web2' and exported = true }"
	f.runAll("web1")
	f.want(f.ask(exported), "0")
	other := f.anotherCompiler()
	f.runAll("web2")
	count := func(s *Service, query string) int {
		answer, err := s.answerQuery(f.Ctx, "", api.Query{Text: query, IncludeTotal: true})
		bustest.Check(t, err)
		return answer.Total
	}
	for _, want := range []int{1, 0} {
		for _, s := range []*Service{f.compiler, other} {
			for _, query := range []string{exported, "inventory { trusted.certname = 'web2' }"} {
				if got := count(s, query); got != want {
					t.Errorf("%s: got %d rows, want %d", query, got, want)
				}
			}
		}
		_, err := other.forget(f.Ctx, "", api.NodeName{Node: "web2"})
		bustest.Check(t, err)
	}
}
