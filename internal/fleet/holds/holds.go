// Package holds stores holds. A job with canaries, batches or a limit of failures tries new code on a few nodes first.
// Its "hold" keeps that code from its other nodes, even in their scheduled runs, until the job reaches them.
//
// The dispatcher writes the holds. The compilers read them to learn which nodes they must ask the dispatcher about.
package holds

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

// Hold belongs to one job with canaries, batches or a limit of failures. It outlasts the job while any node is held.
type Hold struct {
	JobID    string    `json:"job_id"`
	Accepted time.Time `json:"accepted"`
	// Nodes lists, sorted, the nodes that have not been released. Until the hold is Settled, the job decides which of them are held.
	Nodes []string `json:"nodes"`
	// Code holds the code that is rolled out in each environment, by the environment's name.
	Code map[string]Code `json:"code"`
	// Settled says that the job has ended, and Reason how.
	Settled bool   `json:"settled,omitempty"`
	Reason  string `json:"reason,omitempty"`
	// ReleasedBy says who or what last released nodes from the hold.
	ReleasedBy string `json:"released_by,omitempty"`
	// Announcements counts the events that have recorded the hold's start or end. It is odd if the last one was a
	// start.
	Announcements int `json:"announcements,omitempty"`
	// Lapsed is when new code was found in all of its environments.
	Lapsed time.Time `json:"lapsed,omitzero"`
}

// Code identifies the code that a job rolls out in one environment.
type Code struct {
	// Digests has the digest of the job's code first, and then the digest of any deploy which came while the job was open.
	Digests []string `json:"digests,omitempty"`
	// Used says that a node of the job has been given the code with the first digest.
	Used bool `json:"used,omitempty"`
	// Current is the digest that a compiler last had.
	Current string `json:"current,omitempty"`
}

// NoCode is the digest of an environment that does not exist.
const NoCode = "none"

// IsDeployed reports whether the compilers still have code that is held back, as far as is known.
func (c Code) IsDeployed() bool { return c.Current == "" || slices.Contains(c.Digests, c.Current) }

// Lists reports whether a node is in Nodes.
func (h Hold) Lists(node string) bool {
	_, found := slices.BinarySearch(h.Nodes, node)
	return found
}

// Store is the stored holds, with a copy in memory.
type Store struct {
	store.Table[Hold]
	follower *store.Follower[Hold]
	// Changed is signalled whenever a hold may have changed.
	Changed chan struct{}

	mutex sync.Mutex
	known map[string]Hold
}

// Open reads the holds, and follows them until the service stops.
func Open(ctx context.Context, service *bus.Service) (*Store, error) {
	bucket := store.NewBucket("BUNRAKU_HOLDS", "dispatcher: the nodes from which each job keeps its code", 0)
	table, err := store.OpenTable[Hold](ctx, service.JetStream, bucket)
	if err != nil {
		return nil, err
	}
	table = table.Checkpointing(store.AllWrites)
	s := &Store{Table: table, Changed: make(chan struct{}, 1), known: map[string]Hold{}}
	s.follower, err = table.Follow(ctx, service, s.note)
	return s, err
}

func (s *Store) note(row store.Row[Hold]) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if row.Deleted {
		delete(s.known, row.Key)
	} else {
		s.known[row.Key] = row.Value
	}
	select {
	case s.Changed <- struct{}{}:
	default:
	}
}

// All returns every hold that was stored before the call, oldest first. They must not be modified.
func (s *Store) All(ctx context.Context) ([]Hold, error) {
	if err := s.follower.CatchUp(ctx); err != nil {
		return nil, err
	}
	// A hold that is lost or unreadable could list any node.
	if err := s.follower.Whole(ctx); err != nil {
		return nil, err
	}
	return s.Known(), nil
}

// Known is [Store.All] from memory alone, and so may be behind.
func (s *Store) Known() []Hold {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.SortedFunc(maps.Values(s.known), func(a, b Hold) int {
		if order := a.Accepted.Compare(b.Accepted); order != 0 {
			return order
		}
		return strings.Compare(a.JobID, b.JobID)
	})
}

// Listing returns the holds that list a node.
func (s *Store) Listing(ctx context.Context, node string) ([]Hold, error) {
	all, err := s.All(ctx)
	return slices.DeleteFunc(all, func(h Hold) bool { return !h.Lists(node) }), err
}
