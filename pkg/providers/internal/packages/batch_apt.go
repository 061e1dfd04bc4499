package packages

import (
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/packages/version"
)

func (*apt) rehearse(ctx context.Context, p *instance, names []string) ([]planned, error) {
	args, err := aptGet(p)
	if err != nil {
		return nil, err
	}
	answer, err := quietly(p).Ask(ctx, slices.Concat(args, []string{"--simulate", "install", "--"}, names)...)
	if err != nil {
		return nil, err
	} else if answer.Status != 0 {
		return nil, answer.Err()
	}
	return parseAptPlan(answer.Stdout)
}

// parseAptPlan reads lines such as "Inst name [old] (new origin [architecture])".
func parseAptPlan(output string) (plan []planned, _ error) {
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
			if wanted = strings.TrimPrefix(words[3], "("); version.Debian(wanted, strings.TrimSuffix(old, "]")) < 0 {
				return nil, errNotOnlyInstalls
			}
		}
		plan = append(plan, planned{words[1], wanted})
	}
	return plan, nil
}

func (*apt) describe(ctx context.Context, p *instance, plan []planned) (relations, error) {
	args := []string{"apt-cache", "show", "--"}
	for _, each := range plan {
		args = append(args, each.name+"="+each.version)
	}
	records, err := p.run.Read(ctx, args...)
	if err != nil {
		return nil, err
	}
	setting, err := p.run.Read(ctx, "apt-config", "shell", "suggests", "APT::Install-Suggests/b")
	suggests := strings.Contains(setting, "true") || strings.Contains(strings.ToLower(strings.Join(p.installOptions, " ")), "suggests")
	return parseDebRelations(records, suggests), err
}

func parseDebRelations(records string, suggests bool) relations {
	all, current := relations{}, &related{}
	for line := range strings.Lines(strings.NewReplacer("\n ", " ", "\n\t", " ").Replace(records)) {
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
	err = quietly(p).Run(ctx, slices.Concat(args, []string{"install", "--"}, names)...)
	a.database.Forget()
	if err != nil && a.brokeBystander(ctx, p, before) {
		// Nothing says whose trigger it was, and every later call would be excused.
		return []string{p.name}, err
	}
	return nil, err
}

// brokeBystander reports whether a shared call has broken a package that none of its members brings, as a trigger that fails does.
func (a *apt) brokeBystander(ctx context.Context, p *instance, before []string) bool {
	debs, _ := a.read(ctx, p) // if this fails, so does each package's own call
	return slices.ContainsFunc(debs, func(d deb) bool {
		return d.status == "half-configured" && !slices.Contains(before, d.name) &&
			!slices.ContainsFunc(p.share.members, func(member *instance) bool { return slices.Contains(member.share.adds, d.name) })
	})
}
