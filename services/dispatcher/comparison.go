package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/store"
)

// A job for only the changed nodes has no rollout at first. The compilers compare the catalogs of its target a step at
// a time, which for a fleet takes longer than a caller would wait for a reply. Then the job is narrowed to the nodes
// whose catalogs were not found the same, and begins like any other.

const (
	// A step makes callsPerStep calls at once, which the compilers share. Each call compares nodesPerCall nodes.
	callsPerStep = 4
	nodesPerCall = 16
	// leaseTime is how long a comparison must stand still before another instance takes it over.
	leaseTime = 30 * time.Second
	// maxNamed bounds the names in a summary, which shares a message with the names of all the job's nodes.
	maxNamed = 20
)

// comparison is how far the comparing of a job's target has come.
type comparison struct {
	// Verdicts has a letter for each node that has been compared, in the job's order.
	Verdicts string `json:"verdicts"`
	// Holder is the instance that is at work on it, and Moved when it last stored a step.
	Holder string    `json:"holder"`
	Moved  time.Time `json:"moved"`
	// Ended says that no more nodes will be compared, and Cancelled gives the reason if an operator ended the comparison.
	Ended     bool   `json:"ended,omitempty"`
	Cancelled string `json:"cancelled,omitempty"`
}

// The letters of a comparison.
const (
	verdictSame    = 's'
	verdictDiffers = 'd'
	verdictFails   = 'f'
	verdictUnknown = 'u'
)

var verdictLetters = map[api.Verdict]byte{api.VerdictSame: verdictSame, api.VerdictDiffers: verdictDiffers, api.VerdictFails: verdictFails}

// comparisons is the table of comparisons, with a copy in memory. The copy may be behind, so it is used only to choose
// what to work on.
type comparisons struct {
	store.Table[comparison]
	instance string
	changed  chan struct{}

	mu   sync.Mutex
	open map[string]comparison
}

func openComparisons(ctx context.Context, s *bus.Service) (cs *comparisons, err error) {
	cs = &comparisons{instance: uuid.NewString(), changed: make(chan struct{}, 1), open: map[string]comparison{}}
	bucket := store.NewBucket("BUNRAKU_COMPARISONS", "dispatcher: jobs whose changed nodes are being found", 2*maxExpiry)
	if cs.Table, err = store.OpenTable[comparison](ctx, s.JetStream, bucket); err != nil {
		return nil, err
	}
	_, err = cs.Follow(ctx, s, func(row store.Row[comparison]) {
		cs.mu.Lock()
		defer cs.mu.Unlock()
		cs.open[row.Key] = row.Value
		if row.Deleted {
			delete(cs.open, row.Key)
		}
		select {
		case cs.changed <- struct{}{}:
		default:
		}
	})
	return cs, err
}

func (cs *comparisons) countOpen() int {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	return len(cs.open)
}

// next returns the comparison that has waited longest for a step, among the comparisons that this instance may work on.
func (cs *comparisons) next(notBefore map[string]time.Time) (id string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for key, c := range cs.open {
		isFree := c.Holder == cs.instance || time.Since(c.Moved) > leaseTime
		_, isBackingOff := notBefore[key]
		isOldest := id == "" || c.Moved.Before(cs.open[id].Moved)
		if isFree && !isBackingOff && isOldest {
			id = key
		}
	}
	return id
}

// keepComparing does one step at a time, so that many jobs cost the compilers no more than one.
func (s *Service) keepComparing(ctx context.Context) {
	// notBefore puts off the next step of each comparison whose last one failed. Only the first failure in a row is logged.
	notBefore := map[string]time.Time{}
	failing := false
	for {
		maps.DeleteFunc(notBefore, func(_ string, when time.Time) bool { return time.Now().After(when) })
		if id := s.comparisons.next(notBefore); id != "" {
			err := s.compareStep(ctx, id)
			if err != nil && !failing && ctx.Err() == nil {
				s.bus.Log.Warn().Err(err).Str("job", id).Msg("cannot find the nodes that have changed; will keep trying")
			}
			failing = err != nil
			if failing {
				notBefore[id] = time.Now().Add(wakeTimeout)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-s.comparisons.changed:
		case <-time.After(advanceInterval):
		}
	}
}

// compareStep compares the next few nodes of a job, and begins the job if they were the last or it has expired.
func (s *Service) compareStep(ctx context.Context, id string) error {
	c, revision, err := s.comparisons.Get(ctx, id)
	if err != nil || revision == 0 {
		return err
	}
	j, _, err := s.jobs.specs.Get(ctx, id)
	if err != nil {
		return err
	}
	if j.Comparing && !c.Ended {
		rest := j.Request.Nodes[len(c.Verdicts):]
		untilExpiry, cancel := context.WithDeadline(ctx, j.Expires)
		defer cancel()
		step := rest[:min(len(rest), callsPerStep*nodesPerCall)]
		letters, err := s.askCompilers(untilExpiry, step)
		isLate := !time.Now().Before(j.Expires)
		if err != nil && !isLate {
			return err
		}
		c = comparison{
			Verdicts: c.Verdicts + letters,
			Holder:   s.comparisons.instance,
			Moved:    time.Now().UTC(),
			Ended:    isLate || len(letters) == len(rest),
		}
		if swapped, err := s.comparisons.Swap(ctx, id, c, revision); !swapped || !c.Ended {
			return err
		}
	}
	return s.conclude(ctx, id, c)
}

// askCompilers compares some nodes' catalogs, and returns a verdict's letter for each.
func (s *Service) askCompilers(ctx context.Context, nodes []string) (string, error) {
	letters := make([]byte, len(nodes))
	group, ctx := errgroup.WithContext(ctx)
	for first := 0; first < len(nodes); first += nodesPerCall {
		some := nodes[first:min(first+nodesPerCall, len(nodes))]
		group.Go(func() error {
			verdicts, err := api.CompareCatalogs.Call(ctx, s.bus.Caller(), some)
			if err != nil || len(verdicts) != len(some) {
				return errors.Join(err, fmt.Errorf("the compiler judged %d of %d nodes", len(verdicts), len(some)))
			}
			for i, verdict := range verdicts {
				letters[first+i] = verdictLetters[verdict]
				if letters[first+i] == 0 {
					letters[first+i] = verdictUnknown
				}
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return "", err
	}
	return string(letters), nil
}

// conclude narrows a job by a comparison that has ended, and begins it. The comparison is deleted last, so that after
// a crash another instance does the rest.
func (s *Service) conclude(ctx context.Context, id string, c comparison) error {
	j, err := s.jobs.specs.Update(ctx, id, func(j *job, _ bool) (bool, error) {
		if !j.Comparing {
			return false, nil
		}
		found, due := c.sumUp(j.Request.Nodes)
		j.Comparing = false
		j.Found = &found
		j.Cancelled = c.Cancelled
		j.Request.Nodes = due
		return true, s.arrange(ctx, &j.Request)
	})
	if err != nil {
		return err
	}
	_, revision, err := s.jobs.rollouts.Get(ctx, id)
	if err != nil {
		return err
	}
	hasBegun := revision > 0
	jobExists := j.ID != ""
	if jobExists && !hasBegun {
		if err := s.begin(ctx, &j); err != nil {
			return err
		}
	}
	return s.comparisons.Delete(ctx, id)
}

// sumUp counts the verdicts, and returns the nodes that must run: all but those whose catalog was found the same.
func (c comparison) sumUp(nodes []string) (found events.Comparison, due []string) {
	verdicts := c.Verdicts[:min(len(c.Verdicts), len(nodes))]
	found = events.Comparison{
		Done:    c.Ended,
		Nodes:   len(nodes),
		Same:    count(verdicts, verdictSame),
		Differ:  count(verdicts, verdictDiffers),
		Failing: count(verdicts, verdictFails),
		Unknown: count(verdicts, verdictUnknown),
	}
	due = []string{}
	// The nodes that were not compared must run too.
	uncompared := strings.Repeat("?", len(nodes)-len(verdicts))
	for i, letter := range verdicts + uncompared {
		if letter != verdictSame {
			due = append(due, nodes[i])
		}
		if letter == verdictFails && len(found.FailingNodes) < maxNamed {
			found.FailingNodes = append(found.FailingNodes, nodes[i])
		}
		if letter == verdictUnknown && len(found.UnknownNodes) < maxNamed {
			found.UnknownNodes = append(found.UnknownNodes, nodes[i])
		}
	}
	slices.Sort(found.FailingNodes)
	slices.Sort(found.UnknownNodes)
	return found, due
}

// showComparing describes a job whose nodes are being compared, or returns nil for any other.
// With a reason to cancel, it ends the comparison instead.
func (s *Service) showComparing(ctx context.Context, id, cancel string) (*events.Job, error) {
	if !isJobID(id) {
		return nil, errNoJob(id)
	}
	var isOpen bool
	c, err := s.comparisons.Update(ctx, id, func(c *comparison, exists bool) (bool, error) {
		isOpen = exists
		if !exists || c.Ended || cancel == "" {
			return false, nil
		}
		c.Ended = true
		c.Cancelled = cancel
		return true, nil
	})
	if err != nil || !isOpen {
		return nil, err
	}
	if c.Ended && cancel != "" {
		return nil, s.conclude(ctx, id, c)
	}
	j, _, err := s.jobs.specs.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	// Once there is a rollout, runs may have begun, so the caller describes the job from the rollout.
	if _, revision, err := s.jobs.rollouts.Get(ctx, id); err != nil || revision > 0 {
		return nil, err
	}
	found, _ := c.sumUp(j.Request.Nodes)
	if !j.Comparing && j.Found != nil {
		found = *j.Found
	}
	found.Done = false
	j.Request.Nodes = nil
	j.Found = &found
	described := rollout{}.describe(&j)
	described.State = events.JobRunning
	return &described, nil
}
