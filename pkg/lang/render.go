package lang

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Template is an EPP template, with its arguments.
type Template struct {
	// Name is a module's template, as "ntp/ntp.conf.epp", or else the path of a file. If it is empty, Text is the template.
	Name, Text string
	// Values are the arguments. It may be nil.
	Values *value.Hash
	// ValueCode is Puppet code for more arguments. Each gives a hash, whose entries replace earlier ones, or undef.
	ValueCode []*diag.Source
}

// RenderEPP renders a template with a node's facts, and evaluates no manifest. It returns a Sensitive result unwrapped.
func (e *Environment) RenderEPP(ctx context.Context, node Node, template Template) (text string, err error) {
	renderer := "inline_epp"
	source := template.Text
	if template.Name != "" {
		renderer = "epp"
		source, err = e.templatePath(template.Name)
		if err != nil {
			return "", err
		}
	}
	const compile = false
	err = e.program.InTopScope(ctx, e.evalNode(node), compile, func(top function.Scope) error {
		values, err := e.templateValues(top, template)
		if err != nil {
			return err
		}
		rendered, err := top.Call(diag.Pos{}, renderer, value.Array{value.String(source), values}, nil)
		if err != nil {
			return err
		}
		if secret, isSecret := rendered.(value.Sensitive); isSecret {
			rendered = secret.Unwrap()
		}
		text = rendered.String()
		return nil
	})
	return text, err
}

// templatePath returns the argument for the function epp, which takes a file only by its absolute path.
func (e *Environment) templatePath(name string) (string, error) {
	if _, isInModule := e.files.FindFile("templates", name); isInModule || !environment.Exists(name) {
		return name, nil
	}
	return filepath.Abs(name)
}

func (e *Environment) templateValues(top function.Scope, template Template) (*value.Hash, error) {
	values := template.Values.Clone()
	for _, code := range template.ValueCode {
		result, err := e.program.Evaluate(top, code)
		if err != nil {
			return nil, err
		}
		more, isHash := result.(*value.Hash)
		if !isHash && !value.IsUndef(result) {
			return nil, fmt.Errorf("%s must give a hash or undef", code.Name)
		}
		values = values.Merge(more)
	}
	return values, nil
}
