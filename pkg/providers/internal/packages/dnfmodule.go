package packages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	moduleBackEnd = "dnfmodule"
	// disabled is the value of ensure for a module none of whose streams may be used.
	disabled = "disabled"
)

// dnfModule is a package resource whose provider is dnfmodule. A module is a set of packages that comes in several streams, such as
// nodejs 18 and 20, and ensure names the stream. A profile, which Puppet calls a flavor, says which of a stream's packages to install.
type dnfModule struct {
	// common has the attributes that all packages share. Its manager is nil.
	common  *instance
	modules *tool.Memo[map[string]moduleState]
	profile string
	// enableOnly is set if the stream is only to be made available, and none of its packages installed.
	enableOnly bool

	// found is the state that Read found.
	found moduleState
}

// moduleState is the state of one module, as dnf reports it.
type moduleState struct {
	// available lists the streams that the repositories have.
	available []string
	// stream is the enabled stream, if there is one.
	stream   string
	disabled bool
	// profiles lists the installed profiles.
	profiles []string
}

func (p *provider) declareModule(common *instance, a *attributes.Reader) (resource.Instance, error) {
	m := &dnfModule{common: common, modules: p.modules, profile: a.Text("flavor", ""), enableOnly: a.Bool("enable_only", false)}
	common.ensure = a.Texts("ensure")
	if len(common.ensure) == 0 {
		common.ensure = []string{present}
	}
	for i, wanted := range common.ensure {
		switch wanted {
		case "installed", "true", latest:
			// Streams have no order, so there is no latest one.
			common.ensure[i] = present
		case "", purged:
			a.Refuse("ensure", "present, absent, disabled or a stream")
		}
	}
	if m.enableOnly && m.profile != "" {
		a.Fail("only one of enable_only and flavor can be given")
	}
	if common.ensure[0] == disabled && (m.enableOnly || m.profile != "") {
		a.Fail("a module that is disabled cannot have enable_only or a flavor")
	}
	return m, a.Err()
}

// Identity implements [resource.Identified].
func (m *dnfModule) Identity() string { return m.common.Identity() }

// Suitable implements [resource.Conditional].
func (*dnfModule) Suitable(ctx context.Context) error { return tool.Require(ctx, "dnf") }

// Refresh does nothing, but the refresh is passed on, as for any package.
func (*dnfModule) Refresh(context.Context) error { return nil }

// parseModules reads the table of "dnf module list", whose rows are like this one:
//
//	nodejs  18 [d][e]  common [d] [i], minimal  Javascript runtime
//
// [d] marks a default, [e] an enabled stream, [x] a disabled one, and [i] an installed profile.
func parseModules(table string) map[string]moduleState {
	modules := map[string]moduleState{}
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		if len(words) < 3 || words[0] == "Hint:" {
			continue
		}
		name := words[0]
		stream, marks, rest := cutMarked(words[1:])
		module := modules[name]
		module.available = append(module.available, stream)
		switch {
		case strings.Contains(marks, "[x]"):
			module.disabled = true
		case strings.Contains(marks, "[e]"):
			module.stream = stream
		}
		// The summary starts after the first profile that has no comma.
		for more := true; more && len(rest) > 0; {
			var profile string
			profile, marks, rest = cutMarked(rest)
			if strings.Contains(marks, "[i]") && !slices.Contains(module.profiles, profile) {
				module.profiles = append(module.profiles, profile)
			}
			more = strings.HasSuffix(profile+marks, ",")
		}
		modules[name] = module
	}
	return modules
}

// cutMarked splits off the first word, and the marks in brackets that follow it.
func cutMarked(words []string) (word, marks string, rest []string) {
	end := 1
	for end < len(words) && words[end][0] == '[' {
		end++
	}
	return words[0], strings.Join(words[1:end], ""), words[end:]
}

// Read implements [resource.Instance].
func (m *dnfModule) Read(ctx context.Context) ([]resource.Property, error) {
	if err := m.common.checkArguments(); err != nil {
		return nil, err
	}
	modules, err := m.modules.Get("", func() (map[string]moduleState, error) {
		table, err := m.common.run.Read(ctx, "dnf", "-y", "module", "list")
		return parseModules(table), err
	})
	if err != nil {
		return nil, err
	}
	m.found = modules[m.common.name]
	current := absent
	switch {
	case m.found.disabled:
		current = disabled
	case m.found.stream != "":
		current = m.found.stream
	}
	wanted := m.common.ensure
	inSync := slices.Contains(wanted, current) || m.found.stream != "" && slices.Contains(wanted, present)
	ensure := resource.Property{Name: "ensure", Current: value.String(current), Desired: value.String(wanted[0])}
	ensure.InSync = func(_, _ value.Value) bool { return inSync }

	flavor := resource.Property{Name: "flavor", Current: resource.Absent}
	switch {
	case slices.Contains(m.found.profiles, m.profile):
		flavor.Current = value.String(m.profile)
	case len(m.found.profiles) > 0:
		flavor.Current = value.String(m.found.profiles[0])
	}
	if m.profile != "" {
		flavor.Desired = value.String(m.profile)
	}
	return []resource.Property{ensure, flavor}, nil
}

// Change implements [resource.Instance].
func (m *dnfModule) Change(ctx context.Context, property resource.Property) error {
	wanted := m.common.ensure[0]
	if property.Name == "flavor" {
		// The stream is acceptable, and must not fall back to the default one.
		wanted = m.found.stream
	}
	if wanted == disabled {
		return m.common.run.Run(ctx, moduleCommand("disable", m.common.name)...)
	}
	if wanted == absent {
		return m.reset(ctx)
	}
	// The reset removes packages, so a stream that could not be installed afterwards is refused first.
	if err := m.checkPossible(ctx, wanted); err != nil {
		return err
	}
	if err := m.reset(ctx); err != nil {
		return err
	}
	target := m.common.name
	if wanted != present {
		target += ":" + wanted
	}
	if m.profile != "" {
		target += "/" + m.profile
	}
	if m.enableOnly {
		return m.common.run.Run(ctx, moduleCommand("enable", target)...)
	}
	result, err := m.common.run.Try(ctx, moduleCommand("install", target)...)
	if err != nil {
		return err
	}
	// A stream that has no default profile cannot be installed. As in Puppet, it is enabled instead.
	if result.Status != 0 && m.profile == "" && strings.Contains(result.Stderr, " groups or modules: "+m.common.name) {
		return m.common.run.Run(ctx, moduleCommand("enable", target)...)
	}
	return result.Err()
}

// checkPossible says why the wanted stream cannot be had, if that is known beforehand.
func (m *dnfModule) checkPossible(ctx context.Context, wanted string) error {
	if m.found.stream != "" && wanted != present && !slices.Contains(m.found.available, wanted) {
		return fmt.Errorf("the module %s has no stream %s", m.common.name, wanted)
	}
	if m.enableOnly {
		return nil
	}
	version, err := m.common.run.Read(ctx, "dnf", "--version")
	if strings.HasPrefix(version, "dnf5") {
		return errors.New("dnf 5 cannot install a module's profile; use enable_only => true, and declare its packages")
	}
	return err
}

// reset removes the module's installed profiles and forgets its stream, since dnf refuses to switch from one stream to another.
func (m *dnfModule) reset(ctx context.Context) error {
	if len(m.found.profiles) > 0 {
		if err := m.common.run.Run(ctx, moduleCommand("remove", m.common.name)...); err != nil {
			return err
		}
	}
	if m.found.stream == "" && !m.found.disabled {
		return nil
	}
	return m.common.run.Run(ctx, moduleCommand("reset", m.common.name)...)
}

func moduleCommand(action, target string) []string {
	return []string{"dnf", "-y", "module", action, target}
}
