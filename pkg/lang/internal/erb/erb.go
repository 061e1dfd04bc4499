// Package erb holds the functions template and inline_template. It finds and parses templates, and has a [Renderer] run them.
package erb

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// inlineName stands for the file of an inline template.
const inlineName = "inline_template"

// Renderer runs a template for a call. The description names the template in messages.
type Renderer func(c *function.Call, template *ruby.Template, description string) (value.Value, error)

// finder returns the template that an argument stands for, and describes it.
type finder func(scope function.Scope, argument string) (*describedTemplate, error)

type describedTemplate struct {
	template    *ruby.Template
	description string
}

// Functions returns template and inline_template.
func Functions(render Renderer) []function.Function {
	return []function.Function{
		function.Define("template", "String +$names",
			"Renders ERB templates, and joins the results. Each template is named as module/path or by an absolute path.",
			func(c *function.Call) (value.Value, error) { return renderEach(c, fileTemplate, render) }),
		function.Define("inline_template", "String +$texts", "Renders each string as an ERB template, and joins the results.",
			func(c *function.Call) (value.Value, error) { return renderEach(c, inlineTemplate, render) }),
	}
}

func renderEach(c *function.Call, find finder, render Renderer) (value.Value, error) {
	texts := make([]string, len(c.Args))
	for i := range c.Args {
		found, err := find(c.Scope, c.Text(i))
		var output value.Value
		if err == nil {
			output, err = render(c, found.template, found.description)
		}
		if err != nil {
			return nil, withFrame(err, c, i)
		}
		texts[i] = output.String()
	}
	return value.String(strings.Join(texts, "")), nil
}

// withFrame adds the call to the chain of an error. It copies the error, since the cache may share it.
func withFrame(err error, c *function.Call, argument int) error {
	located, ok := errors.AsType[*diag.Error](err)
	if !ok {
		return err
	}
	longer := *located
	name := "an inline template"
	if c.Name == "template" {
		name = "the template " + c.Text(argument)
	}
	longer.Chain = append(slices.Clip(located.Chain), diag.Frame{Location: c.Pos.Location(), Name: name})
	return &longer
}

// fileTemplates caches templates by name for one compile, so that each path is resolved once.
type fileTemplates struct{ byName map[string]*describedTemplate }

func fileTemplate(scope function.Scope, name string) (*describedTemplate, error) {
	files := function.State[fileTemplates](scope)
	if known := files.byName[name]; known != nil {
		return known, nil
	}
	template, err := load(scope.Environment(), name)
	if files.byName == nil {
		files.byName = map[string]*describedTemplate{}
	}
	files.byName[name] = template
	return template, err
}

// Prepare parses a template ahead of its use, and caches it for all compiles. It drops any error, which the call that
// renders the template reports.
func Prepare(env *environment.Environment, name string) {
	ruby.Prepare()
	_, _ = load(env, name)
}

func load(env *environment.Environment, name string) (*describedTemplate, error) {
	path, found := env.FindFile("templates", name)
	if !found {
		return nil, fmt.Errorf("there is no template '%s'", name)
	}
	return environment.Cached(env, path, func() (*describedTemplate, error) {
		env.WillRead(path)
		source, err := environment.ReadSource(path)
		if err != nil {
			return nil, err
		}
		source.Text = strings.TrimPrefix(source.Text, environment.ByteOrderMark)
		return parse(source, "the template "+name)
	})
}

// inlineTemplates last for one compile only, since their text may differ for every node.
type inlineTemplates struct{ byText map[string]*describedTemplate }

func inlineTemplate(scope function.Scope, text string) (*describedTemplate, error) {
	inline := function.State[inlineTemplates](scope)
	if known := inline.byText[text]; known != nil {
		return known, nil
	}
	// Parsing counts against the compile's limit of steps, at one step for every four bytes.
	if err := scope.Spend(len(text) / 4); err != nil {
		return nil, err
	}
	template, err := parse(&diag.Source{Name: inlineName, Text: text}, "an inline template")
	if inline.byText == nil {
		inline.byText = map[string]*describedTemplate{}
	}
	inline.byText[text] = template
	return template, err
}

// parse parses a template. If the built-in interpreter refuses some construct in it, that is not an error here. The refusal
// is kept in the template for the renderer to deal with.
func parse(source *diag.Source, description string) (*describedTemplate, error) {
	template := &ruby.Template{Source: source, IsInline: source.Name == inlineName}
	program, err := syntax.ParseTemplate(source)
	if err != nil && !ruby.IsRefusal(diag.Split(err)[0]) {
		return nil, err
	}
	template.Program = program
	if err != nil {
		template.Refusal = diag.Split(err)[0]
	}
	return &describedTemplate{template, description}, nil
}

// Validate checks a template's syntax. Constructs that the interpreter lacks are warnings.
func Validate(source *diag.Source) (warnings []*diag.Error, err error) {
	return ruby.Check(syntax.ParseTemplate(source))
}
