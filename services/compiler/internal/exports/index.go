package exports

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bunraku-project/bunraku/internal/model/richdata"
	"github.com/bunraku-project/bunraku/internal/model/secrets"
	"github.com/bunraku-project/bunraku/internal/sys/memo"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxCachedQueries bounds the queries whose matches are kept until exports change.
const maxCachedQueries = 1 << 15

// errMalformed takes the place of a parser's error, which may quote a secret.
var errMalformed = errors.New("they are malformed")

type digest [sha256.Size]byte

// add combines digests by XOR. So the order does not count, and adding a digest a second time removes it.
func (d *digest) add(other digest) { subtle.XORBytes(d[:], d[:], other[:]) }

func (d digest) String() string { return hex.EncodeToString(d[:16]) }

// exporter is one node's exports, ready for use.
type exporter struct {
	node      string
	packet    packet
	resources []*catalog.Resource
	// digests has, for each resource, the digest of the resource as a collector receives it.
	digests []digest
	// decrypted are the plaintexts from eyaml that the resources hold. held lists, for each resource, the plaintexts that it holds.
	decrypted []string
	held      [][]string
	// damage says why the exports cannot be read, or is nil.
	damage error
	// shownRefs is filled at its first use: see [exporter.shown].
	shownRefs []catalog.Ref
	showOnce  sync.Once
}

func (e *exporter) parse(text []byte) error {
	var c catalog.Catalog
	if c.UnmarshalJSON(text) != nil {
		return errMalformed
	}
	e.resources = c.Resources
	e.digests = make([]digest, len(c.Resources))
	e.decrypted = c.Decrypted
	e.held = secrets.HeldByEach(c.Decrypted, c.Resources)
	var buffer []byte
	for i, r := range c.Resources {
		collected := value.Array{value.String(r.Title), richdata.Encode(r.Parameters)}
		buffer = value.AppendJSON(buffer[:0], collected)
		e.digests[i] = sha256.Sum256(buffer)
	}
	return nil
}

func (e *exporter) catalog() *catalog.Catalog {
	return &catalog.Catalog{Resources: e.resources, Decrypted: e.decrypted}
}

// index is everyone's exports at one time, in the order in which they are collected.
type index struct {
	version   uint64
	exporters map[string]*exporter
	ordered   []*exporter
	byType    map[string]*typeExports
	matches   *lru.Cache[string, *matches]
	// byShownRef and damaged are filled at their first use: see [index.exportersOf].
	byShownRef     map[catalog.Ref][]string
	damaged        []string
	byShownRefOnce sync.Once
}

// typeExports is the exports of one type, and the digest of each.
type typeExports struct {
	exports []lang.Export
	digests []digest
	damage  []damagedError
}

func newIndex(version uint64, exporters map[string]*exporter) *index {
	x := &index{
		version:   version,
		exporters: exporters,
		byType:    map[string]*typeExports{},
		matches:   memo.NewCache[string, *matches](maxCachedQueries),
	}
	group := func(typeName string) *typeExports {
		if x.byType[typeName] == nil {
			x.byType[typeName] = &typeExports{}
		}
		return x.byType[typeName]
	}
	for _, node := range slices.Sorted(maps.Keys(exporters)) {
		e := exporters[node]
		x.ordered = append(x.ordered, e)
		for i, r := range e.resources {
			g := group(r.Type)
			g.exports = append(g.exports, lang.Export{Node: node, Resource: r, Decrypted: e.held[i]})
			g.digests = append(g.digests, e.digests[i])
		}
		if e.damage != nil {
			for _, typeName := range e.packet.Types {
				g := group(typeName)
				g.damage = append(g.damage, damagedError{node: node, cause: e.damage})
			}
		}
	}
	return x
}

// damagedError is the error for a node whose stored exports cannot be read.
type damagedError struct {
	node  string
	cause error
}

func (d damagedError) Error() string {
	return fmt.Sprintf("the stored exports of %s cannot be read (%v): run that node, or purge it", d.node, d.cause)
}

// exportsOf returns the exports of a type. It fails if any are damaged, unless the damaged exports are the collector's own.
func (x *index) exportsOf(typeName, collector string) ([]lang.Export, error) {
	g := x.byType[typeName]
	if g == nil {
		return nil, nil
	}
	for _, d := range g.damage {
		if d.node != collector {
			return nil, d
		}
	}
	return g.exports, nil
}

// query is a collector's query, with its JSON as its identity.
type query struct {
	lang.ExportQuery
	key string
}

func parseQueries(text json.RawMessage) ([]query, error) {
	var texts []json.RawMessage
	if len(text) > 0 && json.Unmarshal(text, &texts) != nil {
		return nil, errMalformed
	}
	queries := make([]query, len(texts))
	for i, text := range texts {
		queries[i].key = string(text)
		if json.Unmarshal(text, &queries[i].ExportQuery) != nil {
			return nil, errMalformed
		}
	}
	return queries, nil
}

// share sums up the exports that a query collects from one node, or from several.
type share struct {
	digest digest
	count  int
}

// matches holds the exports that a query collects. It is worked out once for all the nodes that have the query.
type matches struct {
	once   sync.Once
	byNode map[string]share
	total  share
}

// match returns the exports that a query collects from each node, and caches the result.
func (x *index) match(q query) *matches {
	m, known := x.matches.Get(q.key)
	if !known {
		m = &matches{}
		x.matches.Add(q.key, m)
	}
	m.once.Do(func() {
		g := x.byType[q.Type()]
		if g == nil {
			return
		}
		m.byNode = map[string]share{}
		// The exports are grouped by node. text gathers the digests of one node's matches, until its last export is reached.
		var text []byte
		for i, export := range g.exports {
			if q.Matches(export.Resource) {
				text = append(text, g.digests[i][:]...)
			}
			isLastOfNode := i+1 == len(g.exports) || g.exports[i+1].Node != export.Node
			if isLastOfNode && len(text) > 0 {
				count := len(text) / sha256.Size
				// The node and the query are hashed too, so that two equal shares do not cancel out when they are added.
				text = append(text, export.Node...)
				text = append(text, q.key...)
				own := share{digest: sha256.Sum256(text), count: count}
				m.total.digest.add(own.digest)
				m.byNode[export.Node] = own
				m.total.count += count
				text = text[:0]
			}
		}
	})
	return m
}

// collected returns the digest of the exports that a node's queries collect from other nodes. No query may be given twice.
func (x *index) collected(node string, queries []query) string {
	var sum digest
	for _, q := range queries {
		m := x.match(q)
		sum.add(m.total.digest)
		// Adding the node's own share a second time removes it.
		sum.add(m.byNode[node].digest)
	}
	return sum.String()
}
