package compiler

// This file is the compiler's part in `bunraku deploy --canary`. Package rolloutfile describes the whole.

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/rolloutfile"
)

// ensureRollout starts the job that a deployment's rollout file asks for, if it has one. When it returns, that job is
// holding the new code back from the nodes whose turn has not come.
func (s *Service) ensureRollout(ctx context.Context, d *deployment) error {
	if d.dir == "" || d.isRolloutEnsured.Load() {
		return nil
	}
	rollout, err := rolloutfile.Read(d.dir)
	if err != nil {
		return rpc.Refuse("%v", err)
	}
	// A deploy that was killed leaves its file behind. Once the dispatcher may have forgotten the job, the same request
	// would start it again.
	if rollout != nil && time.Since(rollout.Written) < store.Retention {
		if _, err := s.requestRollout(ctx, d.name, *rollout); err != nil {
			return err
		}
	}
	d.isRolloutEnsured.Store(true)
	return nil
}

// requestRollout returns the ID of a rollout's job, which the first call makes.
func (s *Service) requestRollout(ctx context.Context, environment string, rollout rolloutfile.Rollout) (string, error) {
	// The code may have been copied from another environment, with its file.
	request := rollout.Request
	request.Environment = environment
	id := bus.StableID(environment, rollout.ID)
	subject := events.RequestRunSubject(rollout.RequestedBy)
	accepted, err := bus.AskDispatcher[events.JobAccepted](ctx, s.bus, subject, events.TypeRunRequested, id, request)
	if errors.Is(err, events.ErrRefused) {
		return "", rpc.Refuse("the rollout of the environment '%s' cannot start: %v", environment, err)
	}
	return accepted.JobID, err
}

// checkRollout confirms that this compiler can see the new code of a deploy, before that code is swapped in.
func (s *Service) checkRollout(_ context.Context, _ string, ref api.RolloutRef) (rpc.Empty, error) {
	dir, err := s.environments.locate(ref.Environment)
	if err != nil {
		return rpc.Empty{}, rpc.Refuse("%v", err)
	}
	generation := filepath.Join(filepath.Dir(dir), rolloutfile.GenerationsFolder, ref.Environment, strconv.Itoa(ref.Generation))
	if _, err := readRollout(generation, ref.ID); err != nil {
		return rpc.Empty{}, rpc.Refuse("the compiler reads the environment from %s, and cannot see the new code there: %v", dir, err)
	}
	return rpc.Empty{}, nil
}

// startRollout requests the job of a deploy whose code has been swapped in, and returns the job's ID.
func (s *Service) startRollout(ctx context.Context, _ string, ref api.RolloutRef) (string, error) {
	dir, err := s.environments.locate(ref.Environment)
	if err != nil {
		return "", err
	}
	rollout, err := readRollout(dir, ref.ID)
	if err != nil {
		// The error is not a refusal, so the caller tries again. On a network file system the swap may show only later.
		return "", err
	}
	return s.requestRollout(ctx, ref.Environment, rollout)
}

// readRollout returns the rollout that a folder asks for, which must be the one with some ID.
func readRollout(dir, id string) (rolloutfile.Rollout, error) {
	rollout, err := rolloutfile.Read(dir)
	if err != nil {
		return rolloutfile.Rollout{}, err
	}
	if rollout == nil || rollout.ID != id {
		return rolloutfile.Rollout{}, fmt.Errorf("%s does not hold this deploy", dir)
	}
	return *rollout, nil
}
