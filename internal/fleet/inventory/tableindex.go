package inventory

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus/store"
)

const (
	// unindexed is the only term of a node whose own terms are not known. Every search names such a node.
	unindexed term = 0
	// maxTerms bounds the memory that one node can take in the index. A node with more is unindexed.
	maxTerms = 50_000
	// readTimeout bounds the reading of the chunks of one large document.
	readTimeout = 30 * time.Second
	// purgeInterval is how often purged nodes are dropped. Until then each costs a needless read.
	purgeInterval = 10 * time.Minute
)

// tableIndex keeps the postings of the rows of one table, whose keys are a prefix and a node's name.
type tableIndex[T any] struct {
	owner   store.Owner
	table   store.Table[T]
	prefix  string
	termsOf func(context.Context, store.Row[T]) ([]term, error)

	mutex sync.Mutex
	// load is nil before the first search, and after a load has failed.
	load *indexLoad[T]
}

// indexLoad is one attempt at loading a table. Its follower then keeps the postings up to date.
type indexLoad[T any] struct {
	// done is closed once follower or err is set.
	done     chan struct{}
	follower *store.Follower[T]
	err      error

	mutex    sync.RWMutex
	postings *postings
}

func newTableIndex[T any](
	owner store.Owner,
	table store.Table[T],
	prefix string,
	termsOf func(context.Context, store.Row[T]) ([]term, error),
) *tableIndex[T] {
	return &tableIndex[T]{owner: owner, table: table, prefix: prefix, termsOf: termsOf}
}

// find names the nodes that have every term in all, the nodes that have any term in anyOf, and the nodes that are not
// indexed. A node may be named twice.
func (x *tableIndex[T]) find(ctx context.Context, all, anyOf []term) ([]string, error) {
	load := x.startLoad()
	select {
	case <-load.done:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if load.err != nil {
		return nil, load.err
	}
	if err := load.follower.CatchUp(ctx); err != nil {
		return nil, err
	}
	// The unreadable rows are listed first. A row that is mended meanwhile reaches the postings before it leaves that list.
	var names []string
	for key := range load.follower.Unreadable() {
		names = append(names, strings.TrimPrefix(key, x.prefix))
	}
	load.mutex.RLock()
	defer load.mutex.RUnlock()
	names = append(names, load.postings.withAll(all...)...)
	names = append(names, load.postings.withAll(unindexed)...)
	for _, t := range anyOf {
		names = append(names, load.postings.withAll(t)...)
	}
	return names, nil
}

// startLoad returns the load that is under way or done, and starts one if there is none. It runs in the background, so
// that a search which gives up waiting does not undo the work.
func (x *tableIndex[T]) startLoad() *indexLoad[T] {
	x.mutex.Lock()
	defer x.mutex.Unlock()
	if x.load == nil {
		load := &indexLoad[T]{done: make(chan struct{}), postings: newPostings()}
		x.load = load
		x.owner.Go(func(ctx context.Context) { x.run(ctx, load) })
	}
	return x.load
}

// run loads the table, and then drops purged nodes from time to time until the owner stops.
func (x *tableIndex[T]) run(ctx context.Context, load *indexLoad[T]) {
	load.follower, load.err = x.table.FollowKeys(ctx, x.owner, x.prefix+">", func(row store.Row[T]) {
		terms := x.sortedTerms(ctx, row)
		load.mutex.Lock()
		defer load.mutex.Unlock()
		load.postings.set(strings.TrimPrefix(row.Key, x.prefix), terms)
	})
	if load.err != nil {
		x.mutex.Lock()
		x.load = nil
		x.mutex.Unlock()
	}
	close(load.done)
	for load.err == nil {
		select {
		case <-ctx.Done():
			return
		case <-time.After(purgeInterval):
		}
		if err := load.follower.DropPurged(ctx); err != nil {
			x.owner.Logger().Debug().Err(err).Msg("could not drop purged nodes from the index")
		}
	}
}

// sortedTerms returns the terms of a row, each once. If they cannot be worked out, the node is unindexed. A query then reads
// it, and meets the error itself if the error persists.
func (x *tableIndex[T]) sortedTerms(ctx context.Context, row store.Row[T]) []term {
	if row.Deleted {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	terms, err := x.termsOf(ctx, row)
	slices.Sort(terms)
	terms = slices.Compact(terms)
	if err != nil || len(terms) > maxTerms {
		return []term{unindexed}
	}
	// The copy has no spare capacity.
	return slices.Clone(terms)
}
