package rules

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/fleet/yamlfile"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

const (
	lowerCase = "abcdefghijklmnopqrstuvwxyz0123456789_"
	maxName   = 64
)

func kindNames() []string {
	return []string{
		string(runFailed), string(runCached), string(runHalted), string(tooManyChanges), string(resourceFailed), string(resourceChanged),
		string(nodesFailing), string(nodesChanging), string(drift), string(correctedRepeatedly), string(silent),
	}
}

// keys returns the keys that a rule of the kind must have, and all the keys that it may have.
func (k kind) keys() (needed, allowed []string) {
	selectors := []string{"type", "title", "class", "container"}
	switch k {
	case exportsLoop:
		return nil, []string{"name", "actions"}
	case nodesHeld, duplicateNode, certificateExpired, storeUnwritable, diskLow, recordFull, storeDamaged:
		return nil, []string{"name", "actions", "enabled"}
	case resourceFailed, resourceChanged:
		// These take the selectors, and need no other key.
	case tooManyChanges:
		needed = []string{"more_than"}
	case nodesFailing, nodesChanging:
		needed = []string{"at_least", "within"}
	case correctedRepeatedly:
		needed = []string{"runs"}
	case silent:
		needed = []string{"for"}
		selectors = nil
	default:
		selectors = nil
	}
	common := []string{"nodes", "environments", "noop", "actions", "enabled"}
	return needed, slices.Concat([]string{"name", "when"}, needed, selectors, common)
}

// rules adds a list of rules to the built-in ones. A rule with the name of a built-in rule amends it.
func (p *parser) rules(list *yaml.Node, rules []rule) []rule {
	lines := map[string]int{}
	for _, item := range list.Content {
		r, ok := p.rule(yamlfile.Resolve(item), rules)
		if !ok {
			continue
		}
		if line, isTaken := lines[r.Name]; isTaken {
			p.Fail(item, "there is already a rule named %s, on line %d", r.Name, line)
		}
		lines[r.Name] = item.Line
		hasSameName := func(other rule) bool { return other.Name == r.Name }
		if i := slices.IndexFunc(rules, hasSameName); i >= 0 {
			rules[i] = r
		} else {
			rules = append(rules, r)
		}
	}
	return rules
}

// rule reads one rule. ok is false if its name or its kind is wrong, so that its other keys cannot be read.
func (p *parser) rule(n *yaml.Node, earlier []rule) (r rule, ok bool) {
	// The kind decides which keys are allowed, so it is read first, with a parser whose errors are thrown away.
	given := new(parser).Fields(n, "", nil)
	name := given["name"]
	when := given["when"]
	var builtInNames []string
	for _, b := range builtIn(0) {
		builtInNames = append(builtInNames, b.Name)
	}
	isBuiltIn := name != nil && slices.Contains(builtInNames, name.Value)
	before := p.Mistakes()
	switch {
	case isBuiltIn:
		index := slices.IndexFunc(earlier, func(b rule) bool { return b.Name == name.Value })
		r = earlier[index]
		if when != nil && kind(when.Value) != r.When {
			p.Fail(when, "%s is a built-in rule of the kind %s; give this one another name", r.Name, r.When)
			return r, false
		}
	case name == nil || when == nil:
		// The key may only be misspelt, so any key that no kind of rule has is reported first.
		var known []string
		for _, k := range kindNames() {
			_, allowed := kind(k).keys()
			known = append(known, allowed...)
		}
		slices.Sort(known)
		p.Fields(n, "a rule", slices.Compact(known))
		if p.Mistakes() > before {
			return r, false
		}
		if name == nil {
			p.Fail(n, "a rule needs a 'name'")
		} else {
			hint := cmp.Or(diag.Suggest(name.Value, builtInNames), yamlfile.Hint("", kindNames()))
			p.Fail(n, "%.60q is no built-in rule, so it needs a 'when'%s", name.Value, hint)
		}
		return r, false
	case !slices.Contains(kindNames(), when.Value):
		p.Fail(when, "%.60q is not a kind of rule%s", when.Value, yamlfile.Hint(when.Value, kindNames()))
		return r, false
	case name.Value == "" || len(name.Value) > maxName || !isName(name.Value, "-."):
		p.Fail(name, "a rule's name is up to %d letters, digits, '-', '_' and '.'", maxName)
		return r, false
	default:
		r = rule{Name: name.Value, When: kind(when.Value)}
	}
	before = p.Mistakes()
	needed, allowed := r.When.keys()
	values := p.Fields(n, "a "+string(r.When)+" rule", allowed)
	// Missing keys are reported only if there was no other error, since a misspelt key has been reported already.
	if !isBuiltIn && p.Mistakes() == before {
		for _, key := range needed {
			if values[key] == nil {
				p.Fail(n, "a %s rule needs '%s'", r.When, key)
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		p.set(&r, key, values[key])
	}
	isPattern := func(node string) bool { return strings.ContainsAny(node, "*?[") }
	// A rule that names fewer nodes than its limit could never raise an alert.
	hasOnlyNames := len(r.Nodes) > 0 && !slices.ContainsFunc(r.Nodes, isPattern)
	canNeverRaise := r.isAboutMany() && hasOnlyNames && len(r.Nodes) < r.Count
	if canNeverRaise && p.Mistakes() == before {
		p.Fail(values["at_least"], "at_least is %d, and the rule covers only %d", r.Count, len(r.Nodes))
	}
	return r, true
}

// madeOf reports whether a text has only lower-case letters, digits, underscores and the extra characters.
func madeOf(text, extra string) bool { return strings.Trim(text, lowerCase+extra) == "" }

// objectUnless returns a check for [yamlfile.Parser.Texts] that gives the objection for each text that is not valid.
func objectUnless(isValid func(string) bool, objection string) func(string) string {
	return func(text string) string {
		if isValid(text) {
			return ""
		}
		return objection
	}
}

// isName is like [madeOf], but allows upper-case letters too.
func isName(text, extra string) bool { return madeOf(strings.ToLower(text), extra) }

func isNodePattern(pattern string) bool {
	_, err := path.Match(pattern, "")
	return err == nil && madeOf(pattern, "-.*?[]^")
}

func isEnvironmentName(text string) bool { return isName(text, "-") }

func isClassPattern(class string) bool { return isName(strings.ReplaceAll(class, "::", ""), "*-") }

// isReference reports whether a text is one reference, such as Apache::Vhost[shop], and not a list of them.
func isReference(ref string) bool {
	typ, _, _ := strings.Cut(ref, "[")
	hasType := typ != "" && isName(typ, ":*-")
	return hasType && strings.HasSuffix(ref, "]") && !strings.Contains(ref, "], ")
}

// set reads the value of one key into a rule.
func (p *parser) set(r *rule, key string, n *yaml.Node) {
	switch key {
	case "nodes":
		r.Nodes = p.Texts(n, objectUnless(isNodePattern, "fits no node: give a name in lower case, or a pattern with *, ? and [...]"))
	case "environments":
		r.Environments = p.Texts(n, objectUnless(isEnvironmentName, "is not the name of an environment"))
	case "type":
		r.Resources.Types = p.Texts(n, func(typ string) string {
			// Reports have no entry for a stage, a class or a defined resource.
			if strings.Contains(typ, "::") || strings.EqualFold(typ, "class") || strings.EqualFold(typ, "stage") {
				return "only contains resources, and never fails or changes itself: use 'class' or 'container'"
			}
			if !isName(typ, "") {
				return "is not the name of a type, such as service"
			}
			return ""
		})
	case "title":
		acceptAny := func(string) string { return "" }
		r.Resources.Titles = p.Texts(n, acceptAny)
	case "class":
		r.Resources.Classes = p.Texts(n, objectUnless(isClassPattern, "is not the name of a class, such as profile::web"))
	case "container":
		r.Resources.Containers = p.Texts(n, objectUnless(isReference, "is not a reference, such as Apache::Vhost[shop]"))
	case "actions":
		r.Actions = p.actionList(n)
	case "noop":
		r.Noop = p.boolean(key, n)
	case "enabled":
		r.isOff = !p.boolean(key, n)
	case "more_than":
		r.Count = p.number(key, n, 0)
	case "runs":
		r.Count = p.number(key, n, 2)
	case "at_least":
		digits, isShare := strings.CutSuffix(n.Value, "%")
		if !isShare {
			r.Count = p.number(key, n, 1)
			break
		}
		r.Percent, _ = strconv.ParseFloat(strings.TrimSpace(digits), 64)
		// The test is negated so that it refuses NaN too.
		if !(r.Percent > 0 && r.Percent <= 100) {
			p.Fail(n, "a percentage is more than 0%% and at most 100%%")
		}
	case "within", "for":
		r.Period = p.period(key, n)
	}
}

func (p *parser) boolean(key string, n *yaml.Node) (value bool) {
	if n.Tag == "!!null" || n.Decode(&value) != nil {
		p.Fail(n, "%s must be true or false", key)
	}
	return value
}

// number reads a whole number, which must be least or more.
func (p *parser) number(key string, n *yaml.Node, least int) int {
	value, err := strconv.Atoi(n.Value)
	if err != nil || value < least {
		p.Fail(n, "%s must be a whole number, %d or more", key, least)
	}
	return value
}

// period reads a length of time, as Go writes one or as a number of days, such as 7d.
func (p *parser) period(key string, n *yaml.Node) time.Duration {
	period, err := time.ParseDuration(n.Value)
	if digits, inDays := strings.CutSuffix(n.Value, "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 8)
		period = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || period < time.Second || period > store.Retention {
		p.Fail(n, "%s must be a length of time from 1s to 30d, such as 15m or 2h", key)
	}
	return period
}
