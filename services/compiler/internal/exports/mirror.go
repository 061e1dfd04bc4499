package exports

import (
	"context"
	"errors"
	"maps"
	"sync"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// mirror is this compiler's in-memory copy of every node's record in the store. It caches each node's
// parsed exported resources, so that they are fetched and parsed again only when they change.
type mirror struct {
	service *bus.Service
	// packets fetches a node's stored exports. A packet is one node's exports as compressed JSON.
	packets  packets
	follower *store.Follower[record]
	// changed is signalled when a node may need a run because it would now collect something else.
	changed chan struct{}

	// mu guards records and version.
	mu      sync.Mutex
	records map[string]record
	// version counts the changes to exports, so that current can tell whether index is out of date.
	version uint64

	// indexLock guards index, and is held while exports are fetched. It is a channel
	// instead of a mutex so that a caller can stop waiting when its context ends.
	indexLock chan struct{}
	index     *index
}

// view is a snapshot of every node's record and exported resources.
type view struct {
	*index
	records map[string]record
}

// follow returns a mirror that keeps itself up to date with the table.
func follow(ctx context.Context, service *bus.Service, table store.Table[record], ps packets) (m *mirror, err error) {
	m = &mirror{
		service:   service,
		packets:   ps,
		records:   map[string]record{},
		index:     newIndex(0, nil),
		changed:   make(chan struct{}, 1),
		indexLock: make(chan struct{}, 1),
	}
	m.follower, err = table.Follow(ctx, service, m.apply)
	return m, err
}

// apply copies a changed row of the table into the mirror. The row's key is the node's name.
func (m *mirror) apply(row store.Row[record]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old := m.records[row.Key]
	updated := row.Value
	m.records[row.Key] = updated
	if updated.isEmpty() {
		delete(m.records, row.Key)
	}
	sameExports := old.Exports.IsSameCopy(updated.Exports.Packed)
	sameCollection := old.Collected == updated.Collected &&
		old.Tried == updated.Tried &&
		string(old.Queries) == string(updated.Queries)
	if sameExports && sameCollection {
		// Only bookkeeping changed, such as when the node was last seen.
		return
	}
	if !sameExports {
		m.version++
	}
	// One waiting signal is enough, so the send does not block.
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

func (m *mirror) record(node string) record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.records[node]
}

// current returns a snapshot that includes every change that was stored before the call.
func (m *mirror) current(ctx context.Context) (view, error) {
	if err := m.follower.CatchUp(ctx); err != nil {
		return view{}, unavailable(err)
	}
	select {
	case m.indexLock <- struct{}{}:
		defer func() { <-m.indexLock }()
	case <-ctx.Done():
		return view{}, unavailable(ctx.Err())
	}
	for {
		m.mu.Lock()
		records := maps.Clone(m.records)
		version := m.version
		m.mu.Unlock()
		if version == m.index.version {
			return view{index: m.index, records: records}, nil
		}
		next, isComplete, err := m.buildIndex(ctx, version, records)
		if err != nil {
			return view{}, unavailable(err)
		}
		m.index = next
		if isComplete {
			return view{index: next, records: records}, nil
		}
	}
}

// currentIndex is [mirror.current] for a caller that needs no records. While exports do not change, its cost does not
// grow with the fleet.
func (m *mirror) currentIndex(ctx context.Context) (*index, error) {
	if err := m.follower.CatchUp(ctx); err != nil {
		return nil, unavailable(err)
	}
	select {
	case m.indexLock <- struct{}{}:
	case <-ctx.Done():
		return nil, unavailable(ctx.Err())
	}
	last := m.index
	<-m.indexLock
	m.mu.Lock()
	isCurrent := last.version == m.version
	m.mu.Unlock()
	if isCurrent {
		return last, nil
	}
	v, err := m.current(ctx)
	return v.index, err
}

// buildIndex returns an index of the records' exports, and reuses the exports that the last index has already parsed. Corrupt exports are
// marked as damaged in the index. isComplete is false if a node replaced its exports before they could be read, and the caller then tries
// again with newer records.
func (m *mirror) buildIndex(ctx context.Context, version uint64, records map[string]record) (_ *index, isComplete bool, _ error) {
	exporters := make(map[string]*exporter, len(records))
	isComplete = true
	for node, r := range records {
		if r.Exports.Count == 0 {
			continue
		}
		if known := m.index.exporters[node]; known != nil && known.packet.IsSameCopy(r.Exports.Packed) {
			exporters[node] = known
			continue
		}
		text, err := m.packets.read(ctx, node, r.Exports)
		if err != nil && !errors.Is(err, blob.ErrCorrupt) {
			return nil, false, err
		}
		e := &exporter{node: node, packet: r.Exports, damage: err}
		exporters[node] = e
		if err == nil {
			e.damage = e.parse(text)
		}
		if e.damage == nil {
			continue
		}
		// Exports also look corrupt if the node has just replaced them and the old copy was deleted.
		// The latest record tells the two cases apart.
		if err := m.follower.CatchUp(ctx); err != nil {
			return nil, false, err
		}
		if m.record(node).Exports.IsSameCopy(r.Exports.Packed) {
			m.service.Log.Error().Err(e.damage).Str("node", node).Msg("a node's stored exports cannot be read")
		} else {
			isComplete = false
		}
	}
	return newIndex(version, exporters), isComplete, nil
}
