package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// The values of ensure that are not versions.
const (
	present = "present"
	absent  = "absent"
	purged  = "purged"
	latest  = "latest"
)

// instance is one package resource.
type instance struct {
	// manager is nil if the back end is not implemented.
	manager                manager
	run                    tool.Runner
	name, backEnd, command string
	// ensure lists the acceptable values. If the package has none of them, the first is applied.
	ensure                                            []string
	mark                                              string
	source, responseFile, adminFile                   string
	installOptions, uninstallOptions                  []string
	keepConfig, allowCDROM, allowVirtual, installOnly bool

	// found is the state that Read found.
	found state
	// share is its part in a call for several packages, if it has one.
	share *batchShare
	// failedSimulations counts the failed simulations of batches that included this package.
	failedSimulations int
}

// Identity is made of the name, the provider and the command, so one name can be declared once for each.
// It never equals the bare name, which may be the title of another package.
func (p *instance) Identity() string { return p.name + "\x00" + p.backEnd + "\x00" + p.command }

// Relationships requires the files that the package is installed from and with.
func (p *instance) Relationships() (required []resource.Relationship) {
	for _, path := range []string{p.responseFile, p.adminFile, p.source} {
		if filepath.IsAbs(path) {
			required = append(required, resource.Relationship{Kind: resource.Require, Target: catalog.Ref{Type: "File", Title: path}})
		}
	}
	return required
}

// Suitable implements [resource.Conditional].
func (p *instance) Suitable(ctx context.Context) error {
	if p.manager == nil {
		return fmt.Errorf("the package provider '%s' is not implemented", p.backEnd)
	}
	return p.manager.suitable(ctx, p)
}

// checkArguments refuses any argument that a package manager would mistake for an option. Not all of them know "--".
func (p *instance) checkArguments() error {
	if p.name == "" {
		return errors.New("the name is empty")
	}
	for _, argument := range append([]string{p.name, p.source}, p.ensure...) {
		if strings.HasPrefix(strings.TrimSpace(argument), "-") || strings.ContainsFunc(argument, unicode.IsControl) {
			return errors.New("a name, source or version cannot start with '-' or hold a control character")
		}
	}
	return nil
}

func (p *instance) isUnwanted() bool { return p.ensure[0] == absent || p.ensure[0] == purged }

func (p *instance) takesAnyVersion() bool {
	return len(p.ensure) == 1 && (p.ensure[0] == present || p.ensure[0] == latest)
}

func isVersion(wanted string) bool {
	return wanted != present && wanted != absent && wanted != purged && wanted != latest
}

func versionsValue(versions []string) value.Value {
	if len(versions) == 1 {
		return value.String(versions[0])
	}
	return value.Strings(versions...)
}

// Read implements [resource.Instance].
func (p *instance) Read(ctx context.Context) (_ []resource.Property, err error) {
	if err := p.checkArguments(); err != nil {
		return nil, err
	}
	// A member of a batch was read before the batch was installed, and must report that earlier state.
	if p.share == nil {
		if p.found, err = p.manager.query(ctx, p); err != nil {
			return nil, err
		}
	}
	ensure := resource.Property{Name: "ensure", Current: resource.Absent, Desired: value.String(p.ensure[0])}
	installed := len(p.found.versions) > 0
	switch {
	case installed:
		ensure.Current = versionsValue(p.found.versions)
	case p.manager.features().purges && !p.found.remains:
		ensure.Current = value.String(purged)
	}
	switch {
	case p.isUnwanted():
		ensure.Message = strings.Replace(p.ensure[0], absent, "removed", 1)
	case !installed:
		ensure.Message = "installed"
	}
	inSync := false
	for i, wanted := range p.ensure {
		if wanted == latest && installed {
			if wanted, err = p.manager.latest(ctx, p); err != nil {
				return nil, fmt.Errorf("the latest version cannot be found: %w", err)
			}
			wanted = cmp.Or(wanted, present)
			if i == 0 && !p.satisfies(p.found, wanted) {
				ensure.Message = fmt.Sprintf("changed from '%s' to '%s'", ensure.Current, wanted)
			}
		}
		inSync = inSync || p.satisfies(p.found, wanted)
	}
	ensure.InSync = func(_, _ value.Value) bool { return inSync }
	if _, holds := p.manager.(holder); !holds {
		return []resource.Property{ensure}, nil
	}
	// Only dpkg's back ends hold packages.
	mark := resource.Property{Name: "mark", Current: value.String("none")}
	if p.found.held {
		mark.Current = value.String("hold")
	}
	if p.mark != "" {
		mark.Desired = value.String(p.mark)
	}
	if dpkgWasInterrupted(ctx) {
		return []resource.Property{ensure, interruptedDatabase(), mark}, nil
	}
	return []resource.Property{ensure, mark}, nil
}

// satisfies reports whether the package's state meets one value of ensure.
func (p *instance) satisfies(found state, wanted string) bool {
	switch wanted {
	case present, latest:
		return len(found.versions) > 0
	case absent:
		return len(found.versions) == 0
	case purged:
		return len(found.versions) == 0 && !found.remains
	}
	return slices.ContainsFunc(found.versions, func(installed string) bool {
		return installed == wanted || p.manager.matches(installed, wanted)
	})
}

// Change implements [resource.Instance].
func (p *instance) Change(ctx context.Context, property resource.Property) error {
	holds, usesDpkg := p.manager.(holder)
	if usesDpkg {
		if err := repairDpkg(ctx, p); err != nil {
			return err
		}
	}
	switch {
	case property.Name == databaseProperty:
		return nil
	case property.Name == "mark":
		return holds.hold(ctx, p, p.mark == "hold")
	case p.isUnwanted():
		return p.manager.remove(ctx, p, p.ensure[0] == purged)
	case p.found.held:
		const held = false
		if err := holds.hold(ctx, p, held); err != nil {
			return err
		}
	}
	err := p.install(ctx)
	// A package that was held is held again even if the installation failed or was interrupted.
	if err == nil && p.mark == "hold" || err != nil && p.found.held {
		const held = true
		holdErr := holds.hold(context.WithoutCancel(ctx), p, held)
		err = errors.Join(err, holdErr)
	}
	return err
}

// Refresh does nothing. As in Puppet, none of these back ends reinstalls, but the refresh is passed on.
func (*instance) Refresh(context.Context) error { return nil }

// confirm checks that the package is now as wanted, for a program that can succeed without doing
// what was asked. The caller must first drop the manager's cached database.
func (p *instance) confirm(ctx context.Context, wanted string) error {
	// The program finished even if the run was stopped meanwhile, so its work must still be reported.
	now, err := p.manager.query(context.WithoutCancel(ctx), p)
	switch {
	case err != nil || p.satisfies(now, wanted):
		return err
	case len(now.versions) == 0:
		return fmt.Errorf("%s succeeded, but %s is not installed", p.backEnd, p.name)
	case wanted == absent:
		return fmt.Errorf("%s succeeded, but version %s is still installed", p.backEnd, versionsValue(now.versions))
	}
	return fmt.Errorf("%s succeeded, but the version is %s and not %s", p.backEnd, versionsValue(now.versions), wanted)
}

func (p *instance) requireSource() error {
	if p.source == "" {
		return fmt.Errorf("the provider %s needs a source", p.backEnd)
	}
	return nil
}

// choose returns the newest available version that is in a range or fits a pattern. A plain version is returned as it is.
func choose(wanted string, order version.Order, available func() ([]string, error)) (string, error) {
	bounds := version.ParseRange(wanted)
	if bounds == nil && !version.IsPattern(wanted) {
		return wanted, nil
	}
	versions, err := available()
	if bounds == nil {
		versions = slices.DeleteFunc(slices.Clone(versions), func(v string) bool { return !version.FitsPattern(v, wanted) })
	}
	if newest := bounds.Newest(order, versions); err != nil || newest != "" {
		return newest, err
	}
	return "", fmt.Errorf("no available version is in the range '%s'", wanted)
}

// within reports whether an installed version is in a range, fits a pattern or, by the order, is the same as a version.
func within(order version.Order, installed, wanted string) bool {
	if bounds := version.ParseRange(wanted); bounds != nil {
		return bounds.Includes(order, installed)
	}
	if version.IsPattern(wanted) {
		return version.FitsPattern(installed, wanted)
	}
	return order(installed, wanted) == 0
}
