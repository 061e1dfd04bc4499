package pql

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// factReads is how many nodes' facts are read at once, so that a scan does not wait for each round trip in turn.
	factReads = 16
	// hrefRoot starts the address at which PuppetDB's API has the data of a nested field.
	hrefRoot = "/pdb/query/v4/"
)

// row is one row of an entity.
type row struct {
	fields *value.Hash
	// complete adds the entity's costly fields. It is nil if there are none.
	complete func() error
}

// visitor takes rows one at a time. An error ends the scan, and is returned as it is.
type visitor func(row) error

// eachRow visits the rows that could pass a query's filter, in the entity's order.
func (s *search) eachRow(ctx context.Context, q *query, p plan, visit visitor) error {
	if q.entity == "reports" || q.entity == "events" {
		return s.eachHistoryRow(ctx, q, p, visit)
	}
	nodes, err := s.candidateNodes(ctx, q)
	if err != nil {
		return err
	}
	switch q.entity {
	case "nodes":
		return s.eachNodeRow(ctx, nodes, p, visit)
	case "environments":
		return eachEnvironmentRow(nodes, visit)
	case "fact-names":
		return s.eachFactNameRow(ctx, nodes, visit)
	case "inventory":
		return s.eachFacts(ctx, nodes, neededFacts(q, p), func(n Node, facts *value.Hash) error {
			return visit(inventoryRow(n, facts))
		})
	case "factsets":
		return s.eachFacts(ctx, nodes, nil, func(n Node, facts *value.Hash) error {
			return visit(factsetRow(n, facts))
		})
	case "facts":
		return s.eachFacts(ctx, nodes, neededFacts(q, p), func(n Node, facts *value.Hash) error {
			return eachFactRow(n, facts, visit)
		})
	case "catalogs":
		return s.eachCatalogRow(ctx, nodes, visit)
	case "edges":
		return s.eachEdgeRow(ctx, nodes, visit)
	default:
		return s.eachResourceRow(ctx, nodes, requiredResource(q.filter), visit)
	}
}

// newFields starts the fields of a row that belongs to a node.
func newFields(node string) *value.Hash {
	const usualFields = 10
	return value.NewHash(usualFields).Put("certname", value.String(node))
}

func nodeFields(n Node) *value.Hash {
	environment := value.String(n.Environment)
	compiled := timeValue(n.Compiled)
	return newFields(n.Name).
		Put("deactivated", value.Undef{}).
		Put("expired", value.Undef{}).
		Put("catalog_environment", environment).
		Put("catalog_timestamp", compiled).
		Put("facts_environment", environment).
		Put("facts_timestamp", compiled)
}

func (s *search) eachNodeRow(ctx context.Context, nodes []Node, p plan, visit visitor) error {
	needsReports := p.isWhole && s.wholeNodesHaveReports
	for name := range latestReportFields() {
		needsReports = needsReports || p.tested[name] || p.selected[name]
	}
	if needsReports {
		return s.eachNodeRowWithReport(ctx, nodes, visit)
	}
	for _, n := range nodes {
		if err := visit(row{fields: nodeFields(n)}); err != nil {
			return err
		}
	}
	return nil
}

func eachEnvironmentRow(nodes []Node, visit visitor) error {
	names := map[string]bool{}
	for _, n := range nodes {
		if n.Environment != "" {
			names[n.Environment] = true
		}
	}
	return eachNameRow(names, visit)
}

func (s *search) eachFactNameRow(ctx context.Context, nodes []Node, visit visitor) error {
	names := map[string]bool{}
	err := s.eachFacts(ctx, nodes, nil, func(_ Node, facts *value.Hash) error {
		for name := range facts.All() {
			names[name.String()] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	return eachNameRow(names, visit)
}

func eachNameRow(names map[string]bool, visit visitor) error {
	for _, name := range slices.Sorted(maps.Keys(names)) {
		fields := value.NewHash(1).Put("name", value.String(name))
		if err := visit(row{fields: fields}); err != nil {
			return err
		}
	}
	return nil
}

// eachFacts visits in order the facts of each node that has any. If needed names any facts, it may leave out the other facts.
func (s *search) eachFacts(ctx context.Context, nodes []Node, needed []string, visit func(Node, *value.Hash) error) error {
	for batch := range slices.Chunk(nodes, factReads) {
		facts := make([]*value.Hash, len(batch))
		var reads errgroup.Group
		for i, n := range batch {
			reads.Go(func() (err error) {
				facts[i], err = s.source.Facts(ctx, n.Name, needed)
				return err
			})
		}
		if err := reads.Wait(); err != nil {
			return err
		}
		for i, n := range batch {
			if facts[i] == nil {
				continue
			}
			if err := visit(n, facts[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// neededFacts names the only facts on which the answer to a query of facts or of inventory depends. It returns nil if the
// answer may depend on any fact.
func neededFacts(q *query, p plan) []string {
	if q.entity == "facts" {
		if name, isRequired := requiredText(q.filter, "name"); isRequired {
			return []string{name}
		}
		return nil
	}
	if p.isWhole {
		return nil
	}
	needed := []string{"trusted"}
	for _, path := range p.paths() {
		switch {
		case len(path) == 0 || path[0] != "facts":
		case len(path) == 1:
			return nil
		default:
			needed = append(needed, path[1])
		}
	}
	return needed
}

func inventoryRow(n Node, facts *value.Hash) row {
	trusted, _ := facts.Lookup("trusted")
	fields := newFields(n.Name).
		Put("timestamp", timeValue(n.Compiled)).
		Put("environment", value.String(n.Environment)).
		Put("facts", facts).
		Put("trusted", nilToUndef(trusted))
	return row{fields: fields}
}

func eachFactRow(n Node, facts *value.Hash, visit visitor) error {
	for name, v := range facts.All() {
		fields := newFields(n.Name).
			Put("environment", value.String(n.Environment)).
			Put("name", name).
			Put("value", v)
		if err := visit(row{fields: fields}); err != nil {
			return err
		}
	}
	return nil
}

func factsetRow(n Node, facts *value.Hash) row {
	list := make(value.Array, 0, facts.Len())
	for name, v := range facts.All() {
		fact := value.NewHash(2).
			Put("name", name).
			Put("value", v)
		list = append(list, fact)
	}
	fields := newFields(n.Name).
		Put("environment", value.String(n.Environment)).
		Put("timestamp", timeValue(n.Compiled)).
		Put("producer_timestamp", timeValue(n.Compiled)).
		Put("producer", value.Undef{}).
		Put("facts", nestedValue("factsets/"+n.Name+"/facts", list))
	return row{fields: fields, complete: func() error {
		fields.Put("hash", digestOf(facts))
		return nil
	}}
}

// nestedValue returns a field that holds other rows, with the path at which the API has them.
func nestedValue(path string, rows value.Array) *value.Hash {
	return value.NewHash(2).
		Put("href", value.String(hrefRoot+path)).
		Put("data", rows)
}

// digestOf returns a text that is the same for the same value. It is as long as PuppetDB's hashes, but is not the one
// that PuppetDB would give.
func digestOf(v value.Value) value.String {
	const length = 20
	sum := sha256.Sum256([]byte(value.Key(v)))
	return value.String(hex.EncodeToString(sum[:length]))
}

// orUndef returns undef in place of a zero value.
func orUndef[T interface {
	comparable
	value.Value
}](v T) value.Value {
	var zero T
	if v == zero {
		return value.Undef{}
	}
	return v
}

func nilToUndef(v value.Value) value.Value {
	if v == nil {
		return value.Undef{}
	}
	return v
}

func timeValue(t time.Time) value.Value {
	if t.IsZero() {
		return value.Undef{}
	}
	return value.String(t.UTC().Format(timeLayout))
}
