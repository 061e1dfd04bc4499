package dispatcher

import (
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// shortestID is how much of a job's ID must be given. With less, a slip of the finger could well cancel another job.
const shortestID = 8

// jobIDs returns the IDs of the jobs that can be shown, sorted: those that have a rollout, or are being compared.
func (s *Service) jobIDs(ctx context.Context) ([]string, error) {
	// A comparison is deleted only once its job has a rollout, so in this order no job is missed.
	comparing := s.comparisons.openIDs()
	ids, err := s.jobs.rollouts.Keys(ctx)
	ids = append(ids, comparing...)
	slices.Sort(ids)
	return slices.Compact(ids), err
}

// wholeJobID returns the ID that starts with some text. It returns a whole ID as it is, whether or not a job has it.
func (s *Service) wholeJobID(ctx context.Context, start string) (string, error) {
	if isJobID(start) {
		return start, nil
	}
	if len(start) < shortestID {
		return "", rpc.Refuse("there is no job %q: give at least %d characters of its ID", start, shortestID)
	}
	ids, err := s.jobIDs(ctx)
	if err != nil {
		return "", err
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return !strings.HasPrefix(id, start) })
	switch len(ids) {
	case 0:
		return "", errNoJob(start)
	case 1:
		return ids[0], nil
	default:
		return "", rpc.Refuse("more than one job fits %q: give more of its ID", start)
	}
}

func (s *Service) findJob(ctx context.Context, _ string, ref events.JobRef) (events.JobRef, error) {
	id, err := s.wholeJobID(ctx, ref.JobID)
	return events.JobRef{JobID: id}, err
}

// currentJob returns the current state of a job. If cancelReason is set, it first cancels the job with that reason.
func (s *Service) currentJob(ctx context.Context, id, cancelReason string) (events.Job, error) {
	comparing, err := s.showComparing(ctx, id, cancelReason)
	if err != nil {
		return events.Job{}, err
	}
	if comparing != nil {
		return *comparing, nil
	}
	j, err := s.jobs.update(ctx, id, func(_ snapshot, r *rollout) {
		if cancelReason != "" {
			r.halt(events.JobCancelled, cancelReason)
		}
	})
	if err != nil {
		return events.Job{}, err
	}
	return j.describe(j.job), nil
}

func (s *Service) describeJob(ctx context.Context, _ string, ref events.JobRef) (details api.JobDetails, err error) {
	id, err := s.wholeJobID(ctx, ref.JobID)
	if err != nil {
		return details, err
	}
	if details.Job, err = s.currentJob(ctx, id, ""); err != nil {
		return details, err
	}
	spec, _, err := s.jobs.specs.Get(ctx, id)
	details.Canaries = spec.accepted().Canaries
	details.Request = spec.Request
	details.Request.Nodes = nil
	return details, err
}
