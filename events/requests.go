package events

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/client/failover"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

// ErrRefused is wrapped by the error for a request that will not be carried out.
var ErrRefused = errors.New("the request was refused")

const (
	// replyTimeout is how long the client waits before it sends a request again.
	replyTimeout = 10 * time.Second
	// retryTimeout is how long the client keeps trying, which is enough for a server's failover.
	retryTimeout = 45 * time.Second
	// slowTimeout replaces retryTimeout while a dispatcher has the request but has not answered. A busy dispatcher
	// may need that long for a large job.
	slowTimeout = 2 * time.Minute
	retryDelay  = 500 * time.Millisecond
	// anonymous is the name of a client on a bus with no certificates.
	anonymous = "client"
)

// RequestRun asks for runs, and returns once the request is stored. It does not wait for them: their events carry the job's ID, and
// [TypeJobFinished] ends them. It tries again through a short outage, and the retries create no second job. After an error that does not
// wrap [ErrRefused], the request may have been stored all the same.
func (c *Client) RequestRun(ctx context.Context, request RunRequest) (JobAccepted, error) {
	subject := SubjectRequestRun
	if c.operator != "" {
		subject = RequestRunSubject(c.operator)
	}
	return ask[JobAccepted](ctx, c, subject, TypeRunRequested, request)
}

// Job returns the current state of a job.
func (c *Client) Job(ctx context.Context, jobID string) (Job, error) {
	return ask[Job](ctx, c, ShowJobSubject(cmp.Or(c.operator, anonymous)), TypeJobShow, JobRef{jobID})
}

// CancelJob keeps any more of a job's nodes from starting. Runs that have begun go on to their end.
func (c *Client) CancelJob(ctx context.Context, jobID string) (Job, error) {
	return ask[Job](ctx, c, CancelJobSubject(cmp.Or(c.operator, anonymous)), TypeJobCancel, JobRef{jobID})
}

// ask sends a request to the dispatcher, and repeats it with the same ID until it is answered or refused.
func ask[Reply any](ctx context.Context, c *Client, subject string, t Type, request any) (answer Reply, err error) {
	e, err := New(t, c.Source, request)
	if err != nil {
		return answer, err
	}
	msg, err := e.Message(subject)
	if err != nil {
		return answer, err
	}
	// All attempts share one inbox, so that a late answer to an earlier one still counts.
	replies, err := c.conn.SubscribeSync(c.conn.NewInbox())
	if err != nil {
		return answer, fmt.Errorf("asking the dispatcher: %w", err)
	}
	defer func() { _ = replies.Unsubscribe() }()
	msg.Reply = replies.Subject
	began := time.Now()
	var reply Event
	attempt := func() (err error) {
		reply, err = c.exchange(ctx, msg, replies)
		if err == nil || errors.Is(err, ErrRefused) {
			return backoff.Permanent(err)
		}
		err = fmt.Errorf("asking the dispatcher: %w", err)
		isSlow := errors.Is(err, context.DeadlineExceeded)
		isTooLate := !isSlow && time.Since(began) > retryTimeout
		if c.conn.IsClosed() || isTooLate {
			return backoff.Permanent(err)
		}
		return err
	}
	warn := func(err error, _ time.Duration) { c.warn(err) }
	pause := backoff.NewConstantBackOff(retryDelay)
	err = retry.Do(ctx, pause, attempt, backoff.WithMaxElapsedTime(slowTimeout), backoff.WithNotify(warn))
	if err != nil {
		if ctx.Err() != nil && !errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%w: %w", err, ctx.Err())
		}
		return answer, err
	}
	err = reply.DataAs(&answer)
	return answer, err
}

// exchange sends a request once, and returns a refusal as an error.
func (c *Client) exchange(ctx context.Context, request *nats.Msg, replies *nats.Subscription) (Event, error) {
	msg, err := c.request(ctx, request, replies)
	if errors.Is(err, nats.ErrMaxPayload) {
		err = fmt.Errorf("%w: it is too large for one message", ErrRefused)
	}
	if err != nil {
		return Event{}, err
	}
	reply, err := Decode(msg.Data)
	if err != nil || reply.Type != TypeJobRefused {
		return reply, err
	}
	var refusal JobRefused
	if err := reply.DataAs(&refusal); err != nil {
		return reply, err
	}
	if refusal.Retry {
		return reply, errors.New(refusal.Reason)
	}
	return reply, fmt.Errorf("%w: %s", ErrRefused, refusal.Reason)
}

// request sends a message and waits for the reply. The server reports a denied subject only as an error on the connection, so
// this checks for that too.
func (c *Client) request(ctx context.Context, request *nats.Msg, replies *nats.Subscription) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	ctx, stop := failover.WhileConnected(ctx, c.conn)
	defer stop()
	// Otherwise the request would wait in a buffer, and might be sent long after it was given up.
	if !c.conn.IsConnected() {
		return nil, nats.ErrDisconnected
	}
	if err := c.conn.PublishMsg(request); err != nil {
		return nil, err
	}
	if err := c.conn.FlushWithContext(ctx); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	last := c.conn.LastError()
	if errors.Is(last, nats.ErrPermissionViolation) && strings.Contains(last.Error(), `"`+request.Subject+`"`) {
		return nil, fmt.Errorf("%w: the role of these credentials does not allow it", ErrRefused)
	}
	reply, err := replies.NextMsgWithContext(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return reply, nil
}
