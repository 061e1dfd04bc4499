package hiera

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// interpolator replaces %{...} in data, or in a configuration, where it may only read variables.
type interpolator struct {
	*invocation
	inConfig bool
	// local holds the current element while mapped_paths is expanded.
	local *value.Hash
	// read lists the variables that a configuration has interpolated.
	read []variableRead
}

// interpolates reports whether any string in v holds "%{".
func interpolates(v value.Value) bool {
	switch v := v.(type) {
	case value.String:
		return strings.Contains(string(v), "%{")
	case value.Array:
		return slices.ContainsFunc(v, interpolates)
	case *value.Hash:
		for key, element := range v.All() {
			if interpolates(key) || interpolates(element) {
				return true
			}
		}
	}
	return false
}

func (in *interpolator) value(v value.Value) (value.Value, error) {
	if !interpolates(v) {
		return v, nil
	}
	return mapStrings(v, in.string, in.string)
}

// mapStrings copies v with each string replaced, using onKey for hash keys and onValue for all others.
func mapStrings(v value.Value, onKey, onValue func(string) (value.Value, error)) (value.Value, error) {
	var err error
	switch v := v.(type) {
	case value.String:
		return onValue(string(v))
	case value.Array:
		mapped := make(value.Array, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			mapped[i], err = mapStrings(v[i], onKey, onValue)
		}
		return mapped, err
	case *value.Hash:
		mapped := value.NewHash(v.Len())
		for key, element := range v.All() {
			if key, err = mapStrings(key, onKey, onKey); err != nil {
				return nil, err
			}
			if element, err = mapStrings(element, onKey, onValue); err != nil {
				return nil, err
			}
			mapped.Set(key, element)
		}
		return mapped, nil
	}
	return v, nil
}

func (in *interpolator) text(template string) (string, error) {
	v, err := in.string(template)
	if err != nil {
		return "", err
	}
	return v.String(), nil
}

// string interpolates a template. The result is a String, unless the whole template is one %{alias()}.
func (in *interpolator) string(template string) (value.Value, error) {
	var result strings.Builder
	for rest := template; ; {
		before, after, opened := strings.Cut(rest, "%{")
		expression, after, closed := strings.Cut(after, "}")
		if !opened || !closed {
			return value.String(result.String() + rest), nil
		}
		method, argument := splitMethod(strings.TrimSpace(expression))
		v, err := in.expression(method, argument)
		switch {
		case err != nil:
			return nil, err
		case method == "alias" && len(expression)+len("%{}") == len(template):
			return v, nil
		case method == "alias":
			return nil, errors.New("%{alias()} must be the whole of a string; use %{lookup()} within text")
		}
		piece := rubytext.ToS(v)
		if result.Len()+len(piece) > function.MaxStringBytes {
			return nil, fmt.Errorf("interpolation makes more than %d MiB of text, which is the limit", function.MaxStringBytes>>20)
		}
		if err := in.scope.Spend(len(piece) / bytesPerStep); err != nil {
			return nil, err
		}
		result.WriteString(before)
		result.WriteString(piece)
		rest = after
	}
}

// splitMethod reads name('argument'). Anything else is a variable, and has no method.
func splitMethod(expression string) (method, argument string) {
	method, argument, _ = strings.Cut(expression, "(")
	argument, closed := strings.CutSuffix(argument, ")")
	last := len(argument) - 1
	if !closed || last <= 1 {
		return "", expression
	}
	quote := argument[0]
	if (quote == '"' || quote == '\'') && argument[last] == quote {
		return method, argument[1:last]
	}
	return "", expression
}

func (in *interpolator) expression(method, argument string) (value.Value, error) {
	if in.inConfig && method != "" {
		return nil, fmt.Errorf("%%{%s()} can be used only in data, not in the configuration", method)
	}
	switch method {
	case "literal":
		return value.String(argument), nil
	case "lookup", "hiera", "alias":
		v, err := in.lookupFirst([]string{argument}, nil)
		if v == nil {
			v = value.String("")
		}
		if method == "alias" || err != nil {
			return v, err
		}
		return in.interpolateResult(argument, v)
	case "", "scope":
		// %{} and %{::} interpolate nothing.
		if name := strings.Trim(argument, `"'`); name == "" || name == "::" {
			return value.Undef{}, nil
		}
		v, err := in.readVariable(argument)
		if err != nil {
			return nil, err
		}
		return in.interpolateResult("$"+argument, v)
	}
	return nil, fmt.Errorf("there is no interpolation function %s(); there are lookup, alias, literal and scope", method)
}

// interpolateResult interpolates the result of an interpolation once more, as Hiera does.
func (in *interpolator) interpolateResult(name string, v value.Value) (result value.Value, err error) {
	if !interpolates(v) {
		return v, nil
	}
	err = in.withCycleCheck(name, func() error {
		result, err = in.value(v)
		return err
	})
	return result, err
}

func (in *interpolator) readVariable(text string) (value.Value, error) {
	k, err := parseKey(text)
	if err != nil {
		return nil, err
	}
	if element, found := in.local.Lookup(k.root); found {
		return orUndef(dig(element, k))
	}
	v, exists, err := in.variable(k)
	if in.inConfig {
		in.read = append(in.read, variableRead{variable: k, value: v})
	} else if !exists && in.scope.Environment().Strict == environment.StrictError {
		return nil, fmt.Errorf("there is no variable $%s to interpolate", k.root)
	}
	return v, err
}

// variable reads a variable for interpolation, from the lookup's overrides, the scope or the lookup's defaults.
func (inv *invocation) variable(k key) (v value.Value, exists bool, err error) {
	v, exists = inv.overrides.Lookup(k.root)
	if !exists {
		v, exists = inv.scope.Variable(k.root)
	}
	if !exists {
		v, exists = inv.defaults.Lookup(k.root)
	}
	if !exists && inv.inVersion3 {
		v, exists = inv.callerVariable(k.root)
	}
	v, err = orUndef(dig(v, k))
	if err == nil {
		err = value.CheckKnown(v)
	}
	return v, exists, err
}

// callerVariable reads the variables that Hiera 3 adds.
func (inv *invocation) callerVariable(name string) (value.Value, bool) {
	class := callingClass(inv.scope)
	switch name {
	case "calling_module":
		return inv.scope.Variable("module_name")
	case "calling_class":
		return value.String(class), true
	case "calling_class_path":
		return value.String(strings.ReplaceAll(class, "::", "/")), true
	}
	return value.Undef{}, false
}

// callingClass names the class in which a scope lies, or which declared its defined type. Outside any class it gives "".
func callingClass(scope function.Scope) string {
	for ; scope.Parent() != nil; scope = scope.Parent() {
		if container := scope.Container().Reference(); container.Type == "Class" {
			return strings.ToLower(container.Title)
		}
	}
	return ""
}

func orUndef(v value.Value, err error) (value.Value, error) {
	if v == nil {
		v = value.Undef{}
	}
	return v, err
}
