package dispatcher

import (
	"context"
	"maps"
	"slices"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/holds"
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
	automaticRequesters := []string{api.RequesterDeploys, api.RequesterExports, api.RequesterRules}
	if j.Request.Noop || slices.Contains(automaticRequesters, j.RequestedBy) {
		return nil
	}
	isEarlier := func(h holds.Hold) bool { return h.Accepted.Before(j.Accepted) }
	isInJob := holds.Hold{Nodes: nodes}.Lists
	return s.release(ctx, isEarlier, isInJob, "the job "+j.ID+" was requested")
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
	noChange := func(snapshot, *rollout) {}
	j, err := s.jobs.update(ctx, h.JobID, noChange)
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

// observeCode notes which code is deployed, and stops the job if that is no longer the code that the job began with.
func (s *Service) observeCode(ctx context.Context, before holdStatus, seen codeObservation) (holdStatus, error) {
	// The observation is first tried on a copy, and the store is used only if the copy changes. Nearly every node brings the same code as
	// the one before, and the hold of a large job is slow to read again.
	stored := before.Hold
	stored.Code = maps.Clone(stored.Code)
	var err error
	isOpen := before.isOpen()
	if isChanged := noteCode(&stored, seen, isOpen && !stored.Settled); isChanged {
		stored, err = s.holds.Update(ctx, before.JobID, func(h *holds.Hold, exists bool) (bool, error) {
			if !exists {
				return false, nil
			}
			return noteCode(h, seen, isOpen && !h.Settled), nil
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
		status, err := s.holdStatusOf(ctx, h)
		if err != nil {
			return api.HoldAnswer{}, err
		}
		state, _ := status.state(question.Node)
		isAdmitted := state == running && question.JobID == h.JobID
		status, err = s.observeCode(ctx, status, codeObservation{
			environment: question.Environment,
			digest:      question.Code,
			isAdmitted:  isAdmitted,
		})
		if err != nil {
			return api.HoldAnswer{}, err
		}
		// A node that the job has admitted may have only the code that the job began with.
		digests := status.Code[question.Environment].Digests
		if isAdmitted && len(digests) > 0 && digests[0] != question.Code {
			return api.HoldAnswer{Held: &events.HeldBy{JobID: h.JobID, Reason: codeChanged}}, nil
		}
		if status.keepsFrom(question.Node, question.Environment) {
			return api.HoldAnswer{Held: status.heldBy()}, nil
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
	for _, status := range all {
		if described := status.describe(); described.Count > 0 {
			listed = append(listed, described)
		}
	}
	return listed, err
}

// releaseHolds frees the chosen nodes from one job's hold, or from all holds, and returns the nodes that were held.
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
	choosesHold := func(h holds.Hold) bool { return request.JobID == "" || h.JobID == request.JobID }
	choosesNode := func(node string) bool {
		return len(request.Nodes) == 0 || fitsAny(request.Nodes, node)
	}
	isChosen := func(status holdStatus) bool { return choosesHold(status.Hold) }
	if request.JobID != "" && !slices.ContainsFunc(all, isChosen) {
		return nil, rpc.Refuse("no job %.80q holds any node", request.JobID)
	}
	released := []string{}
	for _, status := range all {
		if choosesHold(status.Hold) {
			chosen := slices.DeleteFunc(status.heldNodes(), func(node string) bool { return !choosesNode(node) })
			released = append(released, chosen...)
		}
	}
	slices.Sort(released)
	return slices.Compact(released), s.release(ctx, choosesHold, choosesNode, "released by "+operator)
}
