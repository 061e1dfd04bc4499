// Package erb renders ERB templates with no Ruby: it holds the functions template
// and inline_template. Package parse reads a template, and package ruby runs it.
// Ruby that the engine lacks is never guessed at; the template goes to a [Fallback].
package erb

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb/internal/parse"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/table"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// UnsupportedError is the cause, for errors.As, of an error about Ruby that the engine does not run.
type UnsupportedError = parse.UnsupportedError

// Functions returns template and inline_template.
func Functions(fallback Fallback) []function.Function {
	return []function.Function{
		function.Define("template", "String +$names", "Renders ERB templates, each named as module/path or by an absolute path, and joins the results.",
			func(c *function.Call) (value.Value, error) { return renderEach(c, RenderFile, fallback) }),
		function.Define("inline_template", "String +$texts", "Renders each string as an ERB template, and joins the results.",
			func(c *function.Call) (value.Value, error) { return renderEach(c, RenderText, fallback) }),
	}
}

// Result is what a render gave.
type Result struct {
	Text string
	// SideEffects is set, even beside an error, if the template called a function,
	// set a variable or changed one's value. Otherwise it is safe to render it again.
	SideEffects bool
}

func renderEach(c *function.Call, render func(function.Scope, string) (Result, error), fallback Fallback) (value.Value, error) {
	texts := make([]string, len(c.Args))
	for i := range c.Args {
		scope := &journal{Scope: c.Scope}
		result, err := render(scope, c.Text(i))
		if err != nil {
			result.Text, err = scope.finishInRuby(fallback, c.Pos, func() (*diag.Source, error) { return sourceOf(c, i) }, err)
		}
		if located, ok := errors.AsType[*diag.Error](err); ok {
			// The error is copied, since the cache may share it.
			longer, name := *located, "an inline template"
			if c.Name == "template" {
				name = "the template " + c.Text(i)
			}
			longer.Chain = append(slices.Clip(located.Chain), diag.Frame{Location: c.Pos.Location(), Name: name})
			return nil, &longer
		} else if err != nil {
			return nil, err
		}
		texts[i] = result.Text
	}
	return value.String(strings.Join(texts, "")), nil
}

func sourceOf(c *function.Call, argument int) (*diag.Source, error) {
	if c.Name != "template" {
		return &diag.Source{Name: ruby.InlineName, Text: c.Text(argument)}, nil
	}
	path, _ := c.Scope.Environment().FindFile("templates", c.Text(argument))
	return environment.ReadSource(path)
}

// fileTemplates spares a compile from working out the same path again.
type fileTemplates struct{ byName table.Of[*parse.Template] }

// RenderFile renders the template of a name such as "apache/vhost.erb".
func RenderFile(scope function.Scope, name string) (Result, error) {
	files := function.State[fileTemplates](scope)
	if known := files.byName.Find(name); known != nil {
		return render(scope, *known)
	}
	template, err := load(scope.Environment(), name)
	if err != nil {
		return Result{}, err
	}
	if !filepath.IsAbs(name) {
		files.byName.Set(name, template)
	}
	return render(scope, template)
}

func load(env *environment.Environment, name string) (*parse.Template, error) {
	path, found := env.FindFile("templates", name)
	if !found {
		return nil, fmt.Errorf("there is no template '%s'", name)
	}
	return environment.Cached(env, path, func() (*parse.Template, error) {
		env.WillRead(path)
		source, err := environment.ReadSource(path)
		if err != nil {
			return nil, err
		}
		source.Text = strings.TrimPrefix(source.Text, environment.ByteOrderMark)
		return parse.Parse(source)
	})
}

// inlineTemplates last for one compile only, since their text may differ for every node.
type inlineTemplates struct{ parsed map[string]*parse.Template }

// RenderText renders an inline template.
func RenderText(scope function.Scope, text string) (Result, error) {
	inline := function.State[inlineTemplates](scope)
	template, known := inline.parsed[text]
	if !known {
		err := scope.Spend(len(text) / 4)
		if err == nil {
			template, err = parse.Parse(&diag.Source{Name: ruby.InlineName, Text: text})
		}
		if err != nil {
			return Result{}, err
		}
		if inline.parsed == nil {
			inline.parsed = map[string]*parse.Template{}
		}
		inline.parsed[text] = template
	}
	return render(scope, template)
}

func render(scope function.Scope, template *parse.Template) (result Result, err error) {
	result.Text, result.SideEffects, err = ruby.Render(template, scope)
	return result, err
}

// Validate checks a template's syntax. Constructs and constants that the engine
// lacks are warnings; whether it has a method is known only when that is called.
func Validate(source *diag.Source) (warnings []*diag.Error, err error) {
	template, err := parse.Parse(source)
	if err != nil {
		var mistakes []error
		for _, part := range diag.Split(err) {
			located, _ := errors.AsType[*diag.Error](part)
			if _, beyond := errors.AsType[*UnsupportedError](part); beyond {
				warnings = append(warnings, located)
			} else {
				mistakes = append(mistakes, part)
			}
		}
		return warnings, errors.Join(mistakes...)
	}
	warn := func(node parse.Node, what string) {
		warnings = append(warnings, diag.Errorf(source.At(node.Offset()), "%w", &UnsupportedError{What: what}))
	}
	for _, node := range template.Unsupported {
		warn(node, node.What)
	}
	for _, node := range template.Constants {
		if !ruby.KnowsConstant(node.Name) {
			warn(node, "the constant "+node.Name)
		}
	}
	slices.SortStableFunc(warnings, func(a, b *diag.Error) int { return cmp.Compare(a.Line, b.Line) })
	return warnings, nil
}
