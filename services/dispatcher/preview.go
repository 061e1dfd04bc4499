package dispatcher

import (
	"context"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/selector"
)

// previewJob answers [api.PlanJob]. It checks and plans with the functions that accept a request, so the two agree.
func (s *Service) previewJob(ctx context.Context, _ string, asked api.PlanRequest) (plan api.JobPlan, err error) {
	request, _, err := parseRequest(message{body: asked.Request})
	if err != nil {
		return plan, err
	}
	if plan.Request, err = s.plan(ctx, request); err != nil {
		return plan, err
	}
	plan.Unmatched = unmatchedTerms(request.Nodes, plan.Request.Nodes)
	// A name that the rest of the target has ruled out is not waited for.
	isUnmatched := func(name string) bool { return slices.Contains(plan.Unmatched, name) }
	waitedFor := slices.DeleteFunc(slices.Clone(request.Nodes), isUnmatched)
	if plan.Unknown, err = s.unknownAmong(ctx, waitedFor); err != nil {
		return plan, err
	}
	if plan.Pause, err = s.paused(ctx, "", rpc.Empty{}); err != nil {
		return plan, err
	}
	err = s.noteObstacles(ctx, &plan)
	return plan, err
}

// unmatchedTerms returns the names and patterns that fit none of some nodes.
func unmatchedTerms(terms, nodes []string) (unmatched []string) {
	isSelected := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		isSelected[node] = true
	}
	for _, term := range terms {
		fits := func(node string) bool { return selector.Fits(term, node) }
		isMatched := isSelected[term] || selector.IsPattern(term) && slices.ContainsFunc(nodes, fits)
		if !isMatched {
			unmatched = append(unmatched, term)
		}
	}
	return unmatched
}

// noteObstacles lists in a plan the nodes that would not simply run.
func (s *Service) noteObstacles(ctx context.Context, plan *api.JobPlan) error {
	known, err := s.knownAmong(ctx, plan.Request.Nodes)
	// A target of plain names can be run while a store has lost data, so it can be planned too.
	if err != nil && !store.IsLoss(err) {
		return err
	}
	holdStatuses, err := s.holdStatuses(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, name := range plan.Request.Nodes {
		n, isKnown := known[name]
		if !isKnown {
			continue
		}
		if !n.online(now) {
			plan.Offline = append(plan.Offline, name)
		}
		if n.Disabled != "" {
			plan.Disabled = append(plan.Disabled, name)
		}
		if n.Noop {
			plan.SetToNoop = append(plan.SetToNoop, name)
		}
		if n.duplication(now) != "" {
			plan.Duplicate = append(plan.Duplicate, name)
		}
		if holdOn(holdStatuses, name, n.environment) != nil {
			plan.Held = append(plan.Held, name)
		}
	}
	return nil
}
