package dispatcher

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

const (
	// shareInterval is how long other instances may have to wait to learn of a heartbeat. It must be well below the time by
	// which a heartbeat may be late.
	shareInterval = 3 * time.Second
	// noMemoryPause is how long to wait before trying again to open the table, after the bus had no memory for it.
	noMemoryPause = time.Minute
)

// lastHeard has the time of each daemon's last heartbeat that said nothing new. An instance gathers those times, and every few
// seconds writes them to a table in the bus's memory. So all instances share them, they outlive any one instance, and no
// heartbeat waits for a disk.
//
// These times only ever add to the nodes' stored [presence]. So when a restart of the bus empties the table, a node can look offline until
// it has connected again, but never online when it is not.
//
// The table can also be down while the stores on disk work. Replicas that have lost their memory elect no leader until all
// servers of the cluster are back. Until then every heartbeat goes to disk, and readers do without the table.
type lastHeard struct {
	js jetstream.JetStream

	mu sync.Mutex
	// unshared are the times that have yet to be written, and isFailing says that the last attempt to do so failed.
	unshared  map[string]time.Time
	isFailing bool
	table     store.Table[time.Time]
	// opened is when the table was last opened, and reconnects is how often the connection had reconnected by then.
	opened     time.Time
	reconnects uint64
	// noMemory is the error if the bus then had no memory for it.
	noMemory error
	// down says that the table was found to be down and is not back yet. lastWentDown is when it was last found to be down.
	down         bool
	lastWentDown time.Time
}

func openLastHeard(ctx context.Context, js jetstream.JetStream) (*lastHeard, error) {
	h := &lastHeard{js: js, unshared: map[string]time.Time{}}
	return h, h.use(ctx, func(store.Table[time.Time]) error { return nil })
}

// use calls work with the table. It does nothing if the table is down or the bus has no memory for it, since every
// heartbeat is then on disk.
func (h *lastHeard) use(ctx context.Context, work func(store.Table[time.Time]) error) error {
	if h.isDown() {
		return nil
	}
	table, err := h.open(ctx)
	if err == nil {
		err = work(table)
	}
	// Requests to the table have already been repeated for as long as a change of leader takes.
	isDown := retry.IsLeaderless(err) || errors.Is(err, jetstream.ErrStreamNotFound)
	if !isDown || ctx.Err() != nil || !h.js.Conn().IsConnected() {
		return ignoreNoMemory(err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.down = true
	h.lastWentDown = time.Now()
	return nil
}

func (h *lastHeard) isDown() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.down
}

// checkIfBack puts a table that was down to use again, if it now answers a read.
func (h *lastHeard) checkIfBack(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, shareInterval)
	defer cancel()
	table, err := store.OpenTable[time.Time](ctx, h.js, store.LastHeard)
	if err == nil {
		_, _, err = table.Get(ctx, "any")
	}
	if err != nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.down = false
}

// open returns the table. It makes it again after each reconnect, since a single server loses it in a restart.
func (h *lastHeard) open(ctx context.Context) (store.Table[time.Time], error) {
	reconnects := h.js.Conn().Stats().Reconnects
	h.mu.Lock()
	table := h.table
	noMemory := h.noMemory
	isRetryDue := noMemory != nil && time.Since(h.opened) >= noMemoryPause
	isCurrent := !h.opened.IsZero() && h.reconnects == reconnects && !isRetryDue
	h.mu.Unlock()
	if isCurrent {
		return table, noMemory
	}
	table, err := store.OpenTable[time.Time](ctx, h.js, store.LastHeard)
	if ignoreNoMemory(err) != nil {
		return table, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.table = table
	h.noMemory = err
	h.opened = time.Now()
	h.reconnects = reconnects
	return table, err
}

// note records when a node was heard, and reports whether the time can be expected to reach the other instances. If
// not, the caller must store it on disk.
func (h *lastHeard) note(node string, now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.unshared[node] = now
	return !h.isFailing && h.noMemory == nil && !h.down
}

// keepSharing writes the times at intervals, and once more when ctx ends.
func (h *lastHeard) keepSharing(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-time.After(shareInterval):
		}
		if h.isDown() {
			h.checkIfBack(ctx)
		}
		h.share(context.WithoutCancel(ctx))
	}
}

// share writes the unshared times to the table. It keeps the times that have changed meanwhile for the next call.
func (h *lastHeard) share(ctx context.Context) {
	h.dropStale(time.Now())
	times := h.copyUnshared()
	if len(times) == 0 || h.isDown() || !h.js.Conn().IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, shareInterval)
	defer cancel()
	table, err := h.open(ctx)
	if err == nil {
		err = table.PutAll(ctx, times)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.isFailing = err != nil
	if err == nil {
		maps.DeleteFunc(h.unshared, func(node string, heard time.Time) bool { return heard.Equal(times[node]) })
	}
}

// dropStale forgets the times that an outage has kept from being shared for too long. Their nodes may have called another
// instance since, and to overwrite its later times would make them look offline.
func (h *lastHeard) dropStale(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.unshared, func(_ string, heard time.Time) bool { return now.Sub(heard) > api.HeartbeatInterval })
}

func (h *lastHeard) copyUnshared() map[string]time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.unshared)
}

// of returns when a node was last heard, or the zero time if nothing is noted of it.
func (h *lastHeard) of(ctx context.Context, node string) (time.Time, error) {
	h.mu.Lock()
	own := h.unshared[node]
	h.mu.Unlock()
	var shared time.Time
	err := h.use(ctx, func(table store.Table[time.Time]) (err error) {
		shared, _, err = table.Get(ctx, node)
		return err
	})
	return later(own, shared), err
}

// all returns the times by node.
func (h *lastHeard) all(ctx context.Context) (map[string]time.Time, error) {
	// These are read first, so that a time which is shared meanwhile is not missed.
	times := h.copyUnshared()
	err := h.use(ctx, func(table store.Table[time.Time]) error {
		rows, err := table.Rows(ctx, ">")
		for _, row := range rows {
			times[row.Key] = later(times[row.Key], row.Value)
		}
		return err
	})
	return times, err
}

func (h *lastHeard) forget(ctx context.Context, node string) error {
	h.mu.Lock()
	delete(h.unshared, node)
	h.mu.Unlock()
	return h.use(ctx, func(table store.Table[time.Time]) error { return table.Delete(ctx, node) })
}

// mayHaveLost reports whether the table may have been emptied so lately that not every live node is in it again.
func (h *lastHeard) mayHaveLost(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.noMemory == nil && now.Sub(h.opened) < offlineAfter
}

// wentDownLately reports whether the table has been down for so short a time that not every live node's heartbeat is on disk.
func (h *lastHeard) wentDownLately(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return now.Sub(h.lastWentDown) < offlineAfter
}

// ignoreNoMemory is for readers. On a bus with no memory to spare, every heartbeat is on disk, and so they miss nothing.
func ignoreNoMemory(err error) error {
	if errors.Is(err, store.ErrNoMemory) {
		return nil
	}
	return err
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
