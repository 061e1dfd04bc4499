package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/scan"
)

// Read hands visit the recorded events that a filter selects, in order, from a time up to
// now. With the zero time it starts at the oldest that is kept.
func (c *Client) Read(ctx context.Context, filter Filter, since time.Time, visit func(Event) error) error {
	if err := filter.check(); err != nil {
		return err
	}
	return c.scan(ctx, StreamRecord, startingAt(since, filter.recordSubjects()), func(e Event) error {
		if !filter.Match(e) {
			return nil
		}
		return visit(e)
	})
}

func startingAt(since time.Time, subjects []string) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{FilterSubjects: subjects}
	if !since.IsZero() {
		config.DeliverPolicy = jetstream.DeliverByStartTimePolicy
		config.OptStartTime = &since
	}
	return config
}

func (c *Client) scan(ctx context.Context, name string, config jetstream.ConsumerConfig, visit func(Event) error) error {
	js, err := c.jetStream()
	if err != nil {
		return err
	}
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return fmt.Errorf("reading %s: %w", name, err)
	}
	end := stream.CachedInfo().State.LastSeq
	return scan.Stream(ctx, stream, config, end, func(msg jetstream.Msg, _ *jetstream.MsgMetadata) error {
		e, err := DecodeMessage(msg.Subject(), msg.Data())
		if err != nil {
			c.warn(fmt.Errorf("dropped a message on %s: %w", msg.Subject(), err))
			return nil
		}
		return visit(e)
	})
}

// RunEvents returns the stored events of one run, in order. For some minutes all of them are available. After that only the recorded events
// remain, which leave out unchanged resources and output.
func (c *Client) RunEvents(ctx context.Context, node, runID string) ([]Event, error) {
	filter := Filter{Nodes: []string{node}, RunID: runID}
	if err := filter.check(); err != nil || runID == "" {
		return nil, errors.Join(err, errors.New("a run is named by its node and its ID"))
	}
	byID := map[string]Event{}
	keep := func(e Event) error {
		if e.RunID == runID && e.Type.FromAgent() {
			for _, e := range c.unbatch(e) {
				byID[e.ID] = e
			}
		}
		return nil
	}
	if err := c.scan(ctx, StreamProgress, startingAt(time.Time{}, filter.progressSubjects()), keep); err != nil {
		return nil, err
	}
	// These subjects leave out the reports, which are the bulk of the record.
	subjects := []string{recordPrefix + "run.*." + node, recordPrefix + "resource.*." + node, recordPrefix + "drift.*." + node}
	if err := c.scan(ctx, StreamRecord, startingAt(time.Time{}, subjects), keep); err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(byID), inRunOrder), nil
}

// inRunOrder sorts by sequence number. An event with no number comes last: it is the end that an agent reports for a run in
// which it died.
func inRunOrder(a, b Event) int {
	// Subtracting 1 makes the number 0 wrap round to the highest.
	return cmp.Or(cmp.Compare(a.Sequence-1, b.Sequence-1), a.Time.Compare(b.Time))
}

// runsInProgress returns the events so far of the runs that have not ended, in order. It leaves batches as they are.
func (c *Client) runsInProgress(ctx context.Context, filter Filter) (backlog []Event, err error) {
	current := map[string]string{}
	last := jetstream.ConsumerConfig{FilterSubjects: filter.progressSubjects(), DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy}
	err = c.scan(ctx, StreamProgress, last, func(e Event) error {
		if e.Type != TypeRunFinished && anyOrNone(filter.Nodes, e.Node) {
			current[e.Node] = e.RunID
		}
		return nil
	})
	if err != nil || len(current) == 0 {
		return nil, err
	}
	running := Filter{Nodes: slices.Collect(maps.Keys(current))}
	err = c.scan(ctx, StreamProgress, startingAt(time.Time{}, running.progressSubjects()), func(e Event) error {
		if runID, ok := current[e.Node]; ok && runID == e.RunID {
			backlog = append(backlog, e)
		}
		return nil
	})
	return backlog, err
}
