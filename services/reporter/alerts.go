package reporter

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/services/reporter/internal/actions"
	"github.com/bunraku-project/bunraku/services/reporter/internal/rules"
)

const (
	// The rules file is polled, which works for any way of replacing it and on any file system. It is loaded only once several readings in
	// a row agree, so that a half-written file is never loaded.
	readInterval   = 250 * time.Millisecond
	steadyReadings = 4
	// maxMistakes is how many of a refused file's errors are logged and listed.
	maxMistakes = 20
	// settleTime is how long a stopping instance goes on raising the alerts of the reports that it has stored.
	settleTime = 10 * time.Second
)

// CheckRules returns the mistakes in a rules file, each with its line.
func CheckRules(path string) error {
	_, err := readRules(path).parse(DefaultMaxChanges)
	return err
}

// fileSnapshot is the content of the rules file at one time.
type fileSnapshot struct {
	path string
	text []byte
	err  error
}

func readRules(path string) fileSnapshot {
	r := fileSnapshot{path: path}
	if path != "" {
		r.text, r.err = os.ReadFile(path)
	}
	return r
}

func (r fileSnapshot) equal(other fileSnapshot) bool {
	return bytes.Equal(r.text, other.text) && (r.err == nil) == (other.err == nil)
}

func (r fileSnapshot) parse(maxChanges int) (rules.File, error) {
	switch {
	case r.path == "":
		return rules.Default(maxChanges), nil
	case r.err != nil:
		return rules.File{}, fmt.Errorf("reading the rules: %w", r.err)
	default:
		return rules.Parse(r.path, r.text, maxChanges)
	}
}

// alerts joins the rules file, the engine that applies it, and the queue of its actions.
type alerts struct {
	bus        *bus.Service
	engine     *rules.Engine
	queue      *actions.Queue
	maxChanges int
}

func openAlerts(ctx context.Context, s *bus.Service, cfg Config) (*alerts, error) {
	a := &alerts{bus: s, maxChanges: cmp.Or(cfg.MaxChanges, DefaultMaxChanges)}
	first := readRules(cfg.RulesFile)
	file, err := first.parse(a.maxChanges)
	if err != nil {
		return nil, err
	}
	if a.queue, err = actions.Open(ctx, s); err != nil {
		return nil, err
	}
	a.queue.Use(file.Actions)
	if a.engine, err = rules.Start(ctx, s, rules.Config{File: file, Enqueue: a.queue.Enqueue}); err != nil {
		return nil, err
	}
	api.ListAlerts.Handle(s.Server, queryWorkers, a.list)
	if cfg.RulesFile != "" {
		s.Go(func(ctx context.Context) { a.keepLoading(ctx, first) })
	}
	return a, nil
}

// trialTimeout is how long a listing of alerts waits for its trial write.
const trialTimeout = 5 * time.Second

// list answers [api.ListAlerts]. If the bus cannot write, the alert that says so cannot be stored either, so this tries a write
// and adds that alert itself.
func (a *alerts) list(ctx context.Context, operator string, query api.AlertsQuery) (api.AlertsListing, error) {
	listing, err := a.engine.List(ctx, operator, query)
	isListed := slices.ContainsFunc(listing.Alerts, func(alert api.ListedAlert) bool {
		return alert.Rule == events.RuleStoreUnwritable && alert.Cleared.IsZero()
	})
	if err != nil || isListed {
		return listing, err
	}
	trial, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	if err := a.bus.TryWrite(trial); err != nil {
		unwritable := events.Alert{Rule: events.RuleStoreUnwritable, Message: "other alerts may be missing, since " + err.Error()}
		listing.Alerts = slices.Insert(listing.Alerts, 0, api.ListedAlert{Alert: unwritable, Raised: time.Now().UTC()})
	}
	return listing, nil
}

// keepLoading loads the rules file whenever it has changed, until ctx ends. loaded is the file's content at the start.
func (a *alerts) keepLoading(ctx context.Context, loaded fileSnapshot) {
	// last is the latest reading, and steady is how many more in a row have agreed with it.
	last := loaded
	steady := 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(readInterval):
		}
		current := readRules(loaded.path)
		steady++
		if !current.equal(last) {
			last = current
			steady = 0
		}
		if steady < steadyReadings || current.equal(loaded) {
			continue
		}
		if err := a.load(ctx, current); err == nil {
			loaded = current
		} else if steady == steadyReadings && ctx.Err() == nil {
			a.bus.Log.Warn().Err(err).Msg("cannot store the rules; will keep trying")
		}
	}
}

// load puts a file in force or refuses it. It fails only if the bus fails.
func (a *alerts) load(ctx context.Context, r fileSnapshot) error {
	file, parseErr := r.parse(a.maxChanges)
	if parseErr == nil {
		a.queue.Use(file.Actions)
		if err := a.engine.Use(ctx, file); err != nil {
			return err
		}
		a.bus.Log.Info().Str("file", r.path).Msg("loaded the rules")
		return nil
	}
	var mistakes []string
	for _, mistake := range diag.Split(parseErr) {
		if len(mistakes) < maxMistakes {
			mistakes = append(mistakes, bus.Clip(mistake.Error()))
		}
	}
	if err := a.engine.Refuse(ctx, mistakes); err != nil {
		return err
	}
	for _, mistake := range mistakes {
		a.bus.Log.Error().Msg("refused the rules file, and kept the rules from before: " + mistake)
	}
	return nil
}

// settle raises the alerts that are due before the reporter stops. The next reporter raises any that it does not get to.
func (a *alerts) settle() {
	if !a.bus.JetStream.Conn().IsConnected() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), settleTime)
	defer cancel()
	if err := a.engine.Settle(ctx); err != nil {
		a.bus.Log.Warn().Err(err).Msg("stopped before the rules had caught up")
	}
}
