package packages

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// batcher is a manager that can install several packages in one call, and say beforehand what that would do.
// Each method takes its options from p.
type batcher interface {
	// rehearse names all that a call would install or upgrade. It fails if the call would, or would do anything else.
	rehearse(ctx context.Context, p *instance, names []string) (plan []planned, err error)
	// describe says how the packages of a plan are related.
	describe(ctx context.Context, p *instance, plan []planned) (relations, error)
	// installAll makes the call, and forgets what it had read. If it fails, spoilt names the packages
	// that count as installed in spite of a failure, and so would not fail again in a call of their own.
	installAll(ctx context.Context, p *instance, names []string) (spoilt []string, err error)
}

// planned is a package that a call would install or upgrade.
type planned struct{ name, version string }

// mostFailedRehearsals is how often a package is tried in company. Without a limit, a list of
// packages that are all missing would be rehearsed once for each of them, at each one's turn.
const mostFailedRehearsals = 6

var errNotOnlyInstalls = errors.New("the call would remove, replace or downgrade a package")

// batch is one call for several packages. The first of them makes it.
type batch struct {
	members []*instance
	err     error
	spoilt  []string
}

// share is one package's part in a batch.
type share struct {
	*batch
	// brings is the package and what it needs of the plan. Of those, adds has the ones that no earlier member brings.
	brings, adds []string
	// installed is set if the database had the package after the call.
	installed bool
}

// Batch implements [resource.Batcher]. Whenever it is in doubt, packages get a call each.
func (p *instance) Batch(ctx context.Context, next []resource.Instance) []int {
	manager, ok := p.manager.(batcher)
	if !ok || !p.isPlain() || !p.isNew() {
		return nil
	}
	members, indices := p.gather(ctx, next)
	for len(members) > 1 && p.failedRehearsals < mostFailedRehearsals {
		shares, fit := divide(ctx, manager, members)
		if fit == len(members) {
			call := &batch{members: members}
			for i, member := range members {
				shares[i].batch, member.share = call, &shares[i]
			}
			return indices[:fit-1]
		}
		// Without the rest, the plan may be another.
		members = members[:fit]
	}
	return nil
}

// isPlain reports whether any version from a repository will do, and nothing must be done first or kept secret.
func (p *instance) isPlain() bool {
	return p.takesAnyVersion() && p.source == "" && p.responseFile == "" && !p.run.Secret && p.checkArguments() == nil
}

func (p *instance) isNew() bool {
	return len(p.found.versions) == 0 && !p.found.held && !strings.ContainsFunc(p.name, endsName)
}

func endsName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("+-._", r)
}

// mayAddRepository goes by the custom of names such as epel-release and pgdg-redhat-repo.
func (p *instance) mayAddRepository() bool {
	return slices.ContainsFunc(strings.Split(p.name, "-"), func(word string) bool {
		return strings.HasPrefix(word, "release") || strings.HasPrefix(word, "repo")
	})
}

func (p *instance) hasOptionsOf(other *instance) bool {
	return p.ensure[0] == other.ensure[0] && slices.Equal(p.installOptions, other.installOptions) &&
		p.keepConfig == other.keepConfig && p.allowCDROM == other.allowCDROM && p.allowVirtual == other.allowVirtual
}

// gather returns p and those after it that the same command would install, with the indices of the latter.
func (p *instance) gather(ctx context.Context, next []resource.Instance) (members []*instance, indices []int) {
	members = []*instance{p}
	for i, offered := range next {
		other, ok := offered.(*instance)
		if !ok || other.manager != p.manager || !other.isPlain() || members[len(members)-1].mayAddRepository() {
			break
		}
		var err error
		if other.found, err = p.manager.query(ctx, other); err != nil {
			break
		}
		if len(other.found.versions) > 0 && other.ensure[0] == present && other.mark == "" {
			continue // It has nothing to do, before or after a call that removes nothing.
		}
		if !other.isNew() || !other.hasOptionsOf(p) {
			break
		}
		members, indices = append(members, other), append(indices, i)
	}
	return members, indices
}

func namesOf(members []*instance) []string {
	names := make([]string, len(members))
	for i, member := range members {
		names[i] = member.name
	}
	return names
}

// divide rehearses a call. If it would do just what a call each would, fit is the number
// of members, and each has a share. Otherwise fit is how many of the first are worth another try.
func divide(ctx context.Context, manager batcher, members []*instance) (_ []share, fit int) {
	first, names := members[0], namesOf(members)
	plan, err := manager.rehearse(ctx, first, names)
	if err != nil {
		first.run.Log.Log(resource.Debug, "one call cannot install them all: "+err.Error())
		for _, member := range members {
			member.failedRehearsals++
		}
		return nil, beforeSuspect(names, err)
	}
	related, err := manager.describe(ctx, first, plan)
	if err != nil {
		first.run.Log.Log(resource.Debug, "what the packages need is not known: "+err.Error())
		return nil, 0
	}
	if slices.ContainsFunc(plan, func(p planned) bool { return related[p.name] == nil }) {
		return nil, 0
	}
	shares := related.divide(names)
	return shares, len(shares)
}

// beforeSuspect counts the names before the last one that a rehearsal complains of, or else half of them.
func beforeSuspect(names []string, failure error) int {
	_, said, _ := strings.Cut(failure.Error(), " ended with status ") // What comes before quotes the command.
	words := strings.FieldsFunc(said, endsName)
	for i, name := range slices.Backward(names) {
		if slices.Contains(words, name) {
			return i
		}
	}
	return len(names) / 2
}

// install brings about ensure, alone or as a member of a batch.
func (p *instance) install(ctx context.Context) error {
	s := p.share
	if s == nil {
		return p.manager.install(ctx, p, p.ensure[0])
	}
	if s.members[0] == p {
		s.call(ctx)
	}
	if s.installed && s.err == nil {
		return nil
	}
	// A call of its own finishes the work, or fails for the package's own reason.
	err := p.manager.install(ctx, p, p.ensure[0])
	switch {
	case s.installed && ctx.Err() != nil:
		return nil //nolint:nilerr // It was seen to be installed, and only the second look was cut short.
	case err != nil:
		return err
	case slices.ContainsFunc(s.adds, func(name string) bool { return slices.Contains(s.spoilt, name) }):
		return s.err
	case !s.installed:
		return nil
	}
	// That call had nothing to do, and so says nothing of the packages that should have come along.
	for _, name := range s.brings {
		if found, err := p.manager.query(ctx, &instance{name: name, run: p.run}); err != nil || len(found.versions) == 0 && !found.remains {
			return s.err
		}
	}
	return nil
}

// call installs the members, and looks which of them are there, even if the run was interrupted.
func (b *batch) call(ctx context.Context) {
	first, names := b.members[0], namesOf(b.members)
	first.run.Log.Log(resource.Info, "installing in one call: "+strings.Join(names, ", "))
	if b.spoilt, b.err = first.manager.(batcher).installAll(ctx, first, names); b.err != nil && ctx.Err() == nil {
		first.run.Log.Log(resource.Warning, "each package gets a call of its own, since "+b.err.Error())
	}
	installed, err := first.manager.list(context.WithoutCancel(ctx), first)
	for _, member := range b.members {
		member.share.installed = err == nil && installed[member.name] != nil
	}
}
