package packages

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// yum is yum or dnf, which differ here only in their word for upgrading.
type yum struct {
	*rpm
	program, upgrade string
	// updates caches the output of check-update, for each set of repository options.
	updates *tool.Memo[map[string][]string]
	// cannotDescribe is set once repoquery has failed, as it does with yum 3.
	cannotDescribe bool
}

func newYum(host *resource.Host, rpms *rpm, program, upgrade string) *yum {
	return &yum{rpm: rpms, program: program, upgrade: upgrade, updates: tool.NewMemo[map[string][]string](host)}
}

func (*yum) features() features { return features{purges: true, versions: true, virtual: true} }

func (y *yum) suitable(ctx context.Context, _ *instance) error {
	return tool.Require(ctx, y.program, "rpm")
}

// parseYumTable maps both "name" and "name.architecture" to the versions that list or check-update shows.
func parseYumTable(output string) map[string][]string {
	versions := map[string][]string{}
	var row []string
	for line := range strings.Lines(output) {
		if strings.HasPrefix(line, "Obsoleting ") {
			break
		}
		// A row that is too long goes on, indented, in the next line.
		if line[0] != ' ' {
			row = nil
		}
		row = append(row, strings.Fields(line)...)
		// A whole row is "name.architecture", "version-release" and the repository.
		if len(row) != 3 || !strings.Contains(row[1], "-") {
			continue
		}
		if dot := strings.LastIndexByte(row[0], '.'); dot > 0 && row[0][dot:] != ".src" {
			for _, name := range []string{row[0], row[0][:dot]} {
				versions[name] = append(versions[name], strings.TrimPrefix(row[1], "0:"))
			}
		}
	}
	return versions
}

// repositoryOptions picks the options that decide which versions there are.
func repositoryOptions(options []string) (picked []string) {
	for i, option := range options {
		name, _, joined := strings.Cut(option, "=")
		if !slices.Contains([]string{"--enablerepo", "--disablerepo", "--disableexcludes", "--repo", "--releasever", "--setopt"}, name) {
			continue
		}
		if joined {
			picked = append(picked, option)
		} else if i+1 < len(options) {
			picked = append(picked, option+"="+options[i+1])
		}
	}
	return picked
}

func (y *yum) latest(ctx context.Context, p *instance) (string, error) {
	// This is the status with which check-update says that there are updates.
	const updatesAvailable = 100
	options := repositoryOptions(p.installOptions)
	updates, err := y.updates.Get(strings.Join(options, "\x00"), func() (map[string][]string, error) {
		args := slices.Concat([]string{y.program, "-y"}, options, []string{"check-update"})
		answer, err := p.run.Ask(ctx, args...)
		if answer.Status != 0 && answer.Status != updatesAvailable {
			// As in Puppet, a repository that is down does not hold up every resource that needs an installed package.
			p.run.Log.Log(resource.Warning, "updates cannot be checked for: "+answer.Err().Error())
		}
		return parseYumTable(answer.Stdout), err
	})
	return version.Range{}.Newest(version.RPM, updates[p.found.name]), err
}

func (y *yum) available(ctx context.Context, p *instance) ([]string, error) {
	options := repositoryOptions(p.installOptions)
	args := slices.Concat([]string{y.program, "-y"}, options, []string{"list", "--showduplicates", p.found.name})
	output, err := p.run.Read(ctx, args...)
	return parseYumTable(output)[p.found.name], err
}

func (y *yum) install(ctx context.Context, p *instance, wanted string) error {
	// Listing fails for a name that is only provided.
	if !p.allowVirtual && p.source == "" {
		if _, err := y.available(ctx, p); err != nil {
			return err
		}
	}
	action, target, err := y.plan(ctx, p, wanted)
	if err != nil {
		return err
	}
	args := slices.Concat([]string{y.program, "-y"}, p.installOptions, []string{action, target})
	result, err := p.run.Try(ctx, args...)
	if err = cmp.Or(err, result.Err()); err != nil {
		return err
	}
	// Old versions of yum succeed even if there is no such package.
	if strings.Contains(result.Stderr, "No package "+target+" available.") {
		return fmt.Errorf("%s has no package %s", y.program, p.name)
	}
	return y.confirmVersion(ctx, p, wanted)
}

// plan returns the command, and its argument, that bring the package to the wanted state.
func (y *yum) plan(ctx context.Context, p *instance, wanted string) (action, target string, err error) {
	installed := len(p.found.versions) > 0
	switch {
	case wanted == latest && installed:
		return y.upgrade, p.found.name, nil
	case !isVersion(wanted):
		return "install", cmp.Or(p.source, p.name), nil
	case p.source == "":
		available := func() ([]string, error) { return y.available(ctx, p) }
		if wanted, err = choose(wanted, version.RPM, available); err != nil {
			return "", "", err
		}
	}
	name, architecture := cutArchitecture(p.found.name)
	wanted, inVersion := cutArchitecture(wanted)
	target = cmp.Or(p.source, name+"-"+wanted+cmp.Or(architecture, inVersion))
	switch {
	case !installed || p.installOnly || version.ParseRange(wanted) != nil:
		return "install", target, nil
	case version.RPMWanted(p.found.versions[0], wanted) > 0:
		return "downgrade", target, nil
	}
	return y.upgrade, target, nil
}

// remove removes a package. Only a purge also removes the packages that depend on it.
func (y *yum) remove(ctx context.Context, p *instance, purge bool) error {
	if purge {
		return p.run.Run(ctx, y.program, "-y", "remove", p.found.name)
	}
	return y.rpm.remove(ctx, p, purge)
}
