package winservice

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

var errNoService = errors.New("there is no such service")

// manager is the service control manager, together with the calls that are needed to choose a service's account.
type manager interface {
	names() ([]string, error)
	status(name string) (status, error)
	config(name string) (config, error)
	// request asks for a service to be stopped or running, and does not wait.
	request(name string, from, to state) error
	// dependents returns the active services that need it, directly or not, in an order in which they can stop.
	dependents(name string) ([]string, error)
	setEnable(name, enable string) error
	// setAccount takes a nil password for an account whose password Windows keeps.
	setAccount(name, account string, password *string) error
	// lookUp returns an account's SID and its full name.
	lookUp(account string) (winacl.SID, string, error)
	// checkLogon says why a service could not log on with an account and a password.
	checkLogon(account, password string) error
}

type config struct{ enable, account string }

// state has the numbers that Windows uses.
type state uint32

const (
	stopped state = iota + 1
	starting
	stopping
	running
	resuming
	pausing
	paused
)

func (s state) String() string {
	if s < stopped || s > paused {
		return fmt.Sprintf("in state %d", uint32(s))
	}
	return [...]string{"", "stopped", "starting", "stopping", "running", "resuming", "pausing", "paused"}[s]
}

// destination returns the state that a pending one leads to, or else s.
func (s state) destination() state {
	switch s {
	case starting, resuming:
		return running
	case stopping:
		return stopped
	case pausing:
		return paused
	}
	return s
}

type status struct {
	state state
	// checkPoint goes up while a pending service makes progress, and waitHint is how long it expects the next step to take.
	checkPoint uint32
	waitHint   time.Duration
	// failure is the reason that a stopped service gave, if any.
	failure error
	// isSelf is set if this process is the service.
	isSelf bool
}

// settle waits until a service is in no pending state.
func (s *service) settle(ctx context.Context, name string) (status, error) {
	return s.await(ctx, name, func(now state) bool { return now == now.destination() })
}

// await polls a service until done is true of its state. It gives up once the service has shown no
// progress for the timeout, or for the service's own wait hint if that is longer.
func (s *service) await(ctx context.Context, name string, done func(state) bool) (status, error) {
	var last status
	var progressed time.Time
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		now, err := s.manager.status(name)
		if err != nil || done(now.state) {
			return now, err
		}
		if progressed.IsZero() || now.state != last.state || now.checkPoint > last.checkPoint {
			last = now
			progressed = time.Now()
		}
		if limit := max(s.timeout, now.waitHint); time.Since(progressed) >= limit {
			return now, fmt.Errorf("%s is still %s after %v with no progress", name, now.state, limit)
		}
		select {
		case <-ctx.Done():
			return now, fmt.Errorf("%s is still %s: %w", name, now.state, context.Cause(ctx))
		case <-time.After(pause):
		}
	}
}

// start also resumes a service that is paused.
func (s *service) start(ctx context.Context, name string) error {
	now, err := s.settle(ctx, name)
	if err != nil || now.state == running {
		return err
	}
	if err := s.manager.request(name, now.state, running); err != nil {
		return fmt.Errorf("%s cannot be started: %w", name, err)
	}
	now, err = s.await(ctx, name, func(now state) bool { return now == running || now == stopped })
	switch {
	case err != nil || now.state == running:
		return err
	case now.failure != nil:
		return fmt.Errorf("%s stopped as it started: %w", name, now.failure)
	}
	return fmt.Errorf("%s stopped as it started", name)
}

func (s *service) stop(ctx context.Context, name string) error {
	now, err := s.settle(ctx, name)
	if err != nil || now.state == stopped {
		return err
	}
	if err := s.manager.request(name, now.state, stopped); err != nil {
		return fmt.Errorf("%s cannot be stopped: %w", name, err)
	}
	// This process's own service stops only when the run has ended, so it is not waited for.
	if !now.isSelf {
		_, err = s.await(ctx, name, func(now state) bool { return now == stopped })
	}
	return err
}

// stopWithDependents returns the dependents that it stopped, even with an error.
func (s *service) stopWithDependents(ctx context.Context) ([]string, error) {
	dependents, err := s.manager.dependents(s.name)
	if err != nil {
		return nil, err
	}
	for i, name := range dependents {
		s.run.Log.Log(resource.Notice, "stopping "+name+", which depends on it")
		if err := s.stop(ctx, name); err != nil {
			return dependents[:i], err
		}
	}
	return dependents, s.stop(ctx, s.name)
}
