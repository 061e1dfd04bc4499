// Package actions carries out the actions in the rules file: webhooks, mail, programs, report processors, run
// requests and pausing the fleet.
//
// Each delivery is stored first. Each action has a queue of its own, which it works
// through in order, so one that fails delays no other. A delivery that keeps failing
// becomes a dead letter, which can be replayed.
package actions

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/client/ack"
	"github.com/bunraku-project/bunraku/internal/fleet/outcomes"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// maxBackoff is the longest pause between two attempts, unless the receiver asks for a longer one.
const maxBackoff = 5 * time.Minute

// Action is one entry under "actions" in the rules file.
type Action struct {
	name, kind string
	// on lists the types of event that the action acts on. It ignores others.
	on               []events.Type
	attempts         int
	backoff, timeout time.Duration
	deliver          deliverer
}

// deliverer makes one attempt. An error that wraps [ack.ErrPoison] is not tried again.
type deliverer func(context.Context, *delivery) error

// delivery is an event on its way to one action.
type delivery struct {
	events.Event
	action      string
	bus         *bus.Service
	aboutReport bool
	// report returns the report that the event is about. It returns nil if there is none, or the record has dropped it.
	report func(context.Context) (*events.Report, error)
}

// kind is a type of action.
type kind struct {
	// on lists the types of event that it can act on, and parse reads its own settings.
	on    []events.Type
	parse func(*settings) deliverer
}

// kinds is where each type of action is registered.
func kinds() map[string]kind {
	raised := []events.Type{events.TypeAlertRaised}
	all := []events.Type{events.TypeAlertRaised, events.TypeAlertCleared, events.TypeReportStored}
	return map[string]kind{
		"webhook":     {on: all, parse: parseWebhook},
		"slack":       {on: all, parse: parseSlack},
		"mail":        {on: all, parse: parseMail},
		"exec":        {on: all, parse: parseExec},
		"puppet_http": {on: all, parse: parsePuppetHTTP},
		"foreman":     {on: all, parse: parseForeman},
		"ruby":        {on: all, parse: parseRuby},
		"run":         {on: raised, parse: parseRun},
		"pause":       {on: raised, parse: parsePause},
	}
}

// Parse reads an action's settings. Its error is a [*SettingError].
func Parse(name string, node *yaml.Node) (Action, error) {
	s := newSettings(node)
	if events.CheckOperator(name) != nil {
		s.failAt(node, "%.80q is not a name for an action: use lower-case letters, digits, '_' and '-'", name)
	}
	a := Action{name: name, kind: s.required("type")}
	k, known := kinds()[a.kind]
	if !known {
		names := slices.Sorted(maps.Keys(kinds()))
		s.fail("type", "is one of %s, not %.40q%s", strings.Join(names, ", "), a.kind, diag.Suggest(a.kind, names))
		return a, s.err
	}
	a.attempts = s.count("attempts", 8)
	a.backoff = s.duration("backoff", time.Second)
	a.timeout = s.duration("timeout", 30*time.Second)
	a.on = k.on
	// Only a kind that acts on more than raised alerts has the setting "cleared", which can turn off delivery of cleared alerts.
	if len(a.on) > 1 && !s.flag("cleared", true) {
		a.on = []events.Type{events.TypeAlertRaised, events.TypeReportStored}
	}
	a.deliver = k.parse(s)
	return a, s.finish()
}

// TakesReports reports whether the action can be given every report, and not only alerts.
func (a Action) TakesReports() bool { return slices.Contains(a.on, events.TypeReportStored) }

// delay is the pause after so many attempts.
func (a Action) delay(attempts uint64) time.Duration {
	// Each pause is four times the one before. The exponent is bounded so that the shift cannot overflow.
	exponent := min(attempts-1, 10)
	first := min(a.backoff, maxBackoff)
	return min(first<<(2*exponent), maxBackoff)
}

// markPermanent marks an error as one that no retry can cure.
func markPermanent(err error) error { return permanentError{err} }

type permanentError struct{ error }

func (permanentError) Is(target error) bool { return target == ack.ErrPoison }

// summary describes a delivery for people. The text may come from a node, and so must be escaped.
func (d *delivery) summary() (headline, detail string) {
	about := ""
	if d.Node != "" {
		about = " on " + d.Node
	}
	var alert events.Alert
	var run events.RunFinished
	switch {
	case d.Type == events.TypeReportStored && d.DataAs(&run) == nil:
		return runHeadline(run) + about, runDetail(run)
	case d.Type == events.TypeAlertCleared && d.DataAs(&alert) == nil:
		return "Cleared: " + alert.Rule + about, alert.Message
	case d.DataAs(&alert) == nil:
		return "Alert: " + alert.Rule + about, alert.Message
	}
	return d.Type.Name() + about, ""
}

// runHeadline names a run's status. Changes that noop held back are never named as if they were made.
func runHeadline(run events.RunFinished) string {
	switch {
	case run.Status == events.StatusChanged && outcomes.ChangedNothing(run.Counts, run.Noop):
		return "Run would change"
	case run.Noop:
		return "Noop run " + string(run.Status)
	default:
		return "Run " + string(run.Status)
	}
}

// runDetail counts a run in the words of `bunraku reports`, or says why it could not start or go on.
func runDetail(run events.RunFinished) string {
	if run.Error != nil {
		return outcomes.OfRun(run)
	}
	return fmt.Sprintf("%s, of %d", outcomes.OfRun(run), run.Counts.Total)
}
