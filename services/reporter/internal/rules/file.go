package rules

import (
	"errors"
	"maps"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/bunraku-project/bunraku/internal/fleet/yamlfile"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/services/reporter/internal/actions"
)

// File is a valid rules file, with the built-in rules that it leaves in force.
type File struct {
	// Actions are by name.
	Actions map[string]actions.Action
	rules   []rule
	// reports are the actions that are given every report.
	reports []string
	// isDefault says that there is no file, and isCustom that there is one which adds to the built-in rules or amends them.
	isDefault, isCustom bool
}

// Default returns the rules for a reporter with no file. A negative maxChanges means no limit.
func Default(maxChanges int) File {
	return File{rules: inForce(builtIn(maxChanges)), isDefault: true}
}

// inForce drops the rules that are turned off, by "enabled: false" or by a negative limit.
func inForce(rules []rule) []rule {
	return slices.DeleteFunc(rules, func(r rule) bool { return r.isOff || r.Count < 0 })
}

// Parse reads the text of a rules file. Its error joins a [diag.Error] for each mistake.
// None quotes its line, since the settings of an action may be secret.
func Parse(path string, text []byte, maxChanges int) (File, error) {
	p := &parser{Parser: yamlfile.Parser{Path: path}}
	top := p.Document(text, "a rules file", "for the built-in rules alone, write 'rules: []'")
	if top == nil {
		return File{}, p.Err()
	}
	file := File{Actions: map[string]actions.Action{}, rules: builtIn(maxChanges)}
	parts := p.Fields(top, "a rules file", []string{"version", "actions", "rules", "reports"})
	if version := parts["version"]; version != nil && version.Value != "1" {
		p.Fail(version, "this version of Bunraku reads only version 1 of the rules file")
		return File{}, p.Err()
	}
	if parts["actions"] != nil {
		settings := p.Fields(parts["actions"], "actions", nil)
		p.actionNames = slices.Sorted(maps.Keys(settings))
		for _, name := range p.actionNames {
			file.Actions[name] = p.action(name, settings[name])
		}
	}
	if parts["reports"] != nil {
		// The type of an action that has a mistake is not known, so it is checked only if there has been none.
		isValid := p.Mistakes() == 0
		file.reports = p.actionList(parts["reports"])
		for _, name := range file.reports {
			if isValid && !file.Actions[name].TakesReports() {
				p.Fail(parts["reports"], "the action %s is of a type that takes only alerts", name)
			}
		}
	}
	if list := parts["rules"]; list != nil && list.Kind != yaml.SequenceNode {
		p.Fail(list, "rules must be a list, in which each rule starts with '- name:'; for none, write []")
	} else if list != nil {
		file.rules = p.rules(list, file.rules)
		file.isCustom = len(list.Content) > 0
	}
	file.isCustom = file.isCustom || len(file.reports) > 0
	file.rules = inForce(file.rules)
	return file, p.Err()
}

type parser struct {
	yamlfile.Parser
	actionNames []string
}

func (p *parser) action(name string, settings *yaml.Node) actions.Action {
	action, err := actions.Parse(name, settings)
	for _, part := range diag.Split(err) {
		if wrong, ok := errors.AsType[*actions.SettingError](part); ok {
			p.FailAt(wrong.Line, wrong.Column, "%s", wrong.Message)
		} else if part != nil {
			p.Fail(settings, "%w", part)
		}
	}
	return action
}

func (p *parser) actionList(n *yaml.Node) []string {
	if n.Kind == yaml.SequenceNode && len(n.Content) == 0 {
		return nil
	}
	return p.Texts(n, func(name string) string {
		if slices.Contains(p.actionNames, name) {
			return ""
		}
		return "is not among the file's actions" + yamlfile.Hint(name, p.actionNames)
	})
}
