package rpc

import (
	"context"
	"errors"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// maxWaiting and maxWaitingBytes bound the messages that wait for the workers of one subject.
	// A message that waits costs far less than one that is turned away and comes again.
	maxWaiting      = 16384
	maxWaitingBytes = 32 << 20
	// maxWait is the longest that a message is queued. The bus forgets where to send a reply after ten minutes, and a
	// handler must still have its time before then.
	maxWait = 3 * time.Minute
)

// pool runs tasks in the order of their arrival, a few at a time.
type pool struct {
	server  *Server
	workers int

	mu      sync.Mutex
	waiting []task
	bytes   int
	active  int
}

// task is the work for one message. The pool calls either run, or reject to tell the sender that the service is busy.
type task struct {
	size        int
	arrived     time.Time
	run, reject func()
}

// offer queues a task, or turns it away if the queue is full. It never waits for a worker.
func (p *pool) offer(t task) {
	if !p.add(t) {
		t.reject()
	}
}

func (p *pool) add(t task) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) >= maxWaiting || p.bytes+t.size > maxWaitingBytes {
		return false
	}
	p.waiting = append(p.waiting, t)
	p.bytes += t.size
	p.server.waiting.Add(1)
	if p.active < p.workers {
		p.active++
		p.server.Go(p.work)
	}
	return true
}

// work is one worker. It leaves the queued tasks when the service stops, and their callers then try another instance.
func (p *pool) work(ctx context.Context) {
	for ctx.Err() == nil {
		t, ok := p.next()
		switch {
		case !ok:
			return
		case time.Since(t.arrived) > maxWait:
			t.reject()
		default:
			t.run()
		}
	}
}

// next takes the oldest task. If there is none, it counts the calling worker as ended.
func (p *pool) next() (task, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) == 0 {
		p.active--
		return task{}, false
	}
	t := p.waiting[0]
	// Clearing the slot lets the message be freed.
	p.waiting[0] = task{}
	p.waiting = p.waiting[1:]
	p.bytes -= t.size
	p.server.waiting.Add(-1)
	return t, true
}

// Subscribe has handle answer the messages on a subject, up to workers of them at
// once. A message that it returns is the reply. A panic is logged and survived.
// When too many are waiting, the sender is told that the service is busy.
func (s *Server) Subscribe(subject string, workers int, handle func(context.Context, *nats.Msg) *nats.Msg) {
	p := &pool{server: s, workers: workers}
	s.listen(subject, s.name, func(msg *nats.Msg) {
		p.offer(task{
			size:    msg.Size(),
			arrived: time.Now(),
			run:     func() { s.answer(msg, handle) },
			reject:  func() { s.respond(msg, s.failed(errBusy)) },
		})
	})
}

// listen subscribes in a queue group, so that one instance gets each message. With an empty group, every instance gets
// it.
func (s *Server) listen(subject, group string, receive nats.MsgHandler) {
	sub, err := s.conn.QueueSubscribe(subject, group, func(msg *nats.Msg) {
		// The server lets a sender name any reply subject, even one it may not publish to.
		if strings.HasPrefix(msg.Reply, "bunraku.") || strings.HasPrefix(msg.Reply, "$") {
			s.Log.Warn().Str("subject", msg.Subject).Str("reply", msg.Reply).Msg("dropped a message whose reply subject is not an inbox")
			return
		}
		receive(msg)
	})
	if err != nil {
		s.err = errors.Join(s.err, err)
		return
	}
	s.subs = append(s.subs, sub)
}

func (s *Server) answer(msg *nats.Msg, handle func(context.Context, *nats.Msg) *nats.Msg) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Log.Error().Str("subject", msg.Subject).Bytes("stack", debug.Stack()).Msgf("a handler panicked: %v", cause)
			s.respond(msg, s.failed(Refuse("the %s met an internal error; see its log", s.name)))
		}
	}()
	s.respond(msg, handle(s.ctx, msg))
}

func (s *Server) respond(request, reply *nats.Msg) {
	if request.Reply == "" || reply == nil {
		return
	}
	if err := request.RespondMsg(reply); err != nil {
		s.Log.Warn().Err(err).Str("subject", request.Subject).Msg("could not reply")
	}
}
