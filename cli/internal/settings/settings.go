// Package settings fills in the flags that a command line left out: from
// bunraku.conf, whose keys are the flags' own names, and failing that from the
// settings of puppet.conf that mean the same to Bunraku as they do to Puppet.
package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

const commandLineOnly = "command-line-only"

// CommandLineOnly keeps flags out of the files of settings. It is for flags that ask for one action, such as --disable.
func CommandLineOnly(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Annotations = map[string][]string{commandLineOnly: nil}
	}
}

// IsSetting reports whether a flag may stand in a file of settings.
func IsSetting(flag *pflag.Flag) bool {
	_, isBarred := flag.Annotations[commandLineOnly]
	return !isBarred && flag.Name != "help"
}

// Sources says where settings come from.
type Sources struct {
	// File is bunraku.conf. It must exist unless Optional is set.
	File     string
	Optional bool
	// Commands holds the flags of the command that each section is named after.
	Commands map[string]*pflag.FlagSet
	// Layouts are the places to look for puppet.conf, if no confdir is given.
	Layouts []Layout
	// Section, if it is set and differs from the command's own section, is the section to read from puppet.conf. Only
	// [main] is then read from bunraku.conf.
	Section string
}

// Apply sets each flag of a section's command that is not set yet, and for which a file has a value.
// It reports every mistake that it finds, each with its file and line.
func (s Sources) Apply(section string) error {
	own, err := readFile(s.File)
	mayBeMissing := s.Optional && errors.Is(err, fs.ErrNotExist)
	if err != nil && !mayBeMissing {
		return err
	}
	for i := range own {
		own[i].key = flagName(own[i].key)
	}
	if err := s.check(own, section); err != nil {
		return err
	}
	puppetSection := cmp.Or(s.Section, section)
	if puppetSection != section {
		own = slices.DeleteFunc(own, func(e entry) bool { return e.section != mainSection })
	}
	r := resolver{flags: s.Commands[section], own: own, section: section}
	confDir := ""
	if _, given := r.given("confdir"); given || r.find("confdir") != nil {
		if confDir, err = r.value("confdir", nil); err != nil {
			return locate(r.find("confdir")[0], err)
		}
	}
	layout := chooseLayout(s.Layouts, confDir)
	if r.puppet, err = readPuppetConf(layout, puppetSection, r.given); err != nil {
		return err
	}
	if err := r.applyOwn(); err != nil {
		return err
	}
	if flag := r.flags.Lookup("confdir"); flag != nil && !flag.Changed {
		if err := flag.Value.Set(layout.ConfDir); err != nil {
			return err
		}
	}
	return r.applyPuppet()
}

func flagName(key string) string { return strings.ReplaceAll(key, "_", "-") }

func keyName(flag string) string { return strings.ReplaceAll(flag, "-", "_") }

// check finds the unknown names. Another command's section is left to that command.
func (s Sources) check(own file, section string) error {
	var problems []error
	sections := append(slices.Sorted(maps.Keys(s.Commands)), mainSection)
	for _, e := range own {
		switch {
		case e.key == "" && !slices.Contains(sections, e.section) && profileName(e.section) == "":
			problems = append(problems, diag.ErrorAt(e.where, "there is no section [%s], only [%s], [profile NAME]%s",
				e.section, strings.Join(sections, "], ["), diag.Suggest(strings.ToLower(e.section), sections)))
		case e.key != "" && (e.section == section || e.section == mainSection):
			if err := s.checkKey(e); err != nil {
				problems = append(problems, diag.ErrorAt(e.where, "%w", err))
			}
		}
	}
	return errors.Join(problems...)
}

func (s Sources) checkKey(e entry) error {
	var known []string
	hint := ""
	for _, section := range slices.Sorted(maps.Keys(s.Commands)) {
		applies := e.section == section || e.section == mainSection
		s.Commands[section].VisitAll(func(flag *pflag.Flag) {
			barred := !IsSetting(flag)
			switch {
			case applies && !barred:
				known = append(known, keyName(flag.Name))
			case flag.Name == e.key && barred:
				hint = "; it can only be given on the command line"
			case flag.Name == e.key:
				hint = "; it belongs in [" + section + "]"
			}
		})
	}
	key := keyName(e.key)
	switch lower := strings.ToLower(key); {
	case slices.Contains(known, key):
		return nil
	case slices.Contains(known, lower):
		hint = "; did you mean '" + lower + "'?"
	case hint == "":
		hint = diag.Suggest(lower, known)
	}
	return fmt.Errorf("[%s] has no setting '%s'%s", e.section, key, hint)
}

// resolver works out the settings of one command.
type resolver struct {
	flags   *pflag.FlagSet
	own     file
	section string
	puppet  puppetConf
}

func (r *resolver) find(name string) []entry {
	return r.own.find(flagName(name), r.section, mainSection)
}

// given returns the value of a flag that has been set.
func (r *resolver) given(name string) (string, bool) {
	if flag := r.flags.Lookup(flagName(name)); flag != nil && flag.Changed {
		return flag.Value.String(), true
	}
	return "", false
}

// value returns the value of $name in bunraku.conf. The chain holds the settings that led to it.
func (r *resolver) value(name string, chain []string) (string, error) {
	if value, given := r.given(name); given {
		return value, nil
	}
	if slices.Contains(chain, flagName(name)) {
		return "", fmt.Errorf("$%s is defined by itself", name)
	}
	if found := r.find(name); found != nil {
		return r.expand(found[0], chain)
	}
	// Puppet's $vardir and $ssldir are not the flags of those names.
	isShared := name != "ssldir" && name != "vardir" && slices.Contains(sameMeaning(r.section), name)
	if name == "confdir" || isShared {
		if value, err := r.puppet.expand("$" + name); err == nil && value != "" {
			return value, nil
		}
	}
	if flag := r.flags.Lookup(flagName(name)); flag != nil && flag.DefValue != "" {
		return flag.DefValue, nil
	}
	return "", fmt.Errorf("$%s has no value; for a plain $, put the value in single quotes", name)
}

func (r *resolver) expand(e entry, chain []string) (string, error) {
	value, err := unquote(e.value)
	if err != nil || strings.HasPrefix(e.value, "'") {
		return value, err
	}
	return interpolate(value, func(name string) (string, error) { return r.value(name, append(chain, e.key)) })
}

// applyOwn sets the flags from bunraku.conf. Only a list may have its key on several lines.
func (r *resolver) applyOwn() error {
	var problems []error
	for _, e := range r.own {
		flag := r.flags.Lookup(e.key)
		found := r.find(e.key)
		isFirstInForce := found != nil && found[0] == e
		if flag == nil || flag.Changed || !isFirstInForce {
			continue
		}
		if _, isList := flag.Value.(pflag.SliceValue); !isList && len(found) > 1 {
			problems = append(problems, locate(found[1], fmt.Errorf("it is already set on line %d", e.where.Line)))
			continue
		}
		for _, e := range found {
			value, err := r.expand(e, nil)
			if err == nil {
				err = set(flag, value)
			}
			problems = append(problems, locate(e, err))
		}
	}
	return errors.Join(problems...)
}

// applyPuppet sets the flags that are still unset from puppet.conf.
func (r *resolver) applyPuppet() error {
	var problems []error
	for _, name := range sameMeaning(r.section) {
		flag := r.flags.Lookup(flagName(name))
		if name == "ssldir" || name == "vardir" {
			flag = r.flags.Lookup("puppet-" + name)
		}
		e, found := r.puppet.lookup(name)
		if flag == nil || flag.Changed || !found || !r.puppet.inForce(e) {
			continue
		}
		value, err := r.puppet.expand(e.value, name)
		if err == nil {
			err = set(flag, value)
		}
		// A value from the layout is a default, and so does not count as set by the user.
		flag.Changed = e.where.File != ""
		problems = append(problems, locate(e, err))
	}
	return errors.Join(problems...)
}

// set sets a flag from a value in the notation of the settings files.
func set(flag *pflag.Flag, value string) error {
	switch kind := flag.Value.Type(); kind {
	case "bool":
		if lower := strings.ToLower(value); lower != "true" && lower != "false" {
			return fmt.Errorf("%q is neither true nor false", value)
		}
		value = strings.ToLower(value)
	case "duration":
		d, err := ParseDuration(value)
		if err != nil {
			return err
		}
		value = d.String()
	case "stringSlice":
		items := strings.Split(value, ",")
		for i := range items {
			items[i] = strings.TrimSpace(items[i])
		}
		value = strings.Join(items, ",")
	}
	if err := flag.Value.Set(value); err != nil {
		if strings.Contains(flag.Value.Type(), "int") && strings.HasPrefix(err.Error(), "strconv.") {
			return fmt.Errorf("%q is not a whole number in range", value)
		}
		return err
	}
	flag.Changed = true
	return nil
}

// locate adds an entry's key, file and line to an error. It returns nil for nil.
func locate(e entry, err error) error {
	if err == nil {
		return nil
	}
	return diag.ErrorAt(e.where, "%s: %w", keyName(e.key), err)
}
