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

// mirror holds every node's record, and reads each node's exports once for each change.
type mirror struct {
	service  *bus.Service
	packets  packets
	follower *store.Follower[record]
	// changed is signalled when a node may have become due.
	changed chan struct{}

	mu      sync.Mutex
	records map[string]record
	// version counts the changes to exports.
	version uint64

	// turn is held while exports are read, and guards index.
	turn  chan struct{}
	index *index
}

// view is the whole store at one time.
type view struct {
	*index
	records map[string]record
}

func follow(ctx context.Context, service *bus.Service, table store.Table[record], ps packets) (m *mirror, err error) {
	m = &mirror{
		service: service, packets: ps, records: map[string]record{}, index: newIndex(0, nil),
		changed: make(chan struct{}, 1), turn: make(chan struct{}, 1),
	}
	m.follower, err = table.Follow(ctx, service, m.apply)
	return m, err
}

func (m *mirror) apply(row store.Row[record]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	old, now := m.records[row.Key], row.Value
	m.records[row.Key] = now
	if now.isEmpty() {
		delete(m.records, row.Key)
	}
	if !old.Exports.isSameAs(now.Exports) {
		m.version++
	} else if old.Collected == now.Collected && old.Tried == now.Tried && string(old.Queries) == string(now.Queries) {
		return
	}
	select {
	case m.changed <- struct{}{}:
	default:
	}
}

// isSameAs tells a packet from one that has been written again to mend it.
func (p packet) isSameAs(other packet) bool {
	return p.SHA256 == other.SHA256 && p.Upload == other.Upload && string(p.Data) == string(other.Data)
}

func (m *mirror) record(node string) record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.records[node]
}

// current returns a view that has every change that was stored before the call.
func (m *mirror) current(ctx context.Context) (view, error) {
	if err := m.follower.CatchUp(ctx); err != nil {
		return view{}, unavailable(err)
	}
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return view{}, unavailable(ctx.Err())
	}
	for {
		m.mu.Lock()
		records, version := maps.Clone(m.records), m.version
		m.mu.Unlock()
		if version == m.index.version {
			return view{m.index, records}, nil
		}
		next, isWhole, err := m.read(ctx, version, records)
		if err != nil {
			return view{}, unavailable(err)
		}
		m.index = next
		if isWhole {
			return view{next, records}, nil
		}
	}
}

// read reads the exports that the last index lacks. It is not whole if some were replaced meanwhile.
func (m *mirror) read(ctx context.Context, version uint64, records map[string]record) (_ *index, isWhole bool, _ error) {
	exporters := make(map[string]*exporter, len(records))
	isWhole = true
	for node, r := range records {
		if r.Exports.Count == 0 {
			continue
		}
		if known := m.index.exporters[node]; known != nil && known.packet.isSameAs(r.Exports) {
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
		if err := m.follower.CatchUp(ctx); err != nil {
			return nil, false, err
		}
		if m.record(node).Exports.isSameAs(r.Exports) {
			m.service.Log.Error().Err(e.damage).Str("node", node).Msg("a node's stored exports cannot be read")
		} else {
			isWhole = false
		}
	}
	return newIndex(version, exporters), isWhole, nil
}
