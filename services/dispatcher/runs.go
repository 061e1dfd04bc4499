package dispatcher

import (
	"context"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// nextRun notes the run that a node has finished, and gives it the next that it may start.
func (s *Service) nextRun(ctx context.Context, node string, request api.NextRunRequest) (api.NextRunReply, error) {
	const maxID = 64
	hasTwoDaemons, err := s.observeDaemon(ctx, node, bus.ClipTo(request.DaemonID, maxID))
	if err != nil {
		return api.NextRunReply{}, err
	}
	if request.Finished != nil {
		if err := s.noteFinished(ctx, node, *request.Finished, hasTwoDaemons); err != nil {
			return api.NextRunReply{}, err
		}
	}
	pause, err := s.paused(ctx, node, rpc.Empty{})
	reply := api.NextRunReply{Paused: pause.Reason}
	if err != nil || request.Leaving {
		return reply, err
	}
	open, err := s.jobs.snapshots(ctx)
	if err != nil {
		return api.NextRunReply{}, err
	}
	// A run that was handed out and never finished comes first, since it takes up a slot in its job.
	for _, state := range []byte{running, waiting} {
		for _, j := range open {
			index, targeted := j.indexOf[node]
			isPaused := pause.Paused && !j.Request.Noop
			if !targeted || isPaused || j.States[index] != state {
				continue
			}
			if state == waiting && !j.mayStart(j.job, index) {
				continue
			}
			// The compilers' queue is full. The node is woken when there is room.
			if state == waiting && j.isPaced() && s.pace.isFull.Load() {
				continue
			}
			after, err := s.jobs.update(ctx, j.ID, func(j snapshot, r *rollout) {
				r.claim(j.job, index, time.Now())
				if hasTwoDaemons {
					// It is not known which machine would do the run, so neither does.
					r.finish(j.job, index, duplicate)
				}
			})
			if err != nil {
				return api.NextRunReply{}, err
			}
			if after.States[index] == running {
				reply.Pending = &api.PendingRun{JobID: j.ID, Noop: j.Request.Noop, Tags: j.Request.Tags}
				return reply, nil
			}
		}
	}
	return reply, nil
}

// isIdle reports whether [Service.nextRun] would surely have nothing to tell a node.
func (s *Service) isIdle(ctx context.Context, node string) bool {
	open, err := s.jobs.snapshots(ctx)
	if err != nil || s.pauseWatch.mayBePaused(ctx) {
		return false
	}
	for _, j := range open {
		index, targeted := j.indexOf[node]
		if targeted && (j.States[index] == waiting || j.States[index] == running) {
			return false
		}
	}
	return true
}

func (s *Service) noteFinished(ctx context.Context, node string, run api.FinishedRun, hasTwoDaemons bool) error {
	result, known := results[run.State]
	if !known {
		// A newer agent may know more states, and must not be left repeating this one.
		result = failed
	}
	if hasTwoDaemons && result != failed {
		result = duplicate
	}
	_, err := s.jobs.update(ctx, run.JobID, func(j snapshot, r *rollout) {
		if index, targeted := j.indexOf[node]; targeted {
			r.finish(j.job, index, result)
		}
	})
	if rpc.IsRefusal(err) {
		// The job no longer exists.
		return nil
	}
	return err
}

// withdraw takes a purged node out of the open jobs, which would otherwise wait for it,
// and be run by the next machine to take its name.
func (s *Service) withdraw(ctx context.Context, node string) error {
	if err := s.jobs.follower.CatchUp(ctx); err != nil {
		return err
	}
	open, err := s.jobs.snapshots(ctx)
	if err != nil {
		return err
	}
	for _, j := range open {
		if index, targeted := j.indexOf[node]; targeted {
			withdrawNode := func(j snapshot, r *rollout) { r.withdraw(j.job, index) }
			if _, err := s.jobs.update(ctx, j.ID, withdrawNode); err != nil {
				return err
			}
		}
	}
	return nil
}
