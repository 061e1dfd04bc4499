package actions

import (
	"context"
	"errors"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// parseRun returns an action that requests runs: on the alert's own node, unless the settings give a target.
func parseRun(s *settings) deliverer {
	request := events.RunRequest{
		Nodes:       s.texts("nodes"),
		Classes:     s.texts("classes"),
		Environment: s.text("environment"),
		Noop:        s.flag("noop", false),
		Tags:        s.texts("tags"),
		Canary:      s.count("canary", 0),
		Batch:       s.count("batch", 0),
		Concurrency: s.count("concurrency", 0),
		MaxFailures: s.count("max_failures", 0),
	}
	return func(ctx context.Context, d *delivery) error {
		// Each delivery changes its own copy.
		request := request
		hasTarget := len(request.Nodes) > 0 || len(request.Classes) > 0 || request.Environment != ""
		if !hasTarget {
			if d.Node == "" {
				return markPermanent(errors.New("the alert is about no one node, and the action has no target"))
			}
			request.Nodes = []string{d.Node}
		}
		// The ID is the same at each attempt, so that a second attempt makes no second job.
		id := bus.StableID(d.ID, d.action)
		subject := events.RequestRunSubject(api.RequesterRules)
		_, err := bus.AskDispatcher[events.JobAccepted](ctx, d.bus, subject, events.TypeRunRequested, id, request)
		if errors.Is(err, events.ErrRefused) {
			return markPermanent(err)
		}
		return err
	}
}

// parsePause returns an action that pauses the fleet's runs until someone resumes them.
func parsePause(*settings) deliverer {
	return func(ctx context.Context, d *delivery) error {
		headline, detail := d.summary()
		caller := rpc.OperatorCaller(d.bus.JetStream.Conn(), api.RequesterRules)
		_, err := api.PauseFleet.Call(ctx, caller, api.PauseRequest{Reason: headline + ": " + detail})
		return err
	}
}
