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
		if isVersion || strings.Trim(word, "<=>") == "" || slices.Contains([]string{"and", "or", "if", "else", "unless", "with", "without"}, word) {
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

// addRPM takes in one relation of a kind.
func (r *related) addRPM(kind, relation string) {
	names := rpmNames(relation)
	switch kind {
	case "Provides":
		r.provides = append(r.provides, names...)
	case "Supplements":
		r.supplements = append(r.supplements, names...)
	case "Requires", "Recommends":
		r.needs = append(r.needs, names)
		// Which package has a file is not among what it provides.
		r.obscure = r.obscure || slices.ContainsFunc(names, func(name string) bool {
			if !strings.HasPrefix(name, "/") {
				return false
			}
			_, err := os.Lstat(name)
			return err != nil
		})
	}
}

func (y *yum) rehearse(ctx context.Context, p *instance, names []string) ([]planned, error) {
	if y.cannotDescribe {
		return nil, errors.New(y.program + " repoquery does not work")
	}
	answer, err := p.run.Ask(ctx, slices.Concat([]string{y.program, "-y"}, p.installOptions, []string{"--assumeno", "install"}, names)...)
	// Declining ends with status 1 too.
	table, _, resolved := strings.Cut(answer.Stdout, "\nTransaction Summary")
	if err != nil || !resolved {
		return nil, cmp.Or(err, answer.Err(), errors.New(y.program+" showed no transaction"))
	}
	return parseYumPlan(table)
}

// parseYumPlan reads the table of a transaction, in which a row that is too long goes on, indented, in the next line.
func parseYumPlan(table string) (plan []planned, _ error) {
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
			if row = append(row, words...); had < 3 && len(row) >= 3 {
				plan = append(plan, planned{row[0], row[2]})
			}
		}
	}
	return plan, nil
}

func (y *yum) describe(ctx context.Context, p *instance, plan []planned) (relations, error) {
	const format = "@Name\n%{name}\n@Requires\n%{requires}\n@Recommends\n%{recommends}\n@Provides\n%{provides}\n@Supplements\n%{supplements}\n"
	args := slices.Concat([]string{y.program, "-y", "-q"}, repositoryOptions(p.installOptions), []string{"repoquery", "--queryformat", format})
	for _, each := range plan {
		args = append(args, each.name+"-"+each.version)
	}
	output, err := p.run.Read(ctx, args...)
	y.cannotDescribe = err != nil
	all, current, kind := relations{}, &related{}, ""
	for line := range strings.Lines(output) {
		switch line = strings.TrimSpace(line); {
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
	return nil, p.run.Run(ctx, slices.Concat([]string{y.program, "-y"}, p.installOptions, []string{"install"}, names)...)
}

func (*zypper) rehearse(ctx context.Context, p *instance, names []string) (plan []planned, _ error) {
	answer, err := p.run.Ask(ctx, slices.Concat(slices.Insert(zypperInstall(p), 1, "--xmlout"), []string{"--dry-run", "--"}, names)...)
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
			plan = append(plan, planned{solvable.Name, solvable.Edition})
		}
	}
	return plan, err
}

// describe leaves out a package if zypper, which cannot be asked about a version, tells of another than the plan's.
func (*zypper) describe(ctx context.Context, p *instance, plan []planned) (relations, error) {
	args := []string{"zypper", "--non-interactive", "--no-refresh", "info", "--requires", "--recommends", "--provides", "--supplements", "--"}
	for _, each := range plan {
		args = append(args, each.name)
	}
	answer, err := p.run.Ask(ctx, args...)
	all, current, name, field := relations{}, &related{}, "", ""
	for line := range strings.Lines(answer.Stdout) {
		text := strings.TrimSpace(line)
		if line[0] == ' ' {
			current.addRPM(field, text)
			continue
		}
		field, text, _ = strings.Cut(text, ":")
		switch field, text = strings.TrimSpace(field), strings.TrimSpace(text); {
		case field == "Name":
			name, current = text, &related{}
		case field == "Version" && slices.Contains(plan, planned{name, text}):
			all[name] = current
		case text != "---" && !strings.HasPrefix(text, "["): // These stand for no relation, and for a list.
			current.addRPM(field, text)
		}
	}
	return all, zypperError(answer, err)
}

func (z *zypper) installAll(ctx context.Context, p *instance, names []string) (spoilt []string, _ error) {
	defer z.database.Forget()
	result, err := p.run.Try(ctx, slices.Concat(zypperInstall(p), []string{"--"}, names)...)
	// A line such as "warning: %post(name-1-1.noarch) scriptlet failed, exit status 1".
	for line := range strings.Lines(result.Stderr) {
		if script, _, failed := strings.Cut(line, ") scriptlet failed"); failed {
			parts := strings.Split(script[strings.LastIndexByte(script, '(')+1:], "-")
			spoilt = append(spoilt, strings.Join(parts[:max(len(parts)-2, 0)], "-"))
		}
	}
	return spoilt, zypperError(result, err)
}
