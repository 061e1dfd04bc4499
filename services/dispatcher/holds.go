package dispatcher

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/holds"
	"github.com/bunraku-project/bunraku/internal/fleet/selector"
)

// maxHeldNamed is how many of a hold's nodes its description names.
const maxHeldNamed = 100

// placeHold stores a job's hold, before its first run. An operator's job also releases its nodes from earlier holds.
// It does that second, so that the nodes are never free in between.
func (s *Service) placeHold(ctx context.Context, j *job) error {
	nodes := slices.Sorted(slices.Values(j.Request.Nodes))
	if j.isGuarded() {
		hold := holds.Hold{JobID: j.ID, Accepted: j.Accepted, Nodes: nodes, Code: map[string]holds.Code{}}
		environments, _, err := s.environmentsOf(ctx, hold)
		if err != nil {
			return err
		}
		for environment := range environments {
			hold.Code[environment] = holds.Code{}
		}
		if err := s.holds.Create(ctx, j.ID, hold); err != nil {
			return err
		}
	}
	if j.Request.Noop || slices.Contains([]string{api.RequesterDeploys, api.RequesterExports, api.RequesterRules}, j.RequestedBy) {
		return nil
	}
	isEarlier := func(h holds.Hold) bool { return h.Accepted.Before(j.Accepted) }
	return s.release(ctx, isEarlier, holds.Hold{Nodes: nodes}.Lists, "the job "+j.ID+" was requested")
}

// environmentsOf returns the environments in which a hold's nodes were last compiled, and whether all of them have been.
func (s *Service) environmentsOf(ctx context.Context, h holds.Hold) (environments map[string]bool, areAllKnown bool, err error) {
	compiled, err := s.inventory.Nodes(ctx)
	environments = map[string]bool{}
	known := 0
	for _, node := range compiled {
		if node.Environment != "" && h.Lists(node.Name) {
			environments[node.Environment] = true
			known++
		}
	}
	return environments, known == len(h.Nodes), err
}

// release takes the chosen nodes out of the chosen holds.
func (s *Service) release(ctx context.Context, choosesHold func(holds.Hold) bool, choosesNode func(string) bool, why string) error {
	all, err := s.holds.All(ctx)
	if err != nil {
		return err
	}
	for _, known := range all {
		if !choosesHold(known) {
			continue
		}
		after, err := s.holds.Update(ctx, known.JobID, func(h *holds.Hold, _ bool) (bool, error) {
			before := len(h.Nodes)
			h.Nodes = slices.DeleteFunc(h.Nodes, choosesNode)
			h.ReleasedBy = why
			return len(h.Nodes) < before, nil
		})
		if err == nil && after.Settled {
			err = s.announceHold(ctx, known.JobID)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// holdStatusOf returns a hold with the state of its job. It reads the job from the store and not from memory, since a
// node that has just been admitted must not be held.
func (s *Service) holdStatusOf(ctx context.Context, h holds.Hold) (holdStatus, error) {
	if h.Settled {
		return holdStatus{Hold: h}, nil
	}
	j, err := s.jobs.update(ctx, h.JobID, func(snapshot, *rollout) {})
	if rpc.IsRefusal(err) {
		// It has no rollout yet.
		return holdStatus{Hold: h}, nil
	}
	return holdStatus{Hold: h, job: &j}, err
}

func (s *Service) holdStatuses(ctx context.Context) ([]holdStatus, error) {
	all, err := s.holds.All(ctx)
	found := make([]holdStatus, len(all))
	for i := 0; i < len(all) && err == nil; i++ {
		found[i], err = s.holdStatusOf(ctx, all[i])
	}
	return found, err
}

// observeCode notes which code is deployed, and stops the job if that is no longer what it began with.
func (s *Service) observeCode(ctx context.Context, before holdStatus, seen codeObservation) (holdStatus, error) {
	// Nearly every node brings the same code as the one before, and the hold of a large job is slow to read again.
	stored := before.Hold
	stored.Code = maps.Clone(stored.Code)
	var err error
	if noteCode(&stored, seen, before.isOpen() && !stored.Settled) {
		stored, err = s.holds.Update(ctx, before.JobID, func(h *holds.Hold, exists bool) (bool, error) {
			return exists && noteCode(h, seen, before.isOpen() && !h.Settled), nil
		})
	}
	after := holdStatus{Hold: stored, job: before.job}
	if err != nil || after.job == nil || !after.isOpen() || !hasMixedCode(stored) {
		return after, err
	}
	j, err := s.jobs.update(ctx, before.JobID, func(_ snapshot, r *rollout) { r.stopForDeploy() })
	return holdStatus{Hold: stored, job: &j}, err
}

// checkHold answers a compiler that is about to give a node some code.
func (s *Service) checkHold(ctx context.Context, _ string, question api.HoldQuestion) (api.HoldAnswer, error) {
	if err := s.jobs.whole(ctx); err != nil {
		return api.HoldAnswer{}, err
	}
	listing, err := s.holds.Listing(ctx, question.Node)
	if err != nil {
		return api.HoldAnswer{}, err
	}
	for _, h := range listing {
		now, err := s.holdStatusOf(ctx, h)
		if err != nil {
			return api.HoldAnswer{}, err
		}
		state, _ := now.state(question.Node)
		isAdmitted := state == running && question.JobID == h.JobID
		now, err = s.observeCode(ctx, now, codeObservation{
			environment: question.Environment,
			digest:      question.Code,
			isAdmitted:  isAdmitted,
		})
		if err != nil {
			return api.HoldAnswer{}, err
		}
		digests := now.Code[question.Environment].Digests
		if isAdmitted && len(digests) > 0 && digests[0] != question.Code {
			return api.HoldAnswer{Held: &events.HeldBy{JobID: h.JobID, Reason: codeChanged}}, nil
		}
		if now.keepsFrom(question.Node, question.Environment) {
			return api.HoldAnswer{Held: now.heldBy()}, nil
		}
	}
	return api.HoldAnswer{}, nil
}

// holdOn returns the oldest hold that keeps a node from the code of its environment, or nil.
func holdOn(all []holdStatus, node, environment string) *events.HeldBy {
	for _, s := range all {
		if s.keepsFrom(node, environment) {
			return s.heldBy()
		}
	}
	return nil
}

func (s holdStatus) heldNodes() []string {
	return slices.DeleteFunc(slices.Clone(s.Nodes), func(node string) bool { return !s.keepsFrom(node, "") })
}

func (s holdStatus) describe() events.Hold {
	nodes := s.heldNodes()
	return events.Hold{JobID: s.JobID, Reason: s.heldBy().Reason, Count: len(nodes), Nodes: nodes[:min(len(nodes), maxHeldNamed)]}
}

func (s *Service) listHolds(ctx context.Context, _ string, _ rpc.Empty) ([]events.Hold, error) {
	all, err := s.holdStatuses(ctx)
	listed := []events.Hold{}
	for _, now := range all {
		if described := now.describe(); described.Count > 0 {
			listed = append(listed, described)
		}
	}
	return listed, err
}

func (s *Service) releaseHolds(ctx context.Context, operator string, request api.ReleaseRequest) ([]string, error) {
	if request.JobID == "" && len(request.Nodes) == 0 {
		return nil, rpc.Refuse("name a job, or the nodes to release; '*' is every node")
	}
	if err := checkTarget(events.RunRequest{Nodes: request.Nodes}); err != nil {
		return nil, err
	}
	all, err := s.holdStatuses(ctx)
	if err == nil && request.JobID != "" {
		request.JobID, err = s.wholeJobID(ctx, request.JobID)
	}
	if err != nil {
		return nil, err
	}
	choosesHold := func(h holds.Hold) bool { return h.JobID == cmp.Or(request.JobID, h.JobID) }
	choosesNode := func(node string) bool {
		return len(request.Nodes) == 0 || slices.ContainsFunc(request.Nodes, func(pattern string) bool { return selector.Fits(pattern, node) })
	}
	if request.JobID != "" && !slices.ContainsFunc(all, func(now holdStatus) bool { return choosesHold(now.Hold) }) {
		return nil, rpc.Refuse("no job %.80q holds any node", request.JobID)
	}
	released := []string{}
	for _, now := range all {
		if choosesHold(now.Hold) {
			released = append(released, slices.DeleteFunc(now.heldNodes(), func(node string) bool { return !choosesNode(node) })...)
		}
	}
	slices.Sort(released)
	return slices.Compact(released), s.release(ctx, choosesHold, choosesNode, "released by "+operator)
}
