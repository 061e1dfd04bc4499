package winservice

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

// Unit is a service of a [Machine].
type Unit struct {
	Enable, Account string
	Dependents      []string
	// Takes is how long it stays pending, and Progresses whether its check point moves meanwhile.
	Takes                     time.Duration
	Progresses, Crashes, Self bool
	state                     state
	since                     time.Time
}

// Pause puts it in that state.
func (u *Unit) Pause() { u.state = paused }

// Machine is a service control manager that refuses what the real one does, and notes what it is asked.
type Machine struct {
	Units map[string]*Unit
	Asked []string
	log   resource.Logger
}

// NewProvider returns a provider for the machine.
func (m *Machine) NewProvider(host *resource.Host) resource.Provider {
	m.log = host.Log
	return m
}

func (m *Machine) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	return declare(m, m.log, r)
}

func (*Machine) names() ([]string, error) { return nil, errors.ErrUnsupported }

func (m *Machine) status(name string) (status, error) {
	u := m.Units[name]
	if u == nil {
		return status{}, errNoService
	}
	u.state = max(u.state, stopped)
	if time.Since(u.since) >= u.Takes {
		u.state = u.state.destination()
	}
	now := status{state: u.state, isSelf: u.Self}
	if u.Crashes {
		now.state, now.failure = stopped, errors.New("its own code is 7")
	}
	if u.Progresses {
		now.checkPoint = uint32(time.Since(u.since).Seconds())
	}
	return now, nil
}

func (m *Machine) config(name string) (config, error) {
	if u := m.Units[name]; u != nil {
		return config{u.Enable, u.Account}, nil
	}
	return config{}, errNoService
}

func (m *Machine) request(name string, from, to state) error {
	u := m.Units[name]
	active, _ := m.dependents(name)
	switch {
	case u.state != from || from != from.destination():
		return errors.New("it takes no control now")
	case to == stopped && len(active) > 0:
		return errors.New("others depend on it")
	case from == stopped && u.Enable == disabled:
		return errors.New("it is disabled")
	case to == stopped:
		u.state = stopping
	case from == paused:
		u.state = resuming
	default:
		u.state = starting
	}
	u.since, m.Asked = time.Now(), append(m.Asked, name+" "+u.state.String())
	return nil
}

func (m *Machine) dependents(name string) (active []string, _ error) {
	for _, dependent := range m.Units[name].Dependents {
		if now, _ := m.status(dependent); now.state != stopped {
			active = append(active, dependent)
		}
	}
	return active, nil
}

func (m *Machine) setEnable(name, enable string) error {
	m.Units[name].Enable, m.Asked = enable, append(m.Asked, name+" "+enable)
	return nil
}

func (m *Machine) setAccount(name, account string, password *string) error {
	m.Units[name].Account = account
	if password != nil {
		account += ":" + *password
	}
	m.Asked = append(m.Asked, name+" as "+account)
	return nil
}

func (*Machine) lookUp(account string) (winacl.SID, string, error) {
	bare := strings.ToLower(strings.TrimPrefix(account, `.\`))
	if bare == "system" {
		return winacl.System, `NT AUTHORITY\SYSTEM`, nil
	}
	return winacl.SID("S-" + bare), `.\` + bare, nil
}

func (*Machine) checkLogon(_, password string) error {
	if password != "right" {
		return errors.New("it cannot log on")
	}
	return nil
}
