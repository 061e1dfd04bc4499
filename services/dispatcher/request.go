package dispatcher

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
)

// maxRequest leaves a job's record and the reply, which both list its nodes, room
// in one message.
const maxRequest = 768 << 10

// job is an accepted request.
type job struct {
	ID       string            `json:"id"`
	Request  events.RunRequest `json:"request"`
	Accepted time.Time         `json:"accepted"`
	Expires  time.Time         `json:"expires"`
}

func (s *Service) answerRequest(ctx context.Context, msg *nats.Msg) *nats.Msg {
	j, err := parseRequest(msg.Data)
	if err == nil {
		j, err = s.accept(ctx, j)
	}
	var reply events.Event
	if err != nil {
		s.bus.Log.Warn().Err(err).Str("subject", msg.Subject).Msg("refused a run request")
		reply, err = events.New(events.TypeJobRefused, s.bus.Source(), events.JobRefused{Reason: bus.Clip(err.Error())})
	} else {
		s.bus.Log.Info().Str("job", j.ID).Int("nodes", len(j.Request.Nodes)).Msg("accepted a run request")
		reply, err = events.New(events.TypeJobAccepted, s.bus.Source(), events.JobAccepted{JobID: j.ID, Nodes: j.Request.Nodes, Expires: j.Expires})
		reply.JobID = j.ID
	}
	var answer *nats.Msg
	if err == nil {
		answer, err = reply.Message(msg.Reply)
	}
	if err != nil {
		s.bus.Log.Error().Err(err).Msg("could not answer a run request")
	}
	return answer
}

// parseRequest reads a request, bare or in a CloudEvent, into a job with an ID.
func parseRequest(body []byte) (job, error) {
	if len(body) > maxRequest {
		return job{}, fmt.Errorf("the request is over the limit of %d KiB", maxRequest>>10)
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		return job{}, errors.New(`the request is not a JSON object, such as {"nodes":["web01.example.com"]}`)
	}
	j := job{ID: uuid.NewString()}
	if _, wrapped := fields["specversion"]; wrapped {
		e, err := events.Decode(body)
		if err != nil {
			return job{}, err
		}
		if e.Type != events.TypeRunRequested || len(e.Data) == 0 {
			return job{}, fmt.Errorf("the event must be of type %s, with the request as its data", events.TypeRunRequested)
		}
		j.ID, body = bus.StableID(e.Source, e.ID), e.Data
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&j.Request); err != nil {
		return job{}, reword(err)
	}
	if len(j.Request.Nodes) == 0 {
		return job{}, errors.New(`the request has no target: list at least one name in "nodes"`)
	}
	for _, node := range j.Request.Nodes {
		if err := events.CheckNode(node); err != nil {
			return job{}, err
		}
	}
	slices.Sort(j.Request.Nodes)
	j.Request.Nodes = slices.Compact(j.Request.Nodes)
	return j, nil
}

// reword keeps Go's names out of an error that is read by the author of some JSON.
func reword(err error) error {
	var mismatch *json.UnmarshalTypeError
	if !errors.As(err, &mismatch) {
		return fmt.Errorf("the request has an %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if mismatch.Field == "" {
		return errors.New("the request is not a JSON object")
	}
	return fmt.Errorf("the request has the wrong kind of value (%s) in %q", mismatch.Value, mismatch.Field)
}

// accept queues a job for each of its nodes, and wakes them. The job is stored
// after its runs, so that a request repeated after a crash completes it.
func (s *Service) accept(ctx context.Context, j job) (job, error) {
	if known, revision, err := s.jobs.Get(ctx, j.ID); err != nil || revision > 0 {
		return known, err
	}
	j.Accepted = time.Now().UTC()
	j.Expires = j.Accepted.Add(s.expiry)
	if err := s.enqueue(ctx, j); err != nil {
		for _, node := range j.Request.Nodes {
			if _, undoErr := s.pending.remove(ctx, node, j.ID); undoErr != nil {
				return j, fmt.Errorf("%w; some of the nodes may run all the same", err)
			}
		}
		return j, err
	}
	for _, node := range j.Request.Nodes {
		// The runs are stored and will happen, so trouble from here on is no refusal.
		share := events.RunRequest{Nodes: []string{node}, Noop: j.Request.Noop}
		err := s.bus.Announce(ctx, events.TypeRunRequested, node, bus.Run{JobID: j.ID}, "", share)
		if err := errors.Join(err, s.conn.Publish(bus.WakeSubject(node), nil)); err != nil {
			s.bus.Log.Warn().Err(err).Str("job", j.ID).Str("node", node).Msg("could not announce a pending run")
		}
	}
	return j, nil
}

func (s *Service) enqueue(ctx context.Context, j job) error {
	for _, node := range j.Request.Nodes {
		if err := s.pending.add(ctx, node, bus.PendingRun{JobID: j.ID, Noop: j.Request.Noop, Expires: j.Expires}); err != nil {
			return err
		}
	}
	return s.jobs.Create(ctx, j.ID, j)
}
