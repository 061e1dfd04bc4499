// Package inventory keeps each node's last facts, classes, environment and catalog
// in JetStream. The compiler writes it, and any service may read it.
//
// A stored catalog holds no secret, so it is for looking at and cannot be applied.
//
// An [Index] finds the nodes that have a fact, a class or a resource, without reading all of them.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// The limits on the size of one node's stored data, as JSON.
const (
	MaxFacts   = 8 << 20
	MaxCatalog = 128 << 20
)

const (
	nodesBucket     = "BUNRAKU_NODES"
	documentsBucket = "BUNRAKU_INVENTORY"

	factsPrefix   = "facts."
	catalogPrefix = "catalog."
)

// ErrNotFound means that a node has no stored facts, or no stored catalog.
var ErrNotFound = errors.New("not in the inventory")

// Node sums up a node's last good catalog. Until it has had one, only Name and
// Environment are set.
type Node struct {
	Name        string    `json:"name"`
	Environment string    `json:"environment"`
	Classes     []string  `json:"classes,omitempty"`
	Compiled    time.Time `json:"compiled,omitzero"`
	// CatalogVersion and CatalogUUID differ with each compile. They are kept apart
	// from the catalog, which then need not be written again.
	CatalogVersion string `json:"catalog_version,omitempty"`
	CatalogUUID    string `json:"catalog_uuid,omitempty"`
	// Digest is the digest that [Inventory.PutCatalog] was given with the stored catalog. It is empty if that is not certain.
	Digest string `json:"digest,omitempty"`
	// Unreadable is set, with nothing else but the name, in a listing of a node whose row is damaged.
	Unreadable error `json:"-"`
}

// IsDamage reports whether an error comes from damaged stored data, and not from an outage.
func IsDamage(err error) bool { return store.IsDamage(err) || errors.Is(err, blob.ErrCorrupt) }

// Inventory is safe for concurrent use, also by several processes.
type Inventory struct {
	js         jetstream.JetStream
	nodes      store.Table[Node]
	documents  store.Table[blob.Packed]
	chunks     *blob.Bucket
	deliveries store.Table[Delivery]
}

// Open returns the inventory, which it creates if need be.
func Open(ctx context.Context, js jetstream.JetStream) (*Inventory, error) {
	nodes := store.NewBucket(nodesBucket, "compiler: each node's environment and classes", 0)
	documents := store.NewBucket(documentsBucket, "compiler: each node's last facts and catalog", 0)
	inv := &Inventory{js: js}
	var err error
	if inv.nodes, err = store.OpenTable[Node](ctx, js, nodes); err != nil {
		return nil, err
	}
	if inv.documents, err = store.OpenTable[blob.Packed](ctx, js, documents); err != nil {
		return nil, err
	}
	deliveries := store.NewBucket(deliveriesBucket, "compiler: the digest of the catalog that each node last applied", 0)
	if inv.deliveries, err = store.OpenTable[Delivery](ctx, js, deliveries); err != nil {
		return nil, err
	}
	// A node's next run writes its delivery again, and a missing delivery only makes the node count as changed.
	inv.deliveries = inv.deliveries.Disposable()
	inv.nodes = inv.nodes.Checkpointing(store.NewKeys)
	inv.documents = inv.documents.Checkpointing(store.NewKeys)
	kv, err := documents.Open(ctx, js)
	if err != nil {
		return nil, err
	}
	if inv.chunks, err = blob.OpenBucket(ctx, js, kv); err != nil {
		return nil, err
	}
	return inv, nil
}

// Nodes lists the nodes that have asked for a catalog, by name. If some have been lost, it returns the rest with the error.
func (inv *Inventory) Nodes(ctx context.Context) ([]Node, error) {
	var nodes []Node
	rows, err := inv.nodes.Rows(ctx, ">")
	for _, row := range rows {
		node := row.Value
		node.Name = row.Key
		node.Unreadable = row.Unreadable
		nodes = append(nodes, node)
	}
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes, err
}

// Names lists the nodes' names as [store.Table.Keys] does, which is far quicker than [Inventory.Nodes].
func (inv *Inventory) Names(ctx context.Context) ([]string, error) { return inv.nodes.Keys(ctx) }

// Node returns one node, or [ErrNotFound].
func (inv *Inventory) Node(ctx context.Context, name string) (Node, error) {
	node, revision, err := inv.nodes.Get(ctx, name)
	if err == nil && revision == 0 {
		err = fmt.Errorf("%s: %w", name, ErrNotFound)
	}
	return node, err
}

// CheckNodes returns an error if any nodes have been lost. Call it after reading single nodes, before concluding that a
// missing node does not exist.
func (inv *Inventory) CheckNodes(ctx context.Context) error { return inv.nodes.WholeNow(ctx) }

// CheckDocuments does the same for facts and catalogs.
func (inv *Inventory) CheckDocuments(ctx context.Context) error { return inv.documents.WholeNow(ctx) }

// EachFacts visits the facts of each given node that has any, once and in no fixed order. The nodes must be distinct. It
// holds one node's facts at a time. Damage to another node's facts does not stop it, but a loss is an error, even if no node
// is given. The names are as for [Inventory.Facts].
func (inv *Inventory) EachFacts(ctx context.Context, nodes, names []string, visit func(node string, facts *value.Hash) error) error {
	// Up to this many nodes are read one by one. For more, a scan of all nodes' facts is likely to be quicker.
	const fewNodes = 1000
	if len(nodes) > fewNodes {
		return inv.scanFacts(ctx, nodes, names, visit)
	}
	for _, node := range nodes {
		facts, err := inv.Facts(ctx, node, names...)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		if err := visit(node, facts); err != nil {
			return err
		}
	}
	return inv.CheckDocuments(ctx)
}

func (inv *Inventory) scanFacts(ctx context.Context, nodes, names []string, visit func(node string, facts *value.Hash) error) error {
	wanted := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		wanted[node] = true
	}
	return inv.documents.Each(ctx, factsPrefix+">", func(row store.Row[blob.Packed]) error {
		node := strings.TrimPrefix(row.Key, factsPrefix)
		if !wanted[node] {
			return nil
		}
		if row.Unreadable != nil {
			return row.Unreadable
		}
		facts, err := inv.unpackFacts(ctx, row.Key, row.Value, names...)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		return visit(node, facts)
	})
}

// Facts returns the facts that a node last sent, or [ErrNotFound]. Given names or dotted paths, it may leave out all
// other facts, which is much quicker.
func (inv *Inventory) Facts(ctx context.Context, node string, names ...string) (*value.Hash, error) {
	document, err := inv.documentRow(ctx, factsPrefix+node)
	if err != nil {
		return nil, err
	}
	return inv.unpackFacts(ctx, factsPrefix+node, document, names...)
}

func (inv *Inventory) unpackFacts(ctx context.Context, key string, document blob.Packed, names ...string) (*value.Hash, error) {
	text, err := inv.unpack(ctx, key, document)
	if err == nil && len(names) > 0 {
		text, err = excerptOfFacts(text, names)
	}
	if err != nil {
		return nil, err
	}
	parsed, err := value.ParseFacts(text)
	if err != nil {
		return nil, err
	}
	facts, isHash := parsed.(*value.Hash)
	if !isHash {
		return nil, errors.New("the stored facts are not a JSON object")
	}
	return facts, nil
}

// Catalog returns a node's last good catalog, less its secrets, or [ErrNotFound].
func (inv *Inventory) Catalog(ctx context.Context, node string) (*catalog.Catalog, error) {
	summary, err := inv.Node(ctx, node)
	if err != nil {
		return nil, err
	}
	text, err := inv.read(ctx, catalogPrefix+node)
	if summary.Digest != "" && (IsDamage(err) || errors.Is(err, ErrNotFound)) {
		err = errors.Join(err, inv.forgetDigest(ctx, node))
	}
	if err != nil {
		return nil, err
	}
	var c catalog.Catalog
	if err := c.UnmarshalJSON(text); err != nil {
		return nil, fmt.Errorf("the stored catalog of %s: %w", node, err)
	}
	c.Version = summary.CatalogVersion
	c.UUID = summary.CatalogUUID
	return &c, nil
}

// Resources returns the resources of a node's catalog that have the wanted type and title, far more cheaply than
// [Inventory.Catalog]. An empty title stands for any.
func (inv *Inventory) Resources(ctx context.Context, node string, wanted catalog.Ref) ([]*catalog.Resource, error) {
	text, err := inv.read(ctx, catalogPrefix+node)
	if IsDamage(err) || errors.Is(err, ErrNotFound) {
		err = errors.Join(err, inv.forgetDigest(ctx, node))
	}
	if err != nil {
		return nil, err
	}
	// A catalog's references are spelled in this way once it is read.
	spelled := catalog.NewRef(wanted.Type, wanted.Title)
	// A title that is not UTF-8 does not survive JSON unchanged, so the excerpt is cut by the type alone.
	if wanted.Title == "" || !utf8.ValidString(wanted.Title) {
		spelled.Title = ""
	}
	var c catalog.Catalog
	text, err = excerptOfCatalog(text, spelled)
	if err == nil {
		err = c.UnmarshalJSON(text)
	}
	if err != nil {
		return nil, fmt.Errorf("the stored catalog of %s: %w", node, err)
	}
	return c.Resources, nil
}

// forgetDigest makes sure that a node's next catalog is stored, even if it is the same as the last.
func (inv *Inventory) forgetDigest(ctx context.Context, node string) error {
	_, err := inv.nodes.Update(ctx, node, func(n *Node, exists bool) (bool, error) {
		hadDigest := n.Digest != ""
		n.Digest = ""
		return exists && hadDigest, nil
	})
	return err
}

// PutFacts replaces a node's facts, which are a JSON object. The facts of its last [Delivery] are kept apart.
func (inv *Inventory) PutFacts(ctx context.Context, node string, facts []byte) error {
	kept := inv.keepDeliveredFacts(ctx, node)
	return errors.Join(kept, inv.putFacts(ctx, node, facts))
}

func (inv *Inventory) putFacts(ctx context.Context, node string, facts []byte) error {
	if err := CheckFacts(len(facts)); err != nil {
		return err
	}
	return inv.write(ctx, factsPrefix+node, facts)
}

// CheckFacts refuses facts of too many bytes.
func CheckFacts(size int) error { return checkSize("the facts come", size, MaxFacts) }

// CheckCatalog refuses a catalog of too many bytes.
func CheckCatalog(size int) error { return checkSize("the catalog comes", size, MaxCatalog) }

func checkSize(what string, size, limit int) error {
	if size > limit {
		return rpc.Refuse("%s to %d bytes of JSON, which is over the limit of %d MiB", what, size, limit>>20)
	}
	return nil
}

// AddNode lists a node that has no catalog yet. It leaves a known node as it is.
func (inv *Inventory) AddNode(ctx context.Context, node, environment string) error {
	return inv.nodes.Create(ctx, node, Node{Name: node, Environment: environment})
}

// PutCatalog replaces the catalog, classes and environment of the node that c names. It leaves out every Sensitive
// value, and the parameters for which isSecret is true.
//
// The digest must change whenever the stored catalog would. If it is the same as last time, the catalog is not even
// encoded. An empty digest never counts as the same.
func (inv *Inventory) PutCatalog(ctx context.Context, c *catalog.Catalog, digest string, isSecret func(typeName, parameter string) bool) error {
	row, err := inv.nodes.GetRow(ctx, c.Name)
	if err != nil {
		return err
	}
	old := row.Value
	revision := row.Revision
	next := Node{
		Name:           c.Name,
		Environment:    c.Environment,
		Classes:        c.Classes,
		Compiled:       time.Now().UTC(),
		CatalogVersion: c.Version,
		CatalogUUID:    c.UUID,
		Digest:         digest,
	}
	if digest != "" && digest == old.Digest && !inv.documents.IsInDoubt(catalogPrefix+c.Name) {
		// Of two writers at once, the first to finish wins.
		_, err := inv.nodes.Swap(ctx, c.Name, next, revision)
		return err
	}
	// The old digest is cleared first, so that even a crash cannot leave it beside the new catalog.
	if old.Digest != "" {
		old.Digest = ""
		if revision, err = inv.nodes.Put(ctx, c.Name, old); err != nil {
			return err
		}
	}
	if err := inv.writeCatalog(ctx, c, isSecret); err != nil {
		return err
	}
	if swapped, err := inv.nodes.Swap(ctx, c.Name, next, revision); swapped || err != nil {
		return err
	}
	// Another writer came between, so it is not certain whose catalog is stored.
	next.Digest = ""
	_, err = inv.nodes.Put(ctx, c.Name, next)
	return err
}

func (inv *Inventory) writeCatalog(ctx context.Context, c *catalog.Catalog, isSecret func(typeName, parameter string) bool) error {
	redacted := Redact(c, isSecret)
	redacted.Version = ""
	redacted.UUID = ""
	text, err := redacted.MarshalJSON()
	if err != nil {
		return err
	}
	if err := CheckCatalog(len(text)); err != nil {
		return err
	}
	return inv.write(ctx, catalogPrefix+c.Name, text)
}

// Forget drops all the stored data of a node, if there is any.
func (inv *Inventory) Forget(ctx context.Context, node string) error {
	if err := inv.purge(ctx, deliveriesBucket, node); err != nil {
		return err
	}
	for _, key := range []string{factsPrefix + node, keptFactsPrefix + node, catalogPrefix + node} {
		purgeErr := inv.purge(ctx, documentsBucket, key)
		chunksErr := inv.chunks.Remove(ctx, chunkGroup(key))
		if err := errors.Join(purgeErr, chunksErr); err != nil {
			return err
		}
	}
	return inv.purge(ctx, nodesBucket, node)
}

// purge removes a key. Unlike a delete, it leaves no marker behind.
func (inv *Inventory) purge(ctx context.Context, bucket, key string) error {
	stream, err := inv.js.Stream(ctx, "KV_"+bucket)
	if err != nil {
		return err
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject("$KV."+bucket+"."+key))
}
