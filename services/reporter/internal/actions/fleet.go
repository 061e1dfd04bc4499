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
		request := request
		if len(request.Nodes)+len(request.Classes)+len(request.Environment) == 0 {
			if d.Node == "" {
				return markPermanent(errors.New("the alert is about no one node, and the action has no target"))
			}
			request.Nodes = []string{d.Node}
		}
		id := bus.StableID(d.ID, d.action) // so that a second attempt is the same job
		_, err := bus.AskDispatcher[events.JobAccepted](ctx, d.bus, events.RequestRunSubject(api.RequesterRules), events.TypeRunRequested, id, request)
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
		_, err := api.PauseFleet.Call(ctx, rpc.OperatorCaller(d.bus.JetStream.Conn(), api.RequesterRules), api.PauseRequest{Reason: headline + ": " + detail})
		return err
	}
}
