package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// templateOutput is the output of a template so far. One secret in it makes all of it a secret.
type templateOutput struct {
	text      strings.Builder
	sensitive bool
}

func (r *templateOutput) write(text string) error {
	if r.text.Len()+len(text) > function.MaxStringBytes {
		return errTooMuchText()
	}
	r.text.WriteString(text)
	return nil
}

func (s *scope) render(node *syntax.Render) error {
	v, err := s.block(node.Value)
	if err != nil {
		return err
	}
	if err := s.checkFullyKnown(v); err != nil {
		return err
	}
	if secret, ok := v.(value.Sensitive); ok {
		v = secret.Unwrap()
		s.output.sensitive = true
	}
	return s.output.write(v.String())
}

func epp(c *function.Call) (value.Value, error) {
	s := c.Scope.(*scope)
	name := c.Text(0)
	path, found := s.findEPP(name)
	if !found {
		return nil, fmt.Errorf("there is no template '%s'", name)
	}
	template, err := s.loader.Template(path)
	if err != nil {
		return nil, within(err, "the template "+name, c.Pos)
	}
	// A template in a file sees the variables of the node and the top scope, and none of its caller's.
	return s.global().renderTemplate(c, "the template "+name, template, callState{})
}

func (p *Program) findEPP(name string) (path string, found bool) {
	path, found = p.env.FindFile("templates", name)
	if !found && !strings.HasSuffix(name, ".epp") {
		return p.env.FindFile("templates", name+".epp")
	}
	return path, found
}

func inlineEPP(c *function.Call) (value.Value, error) {
	s := c.Scope.(*scope)
	text := c.Text(0)
	template, known := s.inlineTemplates[text]
	if !known {
		// Puppet gives it this name, which a plugin sees in the stack of calls.
		source := &diag.Source{Name: "inlined-epp-text", Text: text}
		var err error
		template, err = syntax.ParseTemplate(source, s.loader.Options())
		if err != nil {
			return nil, within(err, "an inline template", c.Pos)
		}
		s.inlineTemplates[text] = template
	}
	return s.renderTemplate(c, "an inline template", template, s.callState)
}

func (s *scope) renderTemplate(c *function.Call, what string, template *syntax.Template, visibleVariables callState) (value.Value, error) {
	outer := s.callState
	outerOutput := s.output
	output := &templateOutput{}
	defer func() {
		s.callState = outer
		s.output = outerOutput
	}()
	s.callState = callState{locals: &frame{outer: visibleVariables.locals}, match: visibleVariables.match}
	s.output = output

	arguments, _ := c.Arg(1).(*value.Hash)
	err := s.bindTemplateArguments(what, template, arguments)
	if err == nil {
		_, err = s.block(template.Body)
		_, err = catchJump(nil, err, "next", "return")
	}
	if _, located := errors.AsType[*diag.Error](err); located {
		return nil, within(err, what, c.Pos)
	}
	text := value.String(output.text.String())
	if output.sensitive {
		return value.NewSensitive(text), err
	}
	return text, err
}

// bindTemplateArguments makes variables of the arguments. A template that declares no parameters takes any argument.
func (s *scope) bindTemplateArguments(what string, template *syntax.Template, arguments *value.Hash) error {
	for key, v := range arguments.All() {
		name := key.String()
		i := slices.IndexFunc(template.Parameters, func(p *syntax.Parameter) bool { return p.Name == name })
		if i < 0 && template.HasParameters {
			if value.IsUndef(v) {
				continue
			}
			suggestion := diag.Suggest(name, parameterNames(template.Parameters))
			return fmt.Errorf("%s has no parameter '%s'%s", what, name, suggestion)
		}
		// An argument that is undef leaves the parameter to its default.
		if i >= 0 && template.Parameters[i].Default != nil && value.IsUndef(v) {
			continue
		}
		if err := s.SetVariable(name, v); err != nil {
			return err
		}
	}
	for _, parameter := range template.Parameters {
		if s.locals.variables.Find(parameter.Name) == nil {
			if parameter.Default == nil {
				return fmt.Errorf("%s needs a value for its parameter $%s", what, parameter.Name)
			}
			v, err := s.evaluate(parameter.Default)
			if err != nil {
				return err
			}
			s.locals.variables.Set(parameter.Name, v)
		}
		bound := *s.locals.variables.Find(parameter.Name)
		problem, err := s.namedMismatch(parameter.Type, bound)
		if err != nil {
			return err
		}
		if problem != "" {
			err := mistake.New(mistake.WrongParameters, what, "parameter $%s of %s %s", parameter.Name, what, problem)
			return err.WithParameters(s.wrongParameter(parameter, bound))
		}
	}
	return nil
}

func parameterNames(parameters []*syntax.Parameter) []string {
	names := make([]string, len(parameters))
	for i, parameter := range parameters {
		names[i] = parameter.Name
	}
	return names
}
