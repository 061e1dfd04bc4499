package dispatcher

import (
	"context"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

// answerTimeout bounds the work on one request.
const answerTimeout = 2 * time.Minute

// serveOperators answers a subject that ends in the sender's name.
func (s *Service) serveOperators(
	subject func(operator string) string,
	workers int,
	answer func(ctx context.Context, operator string, m message) (events.Event, error),
) {
	s.bus.Subscribe(subject("*"), workers, func(ctx context.Context, msg *nats.Msg) *nats.Msg {
		return s.reply(ctx, msg, func(ctx context.Context) (events.Event, error) {
			operator := strings.TrimPrefix(msg.Subject, subject(""))
			if err := events.CheckOperator(operator); err != nil {
				return events.Event{}, rpc.Refuse("%v", err)
			}
			return answer(ctx, operator, message{header: msg.Header, body: msg.Data})
		})
	})
}

// reply calls answer, and returns its event as a message. An error becomes a job.refused event.
func (s *Service) reply(ctx context.Context, request *nats.Msg, answer func(context.Context) (events.Event, error)) *nats.Msg {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	e, err := answer(ctx)
	if err != nil {
		s.bus.Log.Warn().Err(err).Str("subject", request.Subject).Msg("refused a request")
		refused := events.JobRefused{Reason: bus.Clip(err.Error()), Retry: !rpc.IsRefusal(err)}
		e, err = events.New(events.TypeJobRefused, s.bus.Source(), refused)
	}
	var msg *nats.Msg
	if err == nil {
		msg, err = e.Message(request.Reply)
	}
	if err != nil {
		s.bus.Log.Error().Err(err).Str("subject", request.Subject).Msg("could not answer a request")
	}
	return msg
}

func (s *Service) answerRequest(ctx context.Context, operator string, m message) (events.Event, error) {
	request, identity, err := parseRequest(m)
	if err != nil {
		return events.Event{}, err
	}
	id := uuid.NewString()
	if identity != "" {
		// An event that is sent again then finds the same job.
		id = bus.StableID(operator, identity)
	}
	j, err := s.accept(ctx, id, request, operator, time.Now())
	if err != nil {
		return events.Event{}, err
	}
	return s.acceptedEvent(j)
}

// acceptedEvent returns the reply to a request that has become a job.
func (s *Service) acceptedEvent(j *job) (events.Event, error) {
	e, err := events.New(events.TypeJobAccepted, s.bus.Source(), j.accepted())
	e.JobID = j.ID
	return e, err
}

func (s *Service) answerShow(ctx context.Context, _ string, m message) (events.Event, error) {
	return s.show(ctx, m, events.TypeJobShow, "")
}

func (s *Service) answerCancel(ctx context.Context, operator string, m message) (events.Event, error) {
	return s.show(ctx, m, events.TypeJobCancel, "cancelled by "+operator)
}

// show describes the job that a request names. If cancelReason is set, it first cancels the job with that reason.
func (s *Service) show(ctx context.Context, m message, t events.Type, cancelReason string) (events.Event, error) {
	ref, _, err := unwrap[events.JobRef](m, t, `{"job_id":"…"}`)
	if err != nil {
		return events.Event{}, err
	}
	id, err := s.wholeJobID(ctx, ref.JobID)
	if err != nil {
		return events.Event{}, err
	}
	described, err := s.currentJob(ctx, id, cancelReason)
	if err != nil {
		return events.Event{}, err
	}
	e, err := events.New(events.TypeJobShown, s.bus.Source(), described)
	e.JobID = described.JobID
	return e, err
}
