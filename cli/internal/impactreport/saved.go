package impactreport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/fleet/impact"
	"github.com/bunraku-project/bunraku/internal/fleet/pql"
	"github.com/bunraku-project/bunraku/internal/fleet/selector"
	"github.com/bunraku-project/bunraku/internal/node/factfile"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/services/compiler"
)

// Saved is a fleet of which only the facts are known. It is sorted by name.
type Saved []factfile.Node

// Select lists the nodes that fit a target.
func (s Saved) Select(target events.RunRequest) ([]string, error) {
	if len(target.Classes) > 0 || target.Environment != "" {
		return nil, errors.New("--class and --environment select by a node's last catalog, which saved facts do not have")
	}
	var names []string
	for _, node := range s {
		named := slices.ContainsFunc(target.Nodes, func(pattern string) bool { return selector.Fits(pattern, node.Name) })
		if !named && len(target.Nodes) > 0 {
			continue
		}
		fits, err := selector.FactsFit(target.Facts, node.Facts)
		if err != nil {
			return nil, fmt.Errorf("cannot tell whether %s fits the target: %w", node.Name, err)
		}
		if fits {
			names = append(names, node.Name)
		}
	}
	return names, nil
}

// find returns the index of a node.
func (s Saved) find(name string) (at int, exists bool) {
	return slices.BinarySearchFunc(s, name, func(n factfile.Node, name string) int { return strings.Compare(n.Name, name) })
}

// Comparer returns a comparer that compiles in this process, with no server. If the code asks for data that saved facts cannot supply, the
// result's Limits say so.
func (s Saved) Comparer(code *compiler.Preview) Comparer {
	return func(ctx context.Context, name string) (impact.Result, error) {
		at, _ := s.find(name)
		db := &savedDB{fleet: s}
		trusted := value.NewHash(2)
		trusted.Put("authenticated", value.String("remote"))
		trusted.Put("extensions", s[at].Extensions.Clone())
		result, err := code.Compare(ctx, lang.Node{
			Name:    name,
			Facts:   s[at].Facts,
			Query:   db.query,
			Trusted: trusted,
		}, db.exports)
		db.mu.Lock()
		defer db.mu.Unlock()
		result.Limits = slices.Concat(result.Limits, db.limits, []string{"With saved facts there is no classifier and no $trusted['external']."})
		return result, err
	}
}

// savedDB answers one node's collectors and queries as well as facts allow.
type savedDB struct {
	fleet  Saved
	mu     sync.Mutex
	limits []string
}

func (db *savedDB) note(limit string) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if !slices.Contains(db.limits, limit) {
		db.limits = append(db.limits, limit)
	}
}

func (db *savedDB) exports(_ context.Context, typeName string) ([]lang.Export, error) {
	db.note("With saved facts there are no exports of other nodes, so " + typeName + " <<| |>> collects only the node's own.")
	return nil, nil
}

func (db *savedDB) query(ctx context.Context, written value.Value) (value.Array, error) {
	db.note(QueryLimit)
	return db.fleet.Query(ctx, written)
}

// QueryLimit describes the data that [Saved.Query] cannot see.
const QueryLimit = "With saved facts, puppetdb_query finds nodes and their facts, but no resources, classes or environments."

// Query answers puppetdb_query.
func (s Saved) Query(ctx context.Context, written value.Value) (value.Array, error) {
	return pql.Run(ctx, &savedDB{fleet: s}, written)
}

func (db *savedDB) Nodes(context.Context) ([]pql.Node, error) {
	nodes := make([]pql.Node, len(db.fleet))
	for i, node := range db.fleet {
		nodes[i].Name = node.Name
	}
	return nodes, nil
}

func (db *savedDB) Facts(_ context.Context, name string, _ []string) (*value.Hash, error) {
	at, exists := db.fleet.find(name)
	if !exists {
		return nil, fmt.Errorf("there are no saved facts of %s", name)
	}
	node := db.fleet[at]
	trusted := value.NewHash(2)
	trusted.Put("certname", value.String(node.Name))
	trusted.Put("extensions", node.Extensions.Clone())
	return node.Facts.Clone().Put("trusted", trusted), nil
}

func (*savedDB) Catalog(context.Context, string, catalog.Ref) (pql.Catalog, error) {
	return pql.Catalog{}, nil
}
