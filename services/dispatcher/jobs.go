package dispatcher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

// restPerNode, times a job's nodes, is the pause between two writes of its rollout, in which further edits gather.
// A rollout has a byte for each node and is written
// whole, so this keeps a job of any size to 4 MB a second.
const restPerNode = 250 * time.Nanosecond

// jobs are the stored jobs and rollouts, with a copy in memory of those that are open. The copy may be behind, so
// every change is checked against the store by compare-and-swap.
type jobs struct {
	specs    store.Table[job]
	rollouts store.Table[rollout]
	follower *store.Follower[rollout]
	// changed is signalled whenever an open rollout may have changed.
	changed chan struct{}

	mu   sync.Mutex
	open map[string]*openJob
}

// openJob is one instance's in-memory state of a job.
type openJob struct {
	id string
	// These are guarded by jobs.mu. spec and indexOf, which has each node's index in the job, are set once.
	spec      *job
	indexOf   map[string]int
	latest    rollout
	revision  uint64
	edits     []*edit
	endedHere bool

	// writing is held by whoever is storing edits.
	writing chan struct{}
}

// edit is a change that waits to be stored along with others.
type edit struct {
	apply func(*rollout)
	done  chan struct{}
	after rollout
	err   error
}

// snapshot is a job as this instance last saw it.
type snapshot struct {
	*job
	rollout
	indexOf map[string]int
	// endedHere says that it was this instance's write that ended the job.
	endedHere bool
}

func openJobs(ctx context.Context, s *bus.Service) (js *jobs, err error) {
	js = &jobs{changed: make(chan struct{}, 1), open: map[string]*openJob{}}
	// A job must outlive its rollout, which is written later.
	specs := store.NewBucket("BUNRAKU_JOBS", "dispatcher: run requests", store.Retention+2*maxExpiry)
	if js.specs, err = store.OpenTable[job](ctx, s.JetStream, specs); err != nil {
		return nil, err
	}
	rollouts := store.NewBucket("BUNRAKU_ROLLOUTS", "dispatcher: where the nodes of each job stand", store.Retention)
	if js.rollouts, err = store.OpenTable[rollout](ctx, s.JetStream, rollouts); err != nil {
		return nil, err
	}
	js.specs = js.specs.Checkpointing(store.NewKeys)
	js.rollouts = js.rollouts.Checkpointing(store.NewKeys)
	js.follower, err = js.rollouts.Follow(ctx, s, js.follow)
	return js, err
}

func (js *jobs) follow(row store.Row[rollout]) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if row.Deleted || row.Value.Closed {
		delete(js.open, row.Key)
		return
	}
	entry := js.open[row.Key]
	if entry == nil {
		entry = newOpenJob(row.Key)
		js.open[row.Key] = entry
	}
	js.note(entry, row.Value, row.Revision)
}

func newOpenJob(id string) *openJob { return &openJob{id: id, writing: make(chan struct{}, 1)} }

// note keeps a rollout in memory, if it is newer than the one there. The caller holds js.mu.
func (js *jobs) note(entry *openJob, r rollout, revision uint64) {
	if revision > entry.revision {
		entry.latest = r
		entry.revision = revision
		js.signal()
	}
}

func (js *jobs) signal() {
	select {
	case js.changed <- struct{}{}:
	default:
	}
}

func (js *jobs) countOpen() int {
	js.mu.Lock()
	defer js.mu.Unlock()
	return len(js.open)
}

// whole returns an error if jobs, or steps in their rollouts, have been lost.
func (js *jobs) whole(ctx context.Context) error {
	if err := js.specs.Whole(ctx); err != nil {
		return err
	}
	return js.rollouts.Whole(ctx)
}

// snapshots returns the open jobs, oldest first.
func (js *jobs) snapshots(ctx context.Context) ([]snapshot, error) {
	if err := js.whole(ctx); err != nil {
		return nil, err
	}
	js.mu.Lock()
	open := slices.Collect(maps.Values(js.open))
	js.mu.Unlock()
	all := make([]snapshot, 0, len(open))
	for _, entry := range open {
		j, err := js.load(ctx, entry)
		// A job whose request is unreadable or gone cannot go on, and must not stop the others.
		if rpc.IsRefusal(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		all = append(all, j)
	}
	slices.SortFunc(all, func(a, b snapshot) int {
		return cmp.Or(a.Accepted.Compare(b.Accepted), cmp.Compare(a.ID, b.ID))
	})
	return all, nil
}

// load reads a job's own record when it is first needed.
func (js *jobs) load(ctx context.Context, entry *openJob) (snapshot, error) {
	js.mu.Lock()
	found := snapshot{job: entry.spec, rollout: entry.latest, indexOf: entry.indexOf, endedHere: entry.endedHere}
	js.mu.Unlock()
	if found.job != nil {
		return found, nil
	}
	spec, revision, err := js.specs.Get(ctx, entry.id)
	if err != nil {
		return found, err
	}
	if revision == 0 || spec.Refused != "" {
		return found, errNoJob(entry.id)
	}
	found.job = &spec
	found.indexOf = make(map[string]int, len(spec.Request.Nodes))
	for i, node := range spec.Request.Nodes {
		found.indexOf[node] = i
	}
	js.mu.Lock()
	defer js.mu.Unlock()
	entry.spec = found.job
	entry.indexOf = found.indexOf
	return found, nil
}

func isJobID(id string) bool {
	parsed, err := uuid.Parse(id)
	return err == nil && parsed.String() == id
}

func errNoJob(id string) error { return rpc.Refuse("there is no job %.80q", id) }

// update changes a job's rollout, and returns the job as it then stands. The change may
// be made more than once, and is stored in one write with those that arrive meanwhile.
func (js *jobs) update(ctx context.Context, id string, change func(snapshot, *rollout)) (snapshot, error) {
	if !isJobID(id) {
		return snapshot{}, errNoJob(id)
	}
	js.mu.Lock()
	entry := cmp.Or(js.open[id], newOpenJob(id))
	js.mu.Unlock()
	found, err := js.load(ctx, entry)
	if err != nil {
		return found, err
	}
	ownEdit := &edit{apply: func(r *rollout) { change(found, r) }, done: make(chan struct{})}
	js.mu.Lock()
	entry.edits = append(entry.edits, ownEdit)
	js.mu.Unlock()
	// Either another caller stores this edit along with its own, or this caller gets the turn and stores all the waiting edits.
	select {
	case <-ownEdit.done:
	case entry.writing <- struct{}{}:
		js.mu.Lock()
		batch := entry.edits
		entry.edits = nil
		js.mu.Unlock()
		var rest time.Duration
		if len(batch) > 0 {
			after, err := js.write(ctx, entry, found.job, batch)
			for _, e := range batch {
				e.after = after
				e.err = err
				close(e.done)
			}
			rest = time.Duration(len(after.States)) * restPerNode
		}
		// The turn is given up only after the pause, for which this caller does not wait.
		time.AfterFunc(rest, func() { <-entry.writing })
	}
	return snapshot{job: found.job, rollout: ownEdit.after, indexOf: found.indexOf}, ownEdit.err
}

// write applies a batch of edits to a rollout by compare-and-swap, and starts again if another instance comes between.
func (js *jobs) write(ctx context.Context, entry *openJob, spec *job, batch []*edit) (rollout, error) {
	for {
		before, revision, err := js.rollouts.Get(ctx, entry.id)
		if err != nil {
			return before, err
		}
		if revision == 0 {
			return before, errNoJob(entry.id)
		}
		if len(before.States) != len(spec.Request.Nodes) {
			return before, fmt.Errorf("the rollout of job %s does not fit its nodes", entry.id)
		}
		after := before
		for _, e := range batch {
			e.apply(&after)
		}
		if after == before {
			js.mu.Lock()
			js.note(entry, before, revision)
			js.mu.Unlock()
			return before, nil
		}
		swapped, err := js.rollouts.Swap(ctx, entry.id, after, revision)
		if swapped {
			js.mu.Lock()
			if after.ended() && !before.ended() {
				entry.endedHere = true
			}
			// The next caller must see this write. Its true revision is not known here, but is at least this, and the
			// follower will bring it.
			js.note(entry, after, revision+1)
			js.mu.Unlock()
			js.signal()
		}
		if swapped || err != nil {
			return after, err
		}
	}
}
