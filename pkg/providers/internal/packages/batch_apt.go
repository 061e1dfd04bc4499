package packages

import (
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
)

func (*apt) simulate(ctx context.Context, p *instance, names []string) ([]plannedPackage, error) {
	args, err := aptGet(p)
	if err != nil {
		return nil, err
	}
	args = slices.Concat(args, []string{"--simulate", "install", "--"}, names)
	answer, err := noninteractive(p).Ask(ctx, args...)
	if err != nil {
		return nil, err
	} else if answer.Status != 0 {
		return nil, answer.Err()
	}
	return parseAptPlan(answer.Stdout)
}

// parseAptPlan reads lines such as "Inst name [old] (new origin [architecture])".
func parseAptPlan(output string) (plan []plannedPackage, _ error) {
	for line := range strings.Lines(output) {
		words := strings.Fields(line)
		if len(words) > 1 && (words[0] == "Remv" || words[0] == "Purg") {
			return nil, errNotOnlyInstalls
		}
		if len(words) < 4 || words[0] != "Inst" {
			continue
		}
		wanted := strings.TrimPrefix(words[2], "(")
		if old, isUpgrade := strings.CutPrefix(words[2], "["); isUpgrade {
			wanted = strings.TrimPrefix(words[3], "(")
			if version.Debian(wanted, strings.TrimSuffix(old, "]")) < 0 {
				return nil, errNotOnlyInstalls
			}
		}
		plan = append(plan, plannedPackage{name: words[1], version: wanted})
	}
	return plan, nil
}

func (*apt) describe(ctx context.Context, p *instance, plan []plannedPackage) (relations, error) {
	args := []string{"apt-cache", "show", "--"}
	for _, each := range plan {
		args = append(args, each.name+"="+each.version)
	}
	records, err := p.run.Read(ctx, args...)
	if err != nil {
		return nil, err
	}
	setting, err := p.run.Read(ctx, "apt-config", "shell", "suggests", "APT::Install-Suggests/b")
	options := strings.ToLower(strings.Join(p.installOptions, " "))
	suggests := strings.Contains(setting, "true") || strings.Contains(options, "suggests")
	return parseDebRelations(records, suggests), err
}

// parseDebRelations reads the output of apt-cache show. If suggests is set, suggested packages count as needed.
func parseDebRelations(records string, suggests bool) relations {
	all := relations{}
	current := &packageRelations{}
	// An indented line continues the field above it.
	unfolded := strings.NewReplacer("\n ", " ", "\n\t", " ").Replace(records)
	for line := range strings.Lines(unfolded) {
		switch field, text, _ := strings.Cut(line, ":"); {
		case field == "Package":
			current = all.entry(strings.TrimSpace(text))
		case field == "Provides":
			current.provides = append(current.provides, debNames(text, ",")...)
		case field == "Depends", field == "Pre-Depends", field == "Recommends", field == "Suggests" && suggests:
			for alternatives := range strings.SplitSeq(text, ",") {
				current.needs = append(current.needs, debNames(alternatives, "|"))
			}
		}
	}
	return all
}

// debNames drops the versions and architectures from a list such as "a (>= 1) | b:any".
func debNames(list, separator string) (names []string) {
	for item := range strings.SplitSeq(list, separator) {
		if words := strings.FieldsFunc(item, endsName); len(words) > 0 {
			names = append(names, words[0])
		}
	}
	return names
}

func (a *apt) installAll(ctx context.Context, p *instance, names []string) ([]string, error) {
	args, err := aptGet(p)
	if err != nil {
		return nil, err
	}
	before, err := a.unfinished(ctx, p)
	if err != nil {
		return nil, err
	}
	args = slices.Concat(args, []string{"install", "--"}, names)
	err = noninteractive(p).Run(ctx, args...)
	a.database.Forget()
	if err != nil && a.brokeOtherPackage(ctx, p, before) {
		// It is not known which member set off the failed trigger, and later calls would ignore
		// the failure as unrelated. So the first member reports it.
		return []string{p.name}, err
	}
	return nil, err
}

// brokeOtherPackage reports whether the batch left half configured a package
// that it did not install, as a trigger that fails does.
func (a *apt) brokeOtherPackage(ctx context.Context, p *instance, before []string) bool {
	// If the database cannot be read, each package's own call fails too, and reports that.
	debs, _ := a.read(ctx, p)
	isInBatch := func(name string) bool {
		return slices.ContainsFunc(p.share.members, func(member *instance) bool { return slices.Contains(member.share.adds, name) })
	}
	return slices.ContainsFunc(debs, func(d deb) bool {
		return d.status == "half-configured" && !slices.Contains(before, d.name) && !isInBatch(d.name)
	})
}
