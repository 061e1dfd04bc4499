package packages

import (
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/bunraku-project/bunraku/pkg/resource"
)

// batcher is a manager that can install several packages in one call, and say beforehand what the call would do. Each
// method takes its options from p.
type batcher interface {
	// simulate returns all the packages that one call for the names would install or upgrade. It
	// fails if that call would fail, or would remove or downgrade anything.
	simulate(ctx context.Context, p *instance, names []string) (plan []plannedPackage, err error)
	// describe says how the packages of a plan are related.
	describe(ctx context.Context, p *instance, plan []plannedPackage) (relations, error)
	// installAll installs the packages with one call, and drops the cached database. If the call fails, broken names the packages
	// that count as installed although they failed, and so would not fail again in a call of their own.
	installAll(ctx context.Context, p *instance, names []string) (broken []string, err error)
}

// plannedPackage is a package that a call would install or upgrade.
type plannedPackage struct{ name, version string }

// maxFailedSimulations is how many failed simulations a package may be part of. Without a limit, a
// long list of unavailable packages would be simulated again for each of them.
const maxFailedSimulations = 6

var errNotOnlyInstalls = errors.New("the call would remove, replace or downgrade a package")

// batch is one call that installs several packages. The Change of the first member makes the call.
type batch struct {
	members []*instance
	err     error
	broken  []string
}

// batchShare is one package's part in a batch.
type batchShare struct {
	*batch
	// brings lists the package and those of its dependencies that the batch installs. adds lists the packages in
	// brings that no earlier member brings.
	brings, adds []string
	// installed is set if the database had the package after the call.
	installed bool
}

// Batch implements [resource.Batcher]. Unless it is sure that one call has the same result, each package gets a call of its own.
func (p *instance) Batch(ctx context.Context, next []resource.Instance) []int {
	manager, ok := p.manager.(batcher)
	if !ok || !p.isPlain() || !p.isNew() {
		return nil
	}
	members, indices := p.gather(ctx, next)
	for len(members) > 1 && p.failedSimulations < maxFailedSimulations {
		shares, fit := divide(ctx, manager, members)
		if fit == len(members) {
			call := &batch{members: members}
			for i, member := range members {
				shares[i].batch = call
				member.share = &shares[i]
			}
			return indices[:fit-1]
		}
		// Fewer packages may resolve to other dependencies, so they are simulated again.
		members = members[:fit]
	}
	return nil
}

// isPlain reports whether the package may be in a batch: it comes from a repository,
// in any version, with no responsefile and nothing secret.
func (p *instance) isPlain() bool {
	return p.takesAnyVersion() && p.source == "" && p.responseFile == "" && !p.run.Secret && p.checkArguments() == nil
}

// isNew reports whether the package is neither installed nor held, and has a plain name.
func (p *instance) isNew() bool {
	return len(p.found.versions) == 0 && !p.found.held && !strings.ContainsFunc(p.name, endsName)
}

// endsName reports whether a character cannot be part of a plain package name.
func endsName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("+-._", r)
}

// mayAddRepository guesses whether the package adds a repository, from names such as epel-release and
// pgdg-redhat-repo. The packages after it may need that repository, so they cannot be in the same call.
func (p *instance) mayAddRepository() bool {
	return slices.ContainsFunc(strings.Split(p.name, "-"), func(word string) bool {
		return strings.HasPrefix(word, "release") || strings.HasPrefix(word, "repo")
	})
}

func (p *instance) hasOptionsOf(other *instance) bool {
	return p.ensure[0] == other.ensure[0] && slices.Equal(p.installOptions, other.installOptions) &&
		p.keepConfig == other.keepConfig && p.allowCDROM == other.allowCDROM && p.allowVirtual == other.allowVirtual
}

// gather returns p and the following packages that the same command would install, with the indices of those following packages.
func (p *instance) gather(ctx context.Context, next []resource.Instance) (members []*instance, indices []int) {
	members = []*instance{p}
	for i, offered := range next {
		other, ok := offered.(*instance)
		if !ok || other.manager != p.manager || !other.isPlain() {
			break
		}
		if previous := members[len(members)-1]; previous.mayAddRepository() {
			break
		}
		var err error
		if other.found, err = p.manager.query(ctx, other); err != nil {
			break
		}
		if len(other.found.versions) > 0 && other.ensure[0] == present && other.mark == "" {
			// This package is already installed, and the call removes nothing, so it can be passed over.
			continue
		}
		if !other.isNew() || !other.hasOptionsOf(p) {
			break
		}
		members = append(members, other)
		indices = append(indices, i)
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

// divide simulates one call for all the members. If that has the same result as one call each, fit is the number of members,
// and each gets a share. Otherwise fit is the number of leading members that are worth another try.
func divide(ctx context.Context, manager batcher, members []*instance) (_ []batchShare, fit int) {
	first := members[0]
	names := namesOf(members)
	plan, err := manager.simulate(ctx, first, names)
	if err != nil {
		first.run.Log.Log(resource.Debug, "one call cannot install them all: "+err.Error())
		for _, member := range members {
			member.failedSimulations++
		}
		return nil, countBeforeCulprit(names, err)
	}
	related, err := manager.describe(ctx, first, plan)
	if err != nil {
		first.run.Log.Log(resource.Debug, "what the packages need is not known: "+err.Error())
		return nil, 0
	}
	hasUndescribed := slices.ContainsFunc(plan, func(p plannedPackage) bool { return related[p.name] == nil })
	if hasUndescribed {
		return nil, 0
	}
	shares := related.divide(names)
	return shares, len(shares)
}

// countBeforeCulprit returns how many names come before the last one that a failed
// simulation mentions. If it mentions none, the result is half of them.
func countBeforeCulprit(names []string, failure error) int {
	// The first part of the message quotes the command, and so has all the names.
	_, said, _ := strings.Cut(failure.Error(), " ended with status ")
	words := strings.FieldsFunc(said, endsName)
	for i, name := range slices.Backward(names) {
		if slices.Contains(words, name) {
			return i
		}
	}
	return len(names) / 2
}

// install installs the package, alone or as a member of a batch.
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
	case slices.ContainsFunc(s.adds, func(name string) bool { return slices.Contains(s.broken, name) }):
		return s.err
	case !s.installed:
		return nil
	}
	// The package was already installed, so its own call proves nothing about its dependencies. They are checked here.
	for _, name := range s.brings {
		found, err := p.manager.query(ctx, &instance{name: name, run: p.run})
		if err != nil || len(found.versions) == 0 && !found.remains {
			return s.err
		}
	}
	return nil
}

// call installs the members, and then checks which of them are installed, even if the run was interrupted.
func (b *batch) call(ctx context.Context) {
	first := b.members[0]
	names := namesOf(b.members)
	first.run.Log.Log(resource.Info, "installing in one call: "+strings.Join(names, ", "))
	b.broken, b.err = first.manager.(batcher).installAll(ctx, first, names)
	if b.err != nil && ctx.Err() == nil {
		first.run.Log.Log(resource.Warning, "each package gets a call of its own, since "+b.err.Error())
	}
	installed, err := first.manager.list(context.WithoutCancel(ctx), first)
	for _, member := range b.members {
		member.share.installed = err == nil && installed[member.name] != nil
	}
}
