package rules

import (
	"cmp"
	"context"
	"errors"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/scan"
)

// maxCleared is how many cleared alerts a listing has.
const maxCleared = 1000

// List answers [api.ListAlerts], once the rules have been applied to everything that was recorded before the call. If that takes too long,
// it lists the alerts that have been raised so far, with an alert that says so.
func (e *Engine) List(ctx context.Context, _ string, q api.AlertsQuery) (api.AlertsListing, error) {
	listing := api.AlertsListing{Alerts: []api.ListedAlert{}}
	for _, pattern := range q.Nodes {
		if _, err := path.Match(pattern, ""); err != nil {
			return listing, rpc.Refuse("%.80q is not a pattern for nodes", pattern)
		}
	}
	fits := func(node string) bool { return node != "" && fitsNode(q.Nodes, node) }
	add := func(a api.ListedAlert) {
		if len(q.Nodes) == 0 || fits(a.Node) || slices.ContainsFunc(a.Nodes, fits) {
			listing.Alerts = append(listing.Alerts, a)
		}
	}
	addOpen := func() error {
		listing.RulesErrors = e.sharedCopy.Refusal
		for node, s := range e.subjects {
			for _, m := range s.state.Marks {
				if open := m.Alert; open != nil {
					add(api.ListedAlert{Alert: open.Alert, Node: node, RunID: open.RunID, Raised: open.Raised})
				}
			}
		}
		return nil
	}
	err := e.afterCatchingUp(ctx, addOpen)
	if errors.Is(err, errBehind) {
		// When a whole fleet fails, the alerts so far are worth more than an error.
		behind := events.Alert{Rule: events.RuleAlertsLate, Message: "other alerts may be missing, since " + err.Error()}
		listing.Alerts = append(listing.Alerts, api.ListedAlert{Alert: behind, Raised: e.cfg.now().UTC()})
		err = e.withLock(ctx, addOpen)
	}
	slices.SortFunc(listing.Alerts, func(a, b api.ListedAlert) int {
		return cmp.Or(b.Raised.Compare(a.Raised), strings.Compare(a.Node, b.Node), strings.Compare(a.Rule, b.Rule))
	})
	if err != nil || q.ClearedSince.IsZero() {
		return listing, err
	}
	open := listing.Alerts
	listing.Alerts = nil
	config := jetstream.ConsumerConfig{
		FilterSubject: events.RecordSubject(events.TypeAlertCleared, ">"),
		DeliverPolicy: jetstream.DeliverByStartTimePolicy,
		OptStartTime:  &q.ClearedSince,
	}
	err = scan.Stream(ctx, e.record, config, math.MaxUint64, func(msg jetstream.Msg, _ *jetstream.MsgMetadata) error {
		var cleared events.AlertCleared
		// An event that cannot be read is left out.
		event, err := events.DecodeMessage(msg.Subject(), msg.Data())
		if err == nil && event.DataAs(&cleared) == nil {
			add(api.ListedAlert{
				Alert:   cleared.Alert,
				Node:    event.Node,
				RunID:   event.RunID,
				Raised:  cleared.Raised,
				Cleared: event.Time,
				Reason:  cleared.Reason,
			})
			listing.Alerts = listing.Alerts[max(len(listing.Alerts)-maxCleared, 0):]
		}
		return nil
	})
	slices.Reverse(listing.Alerts)
	listing.Alerts = append(open, listing.Alerts...)
	return listing, err
}
