package service

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// systemd reads the state of all the run's units with two calls of systemctl. It asks
// about a single unit only if those do not settle its state.
type systemd struct {
	run   tool.Runner
	units []string
	// states maps units to the words that systemctl has for them.
	states *tool.Memo[map[string]string]
}

func newSystemd(host *resource.Host) *systemd {
	return &systemd{run: tool.Runner{Log: host.Log}, states: tool.NewMemo[map[string]string](host)}
}

// unitName adds the suffix that systemctl would.
func unitName(name string) string {
	suffixes := []string{".service", ".socket", ".timer", ".target", ".path", ".mount", ".automount", ".swap", ".slice", ".scope", ".device"}
	if slices.Contains(suffixes, path.Ext(name)) {
		return name
	}
	return name + ".service"
}

// expect adds a unit to those that are read together, unless it is a pattern or a template, which would spoil the answer.
func (d *systemd) expect(name string) {
	unit := unitName(name)
	isPattern := strings.ContainsAny(unit, "*?[/")
	isTemplate := strings.Contains(unit, "@.")
	if name != "" && !isPattern && !isTemplate {
		d.units = append(d.units, unit)
	}
}

func (*systemd) suitable(ctx context.Context) error {
	if !systemdIsRunning() {
		return errors.New("systemd is not running")
	}
	return tool.Require(ctx, "systemctl")
}

func (d *systemd) names(ctx context.Context) (names []string, err error) {
	listing, err := d.run.Read(ctx, "systemctl", "list-unit-files", "--type=service", "--full", "--no-legend", "--no-pager")
	for unit, state := range parseUnitFiles(listing) {
		if state != "alias" && !strings.Contains(unit, "@.") {
			names = append(names, unit)
		}
	}
	return names, err
}

func parseUnitFiles(listing string) map[string]string {
	states := map[string]string{}
	for line := range strings.Lines(listing) {
		if fields := strings.Fields(line); len(fields) >= 2 {
			states[fields[0]] = fields[1]
		}
	}
	return states
}

func (d *systemd) running(ctx context.Context, s *instance) (bool, error) {
	states, err := d.states.Get("is-active", func() (map[string]string, error) {
		answer, err := d.run.Ask(ctx, append([]string{"systemctl", "is-active", "--"}, d.units...)...)
		states := map[string]string{}
		if words := strings.Fields(answer.Stdout); len(words) == len(d.units) {
			for i, unit := range d.units {
				states[unit] = words[i]
			}
		}
		return states, err
	})
	switch state := states[unitName(s.name)]; {
	case err != nil:
		return false, err
	case state == "active", state == "inactive", state == "failed":
		return state == "active", nil
	}
	answer, err := d.run.Ask(ctx, "systemctl", "is-active", "--", s.name)
	if err == nil && answer.Stdout == "" && strings.Contains(answer.Stderr, "Failed to connect") {
		// systemctl could not reach systemd, which must not be taken for a stopped service.
		err = answer.Err()
	}
	return answer.Status == 0, err
}

// enablement does not use systemctl show, which misses links that were changed since the last reload.
func (d *systemd) enablement(ctx context.Context, s *instance) (enablement, error) {
	states, err := d.states.Get("list-unit-files", func() (map[string]string, error) {
		args := append([]string{"systemctl", "list-unit-files", "--full", "--no-legend", "--no-pager", "--"}, d.units...)
		answer, err := d.run.Ask(ctx, args...)
		return parseUnitFiles(answer.Stdout), err
	})
	if found := enablementOf(states[unitName(s.name)]); err != nil || found != "" {
		return found, err
	}
	answer, err := d.run.Ask(ctx, "systemctl", "is-enabled", "--", s.name)
	state := strings.TrimSpace(answer.Stdout)
	switch found := enablementOf(state); {
	case err != nil || found != "":
		return found, err
	case answer.Status == 0:
		return enabled, nil
	case state == "" && debian{}.suitable(ctx) == nil:
		// Older versions of systemd have nothing to say about an init script.
		if _, missing := s.script(); missing == nil {
			return debian{}.enablement(ctx, s)
		}
	}
	return disabled, nil
}

// enablementOf returns "" for a state that does not settle the matter, such as that of a unit made from an init script.
func enablementOf(state string) enablement {
	switch state {
	case "enabled":
		return enabled
	case "disabled":
		return disabled
	case "masked":
		return masked
	case "static", "indirect":
		return enablement(state)
	}
	return ""
}

func (d *systemd) enable(ctx context.Context, s *instance, wanted enablement) error {
	defer d.states.Forget()
	tell := func(verb string) []string { return []string{"systemctl", verb, "--", s.name} }
	switch wanted {
	case enabled:
		return s.run.RunEach(ctx, tell("unmask"), tell("enable"))
	case disabled:
		return s.run.RunEach(ctx, tell("disable"))
	}
	// A unit may be masked before it is installed.
	if exists, err := d.run.Succeeds(ctx, tell("cat")...); err != nil {
		return err
	} else if exists {
		return s.run.RunEach(ctx, tell("disable"), tell("mask"))
	}
	return s.run.RunEach(ctx, tell("mask"))
}

func (d *systemd) control(ctx context.Context, s *instance, verb string) error {
	defer d.states.Forget()
	if verb != "stop" {
		if err := d.prepare(ctx, s, verb); err != nil {
			return err
		}
	}
	err := s.perform(ctx, verb, []string{"systemctl", verb, "--", s.name})
	if err == nil || s.run.Secret {
		return err
	}
	// The journal only adds detail to the error, so it does not matter if it cannot be read.
	journal, _ := d.run.Read(ctx, "journalctl", "--quiet", "--no-pager", "--lines=50", "--since=-5min", "--unit="+s.name)
	journal = strings.TrimSpace(journal)
	if journal != "" {
		return fmt.Errorf("%w\nThe journal has:\n%s", err, journal)
	}
	return err
}

// prepare unmasks a unit that is to start, and makes systemd read its files again if they are new or have changed.
func (d *systemd) prepare(ctx context.Context, s *instance, verb string) error {
	if _, custom := s.commands["start"]; verb == "start" && !custom {
		state, err := d.run.Ask(ctx, "systemctl", "is-enabled", "--", s.name)
		if err == nil && strings.TrimSpace(state.Stdout) == "masked" {
			err = s.run.Run(ctx, "systemctl", "unmask", "--", s.name)
		}
		if err != nil {
			return err
		}
	}
	shown, err := d.run.Ask(ctx, "systemctl", "show", "--property=NeedDaemonReload", "--property=LoadState", "--", s.name)
	needsReload := strings.Contains(shown.Stdout, "NeedDaemonReload=yes") || strings.Contains(shown.Stdout, "LoadState=not-found")
	if err != nil || !needsReload {
		return err
	}
	return s.run.Run(ctx, "systemctl", "daemon-reload")
}
