package dispatcher

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	maxOpenJobs = 1000
	// maxCanaries keeps job.accepted, which lists them again, within one message.
	maxCanaries = 500
	// announceBatch is how many nodes' requests are put on the record, the stream of stored events, at a time. Each is a synced write, so a
	// larger job's remaining requests are recorded after its acceptance, which would otherwise take minutes.
	announceBatch = 1000
)

// accept makes a job of a request, unless a job with this ID exists. The job, or its refusal, is stored first and the
// rollout last. So a repeat after a crash completes the same job, and no node runs before the job is on the record.
func (s *Service) accept(ctx context.Context, id string, request events.RunRequest, by string, sent time.Time) (*job, error) {
	var isNew bool
	j, err := s.jobs.specs.Update(ctx, id, func(j *job, exists bool) (bool, error) {
		isNew = !exists
		if exists {
			return false, nil
		}
		expiry := s.expiry
		if request.ExpiresIn > 0 {
			expiry = time.Duration(request.ExpiresIn) * time.Second
		}
		*j = job{ID: id, RequestedBy: by, Accepted: time.Now().UTC(), Expires: sent.Add(expiry).UTC()}
		planned, err := s.plan(ctx, request)
		j.Request = planned
		if rpc.IsRefusal(err) {
			j.Refused = err.Error()
			j.Request = events.RunRequest{}
			err = nil
		}
		j.Comparing = j.Request.Changed
		if err == nil && j.Refused == "" {
			j.Unknown, err = s.unknownAmong(ctx, request.Nodes)
		}
		return true, err
	})
	if err != nil {
		return nil, err
	}
	if j.Refused != "" {
		return nil, rpc.Refuse("%s", j.Refused)
	}
	if j.Comparing {
		if err := s.placeHold(ctx, &j); err != nil {
			return nil, err
		}
		return &j, s.comparisons.Create(ctx, id, comparison{Holder: s.comparisons.instance, Moved: time.Now().UTC()})
	}
	if !isNew {
		switch begun, err := s.awaitRollout(ctx, id); {
		case err != nil:
			return &j, err
		case begun:
			s.awaitFollower(ctx)
			return &j, nil
		}
	}
	// A job for changed nodes has had its hold since before those nodes were found.
	if j.Found == nil {
		if err := s.placeHold(ctx, &j); err != nil {
			return nil, err
		}
	}
	return &j, s.begin(ctx, &j)
}

// begin records that a job is accepted, and stores its rollout, which lets its nodes start.
func (s *Service) begin(ctx context.Context, j *job) error {
	if err := s.bus.Announce(ctx, events.TypeJobAccepted, "", api.Run{JobID: j.ID}, "", j.accepted()); err != nil {
		return err
	}
	first := newRollout(j)
	var err error
	first.Unannounced, err = s.announceNodes(ctx, j, len(j.Request.Nodes))
	if err != nil {
		return err
	}
	if err := s.jobs.rollouts.Create(ctx, j.ID, first); err != nil {
		return err
	}
	s.bus.Log.Info().Str("job", j.ID).Str("by", j.RequestedBy).Int("nodes", len(j.Request.Nodes)).Msg("accepted a run request")
	s.awaitFollower(ctx)
	return nil
}

// awaitFollower waits a little for a stored job to reach this instance's memory. While large jobs keep rewriting their
// rollouts that can take many seconds, for which the answer to a request must not wait.
func (s *Service) awaitFollower(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, wakeTimeout)
	defer cancel()
	// An error is ignored, since the follower goes on by itself and logs its own failures.
	_ = s.jobs.follower.CatchUp(ctx)
}

// awaitRollout waits a few seconds for the instance that stored a job to store its rollout too. That usually keeps the
// job's events from being sent twice.
func (s *Service) awaitRollout(ctx context.Context, id string) (begun bool, err error) {
	for wait := time.Millisecond; wait < 2*wakeTimeout; wait *= 2 {
		if _, revision, err := s.jobs.rollouts.Get(ctx, id); err != nil || revision > 0 {
			return revision > 0, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(wait):
		}
	}
	return false, nil
}

// plan replaces a request's target with the nodes that it selects, in the order in which they are to run.
func (s *Service) plan(ctx context.Context, r events.RunRequest) (_ events.RunRequest, err error) {
	if s.jobs.countOpen()+s.comparisons.countOpen() >= maxOpenJobs {
		return r, rpc.Refuse("%d jobs are open, which is the limit: cancel some, or let them expire", maxOpenJobs)
	}
	if r.Nodes, _, err = s.selectNodes(ctx, r); err != nil {
		return r, err
	}
	size := 0
	for _, node := range r.Nodes {
		// In JSON, each name has two quotes and a comma.
		size += len(node) + len(`"",`)
	}
	// A job's record and its events all list its nodes, and need some room for the rest of their message.
	room := int(s.conn.MaxPayload()) * 3 / 4
	switch {
	case len(r.Nodes) == 0:
		return r, rpc.Refuse("no known node fits the target")
	case size > room:
		return r, rpc.Refuse("the names of the %d nodes are over the limit of %d KiB for one job: "+
			"split the target, or raise the max_payload of the NATS servers", len(r.Nodes), room>>10)
	case r.Canary > maxCanaries:
		return r, rpc.Refuse("a job has at most %d canaries", maxCanaries)
	}
	if !r.Changed {
		err = s.arrange(ctx, &r)
	}
	return r, err
}

// arrange puts a request's nodes in the order in which they are to run.
func (s *Service) arrange(ctx context.Context, r *events.RunRequest) error {
	r.Canary = min(r.Canary, len(r.Nodes))
	if r.Canary > 0 || r.Batch > 0 || r.Concurrency > 0 {
		return s.readyFirst(ctx, r.Nodes)
	}
	return nil
}

// announceNodes records the requests of the next batch of nodes, given how many are left. It returns how many are left then.
func (s *Service) announceNodes(ctx context.Context, j *job, unannounced int) (left int, err error) {
	run := api.Run{JobID: j.ID}
	rest := j.Request.Nodes[len(j.Request.Nodes)-unannounced:]
	batch := rest[:min(len(rest), announceBatch)]
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(rpc.DefaultWorkers)
	for _, node := range batch {
		share := events.RunRequest{Nodes: []string{node}, Noop: j.Request.Noop, Tags: j.Request.Tags}
		group.Go(func() error { return s.bus.Announce(ctx, events.TypeRunRequested, node, run, "", share) })
	}
	return len(rest) - len(batch), group.Wait()
}
