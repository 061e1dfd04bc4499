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
	defer a.database.Forget()
	return nil, quietly(p).Run(ctx, slices.Concat(args, []string{"install", "--"}, names)...)
}
