// Package winservice is the back end of the service type for the Windows service control manager.
package winservice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// The values of enable.
const (
	automatic = "true"
	delayed   = "delayed"
	manual    = "manual"
	disabled  = "false"
)

// defaultTimeout is the default of the attribute timeout, in seconds.
const defaultTimeout = 30

// service is one service resource.
type service struct {
	// manager is nil except on Windows.
	manager manager
	run     tool.Runner
	// ensure, enable and account are empty if they are not managed.
	name, ensure, enable, account string
	password, restartLine         string
	hasPassword                   bool
	timeout                       time.Duration
	audited                       []string
	// justStarted is set once this run has started it, which makes a refresh needless.
	justStarted bool
}

// Declare is [resource.Provider.Declare] for this back end.
func Declare(host *resource.Host, r *catalog.Resource) (resource.Instance, error) {
	return declare(localManager(), host.Log, r)
}

func declare(m manager, log resource.Logger, r *catalog.Resource) (*service, error) {
	a := attributes.Read(r.Parameters)
	s := &service{
		manager:     m,
		run:         tool.Runner{Log: log, KeepLocale: true, Secret: value.HasSensitive(r.Parameters)},
		name:        a.Text("name", r.Title),
		enable:      a.Choice("enable", "", automatic, disabled, manual, delayed),
		account:     a.Text("logonaccount", ""),
		hasPassword: a.Has("logonpassword"),
		restartLine: a.Text("restart", ""),
		timeout:     time.Duration(a.Int("timeout", defaultTimeout, 1)) * time.Second,
		audited:     a.Texts("audit"),
	}
	if text, ok := a.Value("logonpassword").(value.String); ok {
		s.password = string(text)
	} else if s.hasPassword {
		a.Fail("logonpassword must be a string")
	}
	switch a.Choice("ensure", "", "running", "stopped", "true", "false") {
	case "running", "true":
		s.ensure = "running"
	case "stopped", "false":
		s.ensure = "stopped"
	}
	return s, a.Err()
}

// Names lists the machine's services.
func Names() ([]string, error) {
	if m := localManager(); m != nil {
		return m.names()
	}
	return nil, (&service{}).Suitable(context.Background())
}

// Identity implements [resource.Identified].
func (s *service) Identity() string { return strings.ToLower(s.name) }

// Suitable implements [resource.Conditional].
func (s *service) Suitable(context.Context) error {
	if s.manager == nil {
		return tool.NeedsWindows("the service provider 'windows'")
	}
	return nil
}

// Read counts a service that is not installed as stopped and disabled, as Puppet does.
func (s *service) Read(ctx context.Context) (properties []resource.Property, _ error) {
	if err := s.Suitable(ctx); err != nil {
		return nil, err
	}
	now, err := s.manager.status(s.name)
	settings := config{enable: disabled, account: string(resource.Absent)}
	missing := errors.Is(err, errNoService)
	if missing {
		now.state = stopped
		err = nil
	} else if err == nil {
		settings, err = s.manager.config(s.name)
	}
	if err != nil {
		return nil, err
	}
	add := func(p resource.Property, wanted string) {
		if wanted != "" {
			p.Desired = value.String(wanted)
		}
		if wanted != "" || slices.Contains(s.audited, p.Name) || slices.Contains(s.audited, "all") {
			properties = append(properties, p)
		}
	}
	destination := now.state.destination()
	ensure := resource.Property{Name: "ensure", Current: value.String(destination.String()), Message: "stopped"}
	if s.ensure == "running" {
		ensure.Message = "started"
		ensure.AbsorbsRefresh = destination == stopped
	}
	add(ensure, s.ensure)
	add(resource.Property{Name: "enable", Current: value.String(settings.enable)}, s.enable)
	sameAccount := missing && s.ensure == "stopped" || s.account != "" && s.isAccount(settings.account)
	account := resource.Property{Name: "logonaccount", Current: value.String(settings.account)}
	account.InSync = func(_, _ value.Value) bool { return sameAccount }
	add(account, s.account)
	return properties, nil
}

// Change implements [resource.Instance].
func (s *service) Change(ctx context.Context, property resource.Property) error {
	switch property.Name {
	case "enable":
		return s.setEnable(s.enable)
	case "logonaccount":
		if err := s.setAccount(); err != nil || s.ensure != "running" {
			return err
		}
		return s.Refresh(ctx)
	}
	// The account is set first, so that the service never starts under the wrong one.
	if s.ensure == "running" {
		if stale, err := s.isPausedAsAnother(); err != nil {
			return err
		} else if stale {
			return s.restart(ctx)
		}
		if err := s.setAccount(); err != nil {
			return err
		}
		startErr := s.startEvenIfDisabled(ctx)
		enableErr := s.setEnable(s.enable)
		return errors.Join(startErr, enableErr)
	}
	_, stopErr := s.stopWithDependents(ctx)
	enableErr := s.setEnable(s.enable)
	accountErr := s.setAccount()
	return errors.Join(stopErr, enableErr, accountErr)
}

// isPausedAsAnother reports whether the service is paused under the wrong account. It
// must then be restarted, since resuming keeps the account.
func (s *service) isPausedAsAnother() (bool, error) {
	now, err := s.manager.status(s.name)
	if err != nil || s.account == "" || now.state.destination() != paused {
		return false, err
	}
	settings, err := s.manager.config(s.name)
	return err == nil && !s.isAccount(settings.account), err
}

func (s *service) setEnable(wanted string) error {
	if wanted == "" {
		return nil
	}
	settings, err := s.manager.config(s.name)
	if errors.Is(err, errNoService) && s.ensure == "running" {
		// The attempt to start the service has already reported that it is missing.
		return nil
	} else if err != nil || settings.enable == wanted {
		return err
	}
	return s.manager.setEnable(s.name, wanted)
}

// startEvenIfDisabled starts the service. A disabled service is first set to manual, but only if the
// manifest manages enable. The caller then sets enable to the wanted value.
func (s *service) startEvenIfDisabled(ctx context.Context) error {
	settings, err := s.manager.config(s.name)
	if err != nil {
		return err
	}
	if settings.enable == disabled && s.enable != "" {
		if err := s.setEnable(manual); err != nil {
			return err
		}
	}
	now, err := s.settle(ctx, s.name)
	if err == nil && now.state == stopped && settings.enable == disabled && s.enable == "" {
		return errors.New("the service is disabled, and is started only if enable is given too")
	}
	if err == nil {
		err = s.start(ctx, s.name)
	}
	s.justStarted = err == nil && now.state == stopped
	return err
}

// Refresh restarts the service if it is running, and the services that had to stop with it.
func (s *service) Refresh(ctx context.Context) error {
	if err := s.Suitable(ctx); err != nil {
		return err
	}
	now, err := s.manager.status(s.name)
	switch {
	case errors.Is(err, errNoService):
		return nil
	case err != nil || now.state.destination() != running || s.justStarted:
		return err
	case s.restartLine != "":
		run := s.run
		run.Service = s.name
		result, err := run.TryLine(ctx, s.restartLine, "")
		return errors.Join(err, result.Err())
	case now.isSelf:
		s.run.Log.Log(resource.Warning, "the service is not restarted: it is the one that applies this catalog, and could not start itself again")
		return nil
	}
	return s.restart(ctx)
}

func (s *service) restart(ctx context.Context) error {
	if settings, err := s.manager.config(s.name); err != nil {
		return err
	} else if settings.enable == disabled && s.enable == "" {
		return errors.New("the service is disabled, and is restarted only if enable is given too")
	}
	if err := s.setAccount(); err != nil {
		return err
	}
	dependents, err := s.stopWithDependents(ctx)
	// The services are started again even if the run is interrupted, since they were running before.
	ctx = context.WithoutCancel(ctx)
	startErr := s.startEvenIfDisabled(ctx)
	enableErr := s.setEnable(s.enable)
	if failure := errors.Join(startErr, enableErr); failure != nil {
		if len(dependents) > 0 {
			failure = fmt.Errorf("%w; these depend on it and stay stopped: %s", failure, strings.Join(dependents, ", "))
		}
		return errors.Join(err, failure)
	}
	for _, name := range slices.Backward(dependents) {
		err = errors.Join(err, s.start(ctx, name))
	}
	return err
}
