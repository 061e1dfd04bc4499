package exports

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
)

// Compile is one compile's use of the store: it collects other nodes' exports, and then publishes the node's own.
type Compile struct {
	store *Store
	node  string

	// The view is taken when the first collector asks, and serves them all.
	mu   sync.Mutex
	view view
	err  error
	// damage says that the view may lack exports. It stops the compile unless isForRun.
	damage   error
	isForRun bool

	// Prepare sets these four: the summary of the node's exports, their JSON, the resources themselves, and the JSON of its queries.
	packet  packet
	text    []byte
	exports []*catalog.Resource
	queries []byte
	// HasWritten is set once Publish has stored exports that were not there before.
	HasWritten bool
}

// Begin starts a compile for a node.
func (s *Store) Begin(node string) *Compile { return &Compile{store: s, node: node} }

// BeginForRun starts a compile that goes on with the remaining data of a damaged store, so that it can still publish the node's own
// exports. Its catalog must not be used unless [Compile.Damage] is nil.
func (s *Store) BeginForRun(node string) *Compile {
	return &Compile{store: s, node: node, isForRun: true}
}

// Damage returns an error if the compile may have collected too little.
func (c *Compile) Damage() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.damage
}

// takeView takes a snapshot of everyone's exports. It checks for damage first. In the other order, a store that was
// mended in between would make an incomplete snapshot look sound.
func (c *Compile) takeView(ctx context.Context) (err error) {
	err = c.store.damageFor(ctx, c.node)
	if c.isForRun && store.IsDamage(err) {
		c.damage = err
	} else if err != nil {
		return err
	}
	c.view, err = c.store.mirror.current(ctx)
	return err
}

// Source is the compile's [lang.ExportSource].
func (c *Compile) Source(ctx context.Context, typeName string) ([]lang.Export, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.view.index == nil && c.err == nil {
		c.err = c.takeView(ctx)
	}
	if c.err != nil {
		return nil, c.err
	}
	return c.view.exportsOf(typeName, c.node)
}

// encodeQueries returns queries as the JSON that a record holds, without duplicates.
func encodeQueries(queries []lang.ExportQuery) ([]byte, error) {
	var texts []json.RawMessage
	seen := map[string]bool{}
	for _, q := range queries {
		text, err := json.Marshal(q)
		if err != nil {
			return nil, fmt.Errorf("a collector of %s is nested too deeply to be stored", q.Type())
		}
		if !seen[string(text)] {
			seen[string(text)] = true
			texts = append(texts, text)
		}
	}
	if len(texts) == 0 {
		return nil, nil
	}
	all, err := json.Marshal(texts)
	if err != nil || len(all) > maxQueries {
		return nil, fmt.Errorf("the queries of the node's collectors are over the limit of %d KiB of JSON", maxQueries>>10)
	}
	// Go's JSON decoder limits nesting. The stored record puts the queries two levels deeper, and must still be readable.
	if !json.Valid(fmt.Appendf(nil, "[[%s]]", all)) {
		return nil, errors.New("the queries of the node's collectors are nested too deeply to be stored")
	}
	return all, nil
}

// Failed adds the queries of a compile that failed to the node's record. The exports that they collected may have caused the failure, such
// as a duplicate resource, so the node is due to run once those exports change. Its own exports stay as they are.
func (c *Compile) Failed(ctx context.Context, run api.Run, asked []lang.ExportQuery) error {
	c.mu.Lock()
	v := c.view
	c.mu.Unlock()
	if v.index == nil {
		// The compile failed before it collected anything.
		return nil
	}
	// Nothing is added in a run that this package requested. A query that differs at every compile would make each
	// such run request the next.
	if requested, err := c.store.requestFor(ctx, c.node, run); err != nil || requested.round != 0 {
		return err
	}
	_, err := c.store.records.Update(ctx, c.node, func(r *record, _ bool) (bool, error) {
		known, err := parseQueries(r.Queries)
		if err != nil {
			return false, err
		}
		var all []lang.ExportQuery
		for _, q := range known {
			all = append(all, q.ExportQuery)
		}
		if r.Queries, err = encodeQueries(append(all, asked...)); err != nil {
			return false, err
		}
		queries, err := parseQueries(r.Queries)
		r.Collected = ""
		r.Tried = v.collected(c.node, queries)
		r.Seen = c.store.now()
		return len(queries) > len(known), err
	})
	return err
}

// Prepare takes the compile's exports and queries, and refuses them if they could not be stored. It stores nothing.
func (c *Compile) Prepare(exchange lang.Exchange, isSecret func(typeName, parameter string) bool) (err error) {
	if c.queries, err = encodeQueries(exchange.Queries); err != nil {
		return err
	}
	c.exports = exchange.Exports
	if len(c.exports) == 0 {
		return nil
	}
	if c.text, err = encode(c.exports, exchange.Decrypted); err != nil {
		return fmt.Errorf("the node's exports cannot be stored: %w", err)
	}
	if err := CheckSize(len(c.text)); err != nil {
		return err
	}
	c.packet = packet{Count: len(c.exports)}
	c.packet.SHA256 = blob.Digest(c.text)
	for _, r := range c.exports {
		c.packet.Types = withName(c.packet.Types, r.Type)
		for name := range r.Parameters.All() {
			if isSecret(r.Type, name.String()) {
				c.packet.Secrets = withName(c.packet.Secrets, r.Type+"."+name.String())
			}
		}
	}
	if c.packet.SHA256 == c.store.mirror.record(c.node).Exports.SHA256 {
		return nil
	}
	// New exports are read back once, since every node that collects them would fail if they could not be read.
	var readBack catalog.Catalog
	if readBack.UnmarshalJSON(c.text) != nil {
		return errors.New("the node's exports cannot be stored: a value in them cannot be read back from JSON")
	}
	return nil
}

// CheckSize refuses exports of too many bytes.
func CheckSize(size int) error {
	if size > maxExports {
		return fmt.Errorf("the node's exports come to %d bytes of JSON, which is over the limit of %d MiB", size, maxExports>>20)
	}
	return nil
}

func encode(resources []*catalog.Resource, decrypted []string) ([]byte, error) {
	return (&catalog.Catalog{Resources: resources, Decrypted: decrypted}).MarshalExactly()
}

// withName adds a name to a sorted set.
func withName(names []string, name string) []string {
	if at, found := slices.BinarySearch(names, name); !found {
		return slices.Insert(names, at, name)
	}
	return names
}

// Publish replaces the node's record with the prepared one, unless the two are the same. A partial run applies only some of its catalog,
// and so does not count as having collected.
func (c *Compile) Publish(ctx context.Context, run api.Run, partial bool) error {
	// The node's exports may depend on exports that it could not collect, so they must not replace a record that is sound.
	if store.IsUnreadable(c.Damage()) && !c.store.records.IsInDoubt(c.node) {
		return nil
	}
	loss, isLoss := errors.AsType[*store.LossError](c.store.records.Whole(ctx))
	// A compile that may have collected too little counts as partial too.
	partial = partial || c.Damage() != nil
	if err := c.publish(ctx, run, partial); err != nil || !isLoss {
		return err
	}
	return c.store.refill.notePublished(ctx, c.node, loss)
}

// publish replaces the node's record by compare-and-swap, and starts again if another compiler comes between. New
// chunks are written before the swap. After it, the unused chunks are removed: the old ones if it succeeded, and
// the new ones if not.
func (c *Compile) publish(ctx context.Context, run api.Run, partial bool) error {
	s := c.store
	fresh := record{Exports: c.packet, Queries: c.queries, Seen: s.now()}
	queries, err := parseQueries(c.queries)
	if err != nil {
		return err
	}
	var asked request
	if len(queries) > 0 {
		fresh.Collected = c.view.collected(c.node, queries)
		fresh.Outside = c.view.causes(c.node, queries).outside.String()
		if c.Damage() != nil {
			fresh.Doubted = fresh.Collected
		}
		if asked, err = s.requestFor(ctx, c.node, run); err != nil {
			return unavailable(err)
		}
	}
	for {
		row, err := s.records.GetRow(ctx, c.node)
		if err != nil && fresh.isEmpty() && s.mirror.record(c.node).isEmpty() {
			// A node that neither exports nor collects does not depend on this store.
			return nil
		}
		if err != nil {
			return unavailable(err)
		}
		old := row.Value
		revision := row.Revision
		next := fresh
		if partial && len(queries) > 0 {
			next.Collected = cmp.Or(old.Collected, digest{}.String())
			next.IsPartial = true
			// A node whose every run is partial is asked once for each change.
			next.Tried = old.Tried
		}
		next.Ran = max(old.Ran, asked.round)
		next.ChangedIn = old.ChangedIn
		next.Depth = old.Depth
		areExportsStored, err := c.isStored(ctx, old.Exports)
		if err != nil {
			return unavailable(err)
		}
		staysEmpty := next.isEmpty() && old.isEmpty()
		isSame := staysEmpty || s.isUnchanged(old, next)
		if areExportsStored && row.Unreadable == nil && isSame {
			return nil
		}
		if areExportsStored {
			next.Exports = old.Exports
		} else if err := c.pack(ctx, &next.Exports, old.Exports); err != nil {
			return unavailable(err)
		}
		isChange := next.Exports.Content != old.Exports.Content
		if isChange {
			next.ChangedIn = asked.round
			next.Depth = asked.Depth
		}
		swapped, err := s.records.Swap(ctx, c.node, next, revision)
		if err != nil {
			// The record may have been stored in spite of the error, so the new chunks are not removed.
			return unavailable(err)
		}
		obsolete := next.Exports
		if swapped {
			obsolete = old.Exports
		}
		if !areExportsStored {
			s.dropParts(ctx, c.node, obsolete)
		}
		if swapped && isChange {
			c.HasWritten = true
			s.announce(ctx, c.node, run, events.ExportsCompiled, old.Exports, next.Exports, revision)
		}
		if swapped {
			return nil
		}
	}
}

// isUnchanged reports whether a record need not be written, given that its exports are as they were.
func (s *Store) isUnchanged(old, next record) bool {
	sameQueries := string(old.Queries) == string(next.Queries)
	sameCollection := old.Collected == next.Collected && old.Doubted == next.Doubted && old.IsPartial == next.IsPartial
	sameRuns := old.Ran == next.Ran && old.Tried == next.Tried
	// A write clears the marks that put off the node's runs, and renews the time when it was last seen.
	needsReset := old.Looping || !old.NotBefore.IsZero() || s.isStale(old)
	return sameQueries && sameCollection && sameRuns && !needsReset
}

// isStored reports whether a packet holds the prepared exports, undamaged.
func (c *Compile) isStored(ctx context.Context, p packet) (bool, error) {
	if p.SHA256 != c.packet.SHA256 || !slices.Equal(p.Secrets, c.packet.Secrets) {
		return false, nil
	}
	if p.Count == 0 {
		return true, nil
	}
	_, err := c.store.packets.read(ctx, c.node, p)
	if errors.Is(err, blob.ErrCorrupt) {
		return false, nil
	}
	return err == nil, err
}

// pack completes a packet for the prepared exports, and writes its chunks if it needs any. A resource that has only moved
// within the code does not count as changed.
func (c *Compile) pack(ctx context.Context, p *packet, old packet) error {
	if p.Count == 0 {
		return nil
	}
	withoutLocations := make([]*catalog.Resource, len(c.exports))
	for i, r := range c.exports {
		withoutLocations[i] = &catalog.Resource{Ref: r.Ref, Tags: r.Tags, Parameters: r.Parameters}
	}
	text, err := encode(withoutLocations, nil)
	if err != nil {
		return err
	}
	p.Content = blob.Digest(text)
	p.Changed = old.Changed
	if p.Content != old.Content {
		p.Changed = time.Now().UTC()
	}
	p.Packed, err = c.store.packets.write(ctx, c.node, c.text)
	return err
}

func (s *Store) dropParts(ctx context.Context, node string, p packet) {
	if err := s.packets.discard(ctx, node, p); err != nil {
		s.bus.Log.Warn().Err(err).Str("node", node).Msg("could not drop a node's former exports")
	}
}

// announce puts a change of exports on the record of events. revision is the revision of the row which was replaced.
// A failure is only logged.
func (s *Store) announce(ctx context.Context, node string, run api.Run, reason events.ExportsReason, old, next packet, revision uint64) {
	types := slices.Concat(old.Types, next.Types)
	slices.Sort(types)
	types = slices.Compact(types)
	change := events.ExportsChanged{Reason: reason, Count: next.Count, PreviousCount: old.Count, Types: types}
	if err := s.bus.Announce(ctx, events.TypeExportsChanged, node, run, strconv.FormatUint(revision, 10), change); err != nil {
		s.bus.Log.Warn().Err(err).Str("node", node).Msg("could not record a change of exports")
	}
}
