package failover

import (
	"errors"
	"net"
	"sync"
	"time"
)

// ErrSilent is the error of a connection, or of an attempt at one, that was given up because its server sent nothing.
var ErrSilent = errors.New("the server is silent")

// socket is a connection that notes when it last carried something.
type socket struct {
	net.Conn
	address     string
	onFirstByte func()
	closed      chan struct{}
	markClosed  func()

	mu sync.Mutex
	// heard is when bytes last came, and unanswered is when the first bytes since then were sent. Either may be zero.
	heard, unanswered time.Time
	isAbandoned       bool
}

func newSocket(conn net.Conn, address string, onFirstByte func()) *socket {
	closed := make(chan struct{})
	return &socket{
		Conn:        conn,
		address:     address,
		onFirstByte: sync.OnceFunc(onFirstByte),
		closed:      closed,
		markClosed:  sync.OnceFunc(func() { close(closed) }),
	}
}

func (s *socket) Read(buffer []byte) (int, error) {
	n, err := s.Conn.Read(buffer)
	if n > 0 {
		s.onFirstByte()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if n > 0 {
		s.heard = time.Now()
		s.unanswered = time.Time{}
	}
	if err != nil && s.isAbandoned {
		err = ErrSilent
	}
	return n, err
}

func (s *socket) Write(data []byte) (int, error) {
	s.mu.Lock()
	if s.unanswered.IsZero() {
		s.unanswered = time.Now()
	}
	s.mu.Unlock()
	return s.Conn.Write(data)
}

func (s *socket) Close() error {
	s.markClosed()
	return s.Conn.Close()
}

// abandon closes the socket, so that its reader gets [ErrSilent].
func (s *socket) abandon() {
	s.mu.Lock()
	s.isAbandoned = true
	s.mu.Unlock()
	_ = s.Close() // It fails only if the socket is closed already.
}

func (s *socket) lastHeard() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heard
}

// untilPing returns how long it is until a ping is due, if nothing more is sent or heard.
func (s *socket) untilPing(l limits) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := time.Until(s.heard.Add(l.idle))
	if !s.unanswered.IsZero() {
		wait = min(wait, time.Until(s.unanswered.Add(l.reply)))
	}
	return wait
}

// pause waits, and reports whether the socket is still open.
func (s *socket) pause(d time.Duration) bool {
	select {
	case <-s.closed:
		return false
	case <-time.After(d):
		return true
	}
}
