package service

import (
	"context"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/command"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	running = value.String("running")
	stopped = value.String("stopped")
)

// instance is one service resource.
type instance struct {
	provider      *provider
	manager       manager
	run           tool.Runner
	name, backEnd string
	// ensure and enable are unset if they are not managed.
	ensure  value.Value
	enable  enablement
	audited []string
	// commands has the shell lines that the manifest gives, by verb.
	commands              map[string]string
	binary, pattern       string
	path                  []string
	hasStatus, hasRestart bool
}

// Suitable implements [resource.Conditional].
func (s *instance) Suitable(ctx context.Context) error { return s.provider.suitable(ctx, s.backEnd) }

func (s *instance) audits(property string) bool {
	return slices.Contains(s.audited, property) || slices.Contains(s.audited, "all")
}

// Read asks only about the properties that are managed or audited, since asking may run the manifest's own command.
func (s *instance) Read(ctx context.Context) (properties []resource.Property, err error) {
	if s.ensure != nil || s.audits("ensure") {
		p := resource.Property{Name: "ensure", Current: stopped, Desired: s.ensure, Message: "started", AbsorbsRefresh: true}
		if up, err := s.isRunning(ctx); err != nil {
			return nil, err
		} else if up {
			p.Current = running
			p.Message = "stopped"
			p.AbsorbsRefresh = false
		}
		properties = append(properties, p)
	}
	boot, enables := s.manager.(enabler)
	if enables && (s.enable != "" || s.audits("enable")) {
		found, err := boot.enablement(ctx, s)
		if err != nil {
			return nil, err
		}
		p := resource.Property{Name: "enable", Current: found.shown(s.enable)}
		if s.enable != "" {
			p.Desired = value.String(s.enable)
			p.InSync = func(_, _ value.Value) bool { return found.satisfies(s.enable) }
		}
		properties = append(properties, p)
	}
	return properties, nil
}

// shown returns the value of the property enable for a state. A masked service shows as false if false is wanted.
func (e enablement) shown(wanted enablement) value.Value {
	switch {
	case e == static:
		e = enabled
	case e == indirect, e == masked && wanted == disabled:
		e = disabled
	}
	return value.String(e)
}

// satisfies reports whether a state is acceptable. No command changes a static or indirect unit, so such a unit
// counts as both true and false.
func (e enablement) satisfies(wanted enablement) bool {
	if wanted == masked {
		return e == masked
	}
	return e == wanted || e == static || e == indirect || e == masked && wanted == disabled
}

func (s *instance) isRunning(ctx context.Context) (bool, error) {
	if line, given := s.commands["status"]; given {
		return s.run.Succeeds(ctx, command.Shell(line)...)
	}
	return s.manager.running(ctx, s)
}

// Change implements [resource.Instance].
func (s *instance) Change(ctx context.Context, property resource.Property) error {
	if property.Name == "ensure" {
		verb := "stop"
		if s.ensure == running {
			verb = "start"
		}
		if err := s.manager.control(ctx, s, verb); err != nil || s.enable == "" {
			return err
		}
	}
	// Starting may have unmasked it, or a script may have enabled it.
	boot := s.manager.(enabler)
	if found, err := boot.enablement(ctx, s); err != nil || found.satisfies(s.enable) {
		return err
	}
	return boot.enable(ctx, s, s.enable)
}

// Refresh restarts the service if it is running.
func (s *instance) Refresh(ctx context.Context) error {
	if up, err := s.isRunning(ctx); err != nil || !up {
		return err
	}
	return s.manager.control(ctx, s, "restart")
}

// perform starts, stops or restarts the service. It prefers the manifest's command for the verb, and then the back end's command, given as
// usual. With neither, it runs the binary, signals the process, or stops and starts the service.
func (s *instance) perform(ctx context.Context, verb string, usual []string) error {
	run := s.run
	run.Service = s.name
	if line, given := s.commands[verb]; given {
		return run.Run(ctx, command.Shell(line)...)
	}
	switch {
	case usual != nil:
		return run.Run(ctx, usual...)
	case verb == "start":
		return s.launch(ctx)
	case verb == "stop":
		return s.terminate(ctx)
	}
	if err := s.manager.control(ctx, s, "stop"); err != nil {
		return err
	}
	return s.manager.control(ctx, s, "start")
}
