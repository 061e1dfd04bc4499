package packages

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"os"
	"slices"
	"strings"
)

// rpmNames returns the names in a relation, such as "a >= 1" or "(perl(b) or c)".
func rpmNames(relation string) (names []string) {
	words := strings.Fields(relation)
	for i, word := range words {
		isVersion := i > 0 && strings.Trim(words[i-1], "<=>") == ""
		isOperator := strings.Trim(word, "<=>") == ""
		isKeyword := slices.Contains([]string{"and", "or", "if", "else", "unless", "with", "without"}, word)
		if isVersion || isOperator || isKeyword {
			continue
		}
		word = strings.TrimLeft(word, "(")
		for strings.HasSuffix(word, ")") && strings.Count(word, ")") > strings.Count(word, "(") {
			word = word[:len(word)-1]
		}
		names = append(names, word)
	}
	return names
}

// addRPM records one relation, whose kind is Provides, Requires, Recommends or Supplements.
func (r *packageRelations) addRPM(kind, relation string) {
	names := rpmNames(relation)
	switch kind {
	case "Provides":
		r.provides = append(r.provides, names...)
	case "Supplements":
		r.supplements = append(r.supplements, names...)
	case "Requires", "Recommends":
		r.needs = append(r.needs, names)
		// A package's files are not listed among its provides, so there is no telling which package supplies a missing file.
		r.needsUnknown = r.needsUnknown || slices.ContainsFunc(names, isMissingFile)
	}
}

// isMissingFile reports whether a name in a relation is the path of a file that this machine lacks.
func isMissingFile(name string) bool {
	if !strings.HasPrefix(name, "/") {
		return false
	}
	_, err := os.Lstat(name)
	return err != nil
}

func (y *yum) simulate(ctx context.Context, p *instance, names []string) ([]plannedPackage, error) {
	if y.cannotDescribe {
		return nil, errors.New(y.program + " repoquery does not work")
	}
	args := slices.Concat([]string{y.program, "-y"}, p.installOptions, []string{"--assumeno", "install"}, names)
	answer, err := p.run.Ask(ctx, args...)
	// With --assumeno the status is 1 even on success, so the output has to tell.
	table, _, resolved := strings.Cut(answer.Stdout, "\nTransaction Summary")
	if err != nil || !resolved {
		return nil, cmp.Or(err, answer.Err(), errors.New(y.program+" showed no transaction"))
	}
	return parseYumPlan(table)
}

// parseYumPlan reads the table of a transaction, in which a row that is too long goes on, indented, in the next line.
func parseYumPlan(table string) (plan []plannedPackage, _ error) {
	var row []string
	inTable := false
	for line := range strings.Lines(table) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0:
		case line[0] != ' ':
			adds := slices.Contains([]string{"Installing", "Upgrading", "Updating"}, strings.TrimSuffix(words[0], ":"))
			if inTable && !adds {
				return nil, errNotOnlyInstalls
			}
			inTable = adds && strings.HasSuffix(line, ":\n")
		case !inTable:
		case words[0] == "replacing":
			return nil, errNotOnlyInstalls
		default:
			if line[1] != ' ' {
				row = nil
			}
			had := len(row)
			row = append(row, words...)
			// A row starts with the name, the architecture and the version.
			if had < 3 && len(row) >= 3 {
				plan = append(plan, plannedPackage{name: row[0], version: row[2]})
			}
		}
	}
	return plan, nil
}

func (y *yum) describe(ctx context.Context, p *instance, plan []plannedPackage) (relations, error) {
	const format = "@Name\n%{name}\n@Requires\n%{requires}\n@Recommends\n%{recommends}\n@Provides\n%{provides}\n@Supplements\n%{supplements}\n"
	args := slices.Concat([]string{y.program, "-y", "-q"}, repositoryOptions(p.installOptions), []string{"repoquery", "--queryformat", format})
	for _, each := range plan {
		args = append(args, each.name+"-"+each.version)
	}
	output, err := p.run.Read(ctx, args...)
	y.cannotDescribe = err != nil
	all := relations{}
	current := &packageRelations{}
	kind := ""
	for line := range strings.Lines(output) {
		line = strings.TrimSpace(line)
		switch {
		case line == "":
		case line[0] == '@':
			kind = line[1:]
		case kind == "Name":
			current = all.entry(line)
		default:
			current.addRPM(kind, line)
		}
	}
	return all, err
}

func (y *yum) installAll(ctx context.Context, p *instance, names []string) ([]string, error) {
	defer y.database.Forget()
	args := slices.Concat([]string{y.program, "-y"}, p.installOptions, []string{"install"}, names)
	return nil, p.run.Run(ctx, args...)
}

func (*zypper) simulate(ctx context.Context, p *instance, names []string) (plan []plannedPackage, _ error) {
	args := slices.Insert(zypperInstall(p), 1, "--xmlout")
	args = slices.Concat(args, []string{"--dry-run", "--"}, names)
	answer, err := p.run.Ask(ctx, args...)
	if err := zypperError(answer, err); err != nil {
		return nil, err
	}
	var stream struct {
		Summary struct {
			Steps []struct {
				XMLName   xml.Name
				Solvables []struct {
					Name    string `xml:"name,attr"`
					Edition string `xml:"edition,attr"`
				} `xml:"solvable"`
			} `xml:",any"`
		} `xml:"install-summary"`
	}
	err = xml.Unmarshal([]byte(answer.Stdout), &stream)
	for _, step := range stream.Summary.Steps {
		if step.XMLName.Local != "to-install" && step.XMLName.Local != "to-upgrade" {
			return nil, errNotOnlyInstalls
		}
		for _, solvable := range step.Solvables {
			plan = append(plan, plannedPackage{name: solvable.Name, version: solvable.Edition})
		}
	}
	return plan, err
}

// describe asks zypper about the packages by name, since it cannot be asked about a version. A
// package is left out if the answer is about another version than the plan's.
func (*zypper) describe(ctx context.Context, p *instance, plan []plannedPackage) (relations, error) {
	args := []string{"zypper", "--non-interactive", "--no-refresh", "info", "--requires", "--recommends", "--provides", "--supplements", "--"}
	for _, each := range plan {
		args = append(args, each.name)
	}
	answer, err := p.run.Ask(ctx, args...)
	all := relations{}
	current := &packageRelations{}
	name := ""
	field := ""
	for line := range strings.Lines(answer.Stdout) {
		text := strings.TrimSpace(line)
		if line[0] == ' ' {
			current.addRPM(field, text)
			continue
		}
		field, text, _ = strings.Cut(text, ":")
		field = strings.TrimSpace(field)
		text = strings.TrimSpace(text)
		switch {
		case field == "Name":
			name = text
			current = &packageRelations{}
		case field == "Version" && slices.Contains(plan, plannedPackage{name: name, version: text}):
			all[name] = current
		// "---" means that there is no relation, and "[N]" starts a list.
		case text != "---" && !strings.HasPrefix(text, "["):
			current.addRPM(field, text)
		}
	}
	return all, zypperError(answer, err)
}

func (z *zypper) installAll(ctx context.Context, p *instance, names []string) (broken []string, _ error) {
	defer z.database.Forget()
	args := slices.Concat(zypperInstall(p), []string{"--"}, names)
	result, err := p.run.Try(ctx, args...)
	// A failed script shows in a line such as "warning: %post(name-1-1.noarch) scriptlet failed, exit status 1".
	for line := range strings.Lines(result.Stderr) {
		if script, _, failed := strings.Cut(line, ") scriptlet failed"); failed {
			fullName := script[strings.LastIndexByte(script, '(')+1:]
			parts := strings.Split(fullName, "-")
			// The last two parts are the version and the release.
			nameParts := parts[:max(len(parts)-2, 0)]
			broken = append(broken, strings.Join(nameParts, "-"))
		}
	}
	return broken, zypperError(result, err)
}
