package rules

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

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

func inForce(rules []rule) []rule {
	return slices.DeleteFunc(rules, func(r rule) bool { return r.isOff || r.Count < 0 })
}

// Parse reads the text of a rules file. Its error joins a [diag.Error] for each mistake.
// None quotes its line, since the settings of an action may be secret.
func Parse(path string, text []byte, maxChanges int) (File, error) {
	p := &parser{path: path}
	top := p.document(text)
	if top == nil {
		return File{}, p.err()
	}
	file := File{Actions: map[string]actions.Action{}, rules: builtIn(maxChanges)}
	parts := p.fields(top, "a rules file", []string{"version", "actions", "rules", "reports"})
	if version := parts["version"]; version != nil && version.Value != "1" {
		p.fail(version, "this version of Bunraku reads only version 1 of the rules file")
		return File{}, p.err()
	}
	if parts["actions"] != nil {
		settings := p.fields(parts["actions"], "actions", nil)
		p.actionNames = slices.Sorted(maps.Keys(settings))
		for _, name := range p.actionNames {
			file.Actions[name] = p.action(name, settings[name])
		}
	}
	if parts["reports"] != nil {
		isValid := len(p.mistakes) == 0
		file.reports = p.actionList(parts["reports"])
		for _, name := range file.reports {
			if isValid && !file.Actions[name].TakesReports() {
				p.fail(parts["reports"], "the action %s is of a type that takes only alerts", name)
			}
		}
	}
	if list := parts["rules"]; list != nil && list.Kind != yaml.SequenceNode {
		p.fail(list, "rules must be a list, in which each rule starts with '- name:'; for none, write []")
	} else if list != nil {
		file.rules = p.rules(list, file.rules)
		file.isCustom = len(list.Content) > 0
	}
	file.isCustom = file.isCustom || len(file.reports) > 0
	file.rules = inForce(file.rules)
	return file, p.err()
}

type parser struct {
	path        string
	actionNames []string
	mistakes    []*diag.Error
}

func (p *parser) failAt(line, column int, format string, args ...any) {
	p.mistakes = append(p.mistakes, diag.ErrorAt(diag.Location{File: p.path, Line: line, Column: column}, format, args...))
}

func (p *parser) fail(at *yaml.Node, format string, args ...any) {
	p.failAt(at.Line, at.Column, format, args...)
}

func (p *parser) err() error {
	slices.SortStableFunc(p.mistakes, func(a, b *diag.Error) int { return a.Line - b.Line })
	var all []error
	for _, mistake := range p.mistakes {
		all = append(all, mistake)
	}
	return errors.Join(all...)
}

func (p *parser) document(text []byte) *yaml.Node {
	var top *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			if top == nil {
				// It may be about to be written.
				p.failAt(1, 0, "the file is empty; for the built-in rules alone, write 'rules: []'")
			}
			return top
		case err != nil:
			line := 1
			message := err.Error()
			if located, ok := errors.AsType[*yaml.LoadError](err); ok {
				line = max(1, located.Mark.Line)
				message = located.Message
			}
			p.failAt(line, 0, "not valid YAML: %s", message)
			return nil
		case document.Content[0].Tag == "!!null":
		case top != nil:
			p.fail(&document, "a rules file is one YAML document, and a second starts here")
			return nil
		default:
			top = document.Content[0]
		}
	}
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// fields returns the values of a mapping. Unless known is nil, it refuses any other key.
func (p *parser) fields(n *yaml.Node, what string, known []string) map[string]*yaml.Node {
	values := map[string]*yaml.Node{}
	if n.Kind != yaml.MappingNode {
		p.fail(n, "%s must be made of 'key: value' pairs", what)
		return values
	}
	for pair := range slices.Chunk(n.Content, 2) {
		switch key := pair[0]; {
		case known != nil && !slices.Contains(known, key.Value):
			p.fail(key, "%s has no key %.60q%s", what, key.Value, hint(key.Value, known))
		case values[key.Value] != nil:
			p.fail(key, "%.60q is given twice", key.Value)
		default:
			values[key.Value] = resolve(pair[1])
		}
	}
	return values
}

// hint suggests the known word that is nearest to a wrong one, or else lists them all.
func hint(word string, known []string) string {
	if suggestion := diag.Suggest(word, known); suggestion != "" || len(known) == 0 {
		return suggestion
	}
	return "; use one of " + strings.Join(known, ", ")
}

func (p *parser) action(name string, settings *yaml.Node) actions.Action {
	action, err := actions.Parse(name, settings)
	for _, part := range diag.Split(err) {
		if wrong, ok := errors.AsType[*actions.SettingError](part); ok {
			p.failAt(wrong.Line, wrong.Column, "%s", wrong.Message)
		} else if part != nil {
			p.fail(settings, "%w", part)
		}
	}
	return action
}

func (p *parser) actionList(n *yaml.Node) []string {
	if n.Kind == yaml.SequenceNode && len(n.Content) == 0 {
		return nil
	}
	return p.texts(n, func(name string) string {
		if slices.Contains(p.actionNames, name) {
			return ""
		}
		return "is not among the file's actions" + hint(name, p.actionNames)
	})
}

// texts reads one text, or a list of them. objection says what is wrong with one, if anything is.
func (p *parser) texts(n *yaml.Node, objection func(string) string) (texts []string) {
	items := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		if items = n.Content; len(items) == 0 {
			p.fail(n, "an empty list selects nothing; to select everything, leave the key out")
		}
	}
	for _, item := range items {
		item = resolve(item)
		if item.Kind != yaml.ScalarNode || item.Tag == "!!null" || item.Value == "" {
			p.fail(item, "expected a text, or a list of texts")
		} else if wrong := objection(item.Value); wrong != "" {
			p.fail(item, "%.60q %s", item.Value, wrong)
		} else if !slices.Contains(texts, item.Value) {
			texts = append(texts, item.Value)
		}
	}
	return texts
}
