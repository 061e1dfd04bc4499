// Package scoped holds the core functions that reach outside their arguments:
// to the log, to variables and other functions, and to the files of modules.
package scoped

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Functions returns the functions of this package.
func Functions() []function.Function {
	functions := []function.Function{
		function.Define("fail", "Any *$message", "Ends the compile with an error.", fail),
		{Name: "call", Doc: "Calls a function by its name, or resolves a Deferred value now.", Overloads: []function.Overload{
			{Signature: "String $name, Any *$arguments, &block?", Run: callByName},
			{Signature: "Deferred $deferred", Run: func(c *function.Call) (value.Value, error) { return Resolve(c, c.Arg(0)) }},
		}},
		function.Define("getvar", "String $path, Any $default?, &block(1)?",
			"Reads a variable by name, and digs into it along a dotted path.", getvar),
	}
	for _, level := range []string{"debug", "info", "notice", "warning", "err", "alert", "emerg", "crit"} {
		functions = append(functions, function.Define(level, "Any *$message", "Logs a message at the level "+level+".", log))
	}
	return slices.Concat(functions, fileFunctions())
}

func message(args value.Array) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = arg.String()
	}
	return strings.Join(words, " ")
}

func fail(c *function.Call) (value.Value, error) {
	return nil, errors.New(cmp.Or(message(c.Args), "fail() was called"))
}

func log(c *function.Call) (value.Value, error) {
	c.Scope.Log(c.Pos, c.Name, message(c.Args))
	return value.Undef{}, nil
}

func callByName(c *function.Call) (value.Value, error) {
	return c.Scope.Call(c.Pos, c.Text(0), c.Args[1:], c.Block)
}

// Resolve replaces each Deferred value within v by the result of its call.
func Resolve(c *function.Call, v value.Value) (value.Value, error) {
	var err error
	switch v := v.(type) {
	case value.Deferred:
		args, err := Resolve(c, v.Arguments)
		if err != nil {
			return nil, err
		}
		// A name that starts with "$" reads a variable, and the arguments dig into it.
		if name, isVariable := strings.CutPrefix(v.Function, "$"); isVariable {
			variable, _ := c.Scope.Variable(name)
			if len(v.Arguments) == 0 {
				return variable, nil
			}
			digArgs := append(value.Array{variable}, args.(value.Array)...)
			return c.Scope.Call(c.Pos, "dig", digArgs, nil)
		}
		return c.Scope.Call(c.Pos, v.Function, args.(value.Array), nil)
	case value.Sensitive:
		secret, err := Resolve(c, v.Unwrap())
		return value.NewSensitive(secret), err
	case value.Array:
		resolved := make(value.Array, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			resolved[i], err = Resolve(c, v[i])
		}
		return resolved, err
	case *value.Hash:
		resolved := value.NewHash(v.Len())
		for key, element := range v.All() {
			if element, err = Resolve(c, element); err != nil {
				return nil, err
			}
			resolved.Set(key, element)
		}
		return resolved, nil
	}
	return v, nil
}

var variableName = regexp.MustCompile(`^(::)?([a-z]\w*::)*[a-z_]\w*$`)

func getvar(c *function.Call) (value.Value, error) {
	name, path, _ := strings.Cut(c.Text(0), ".")
	if !variableName.MatchString(name) {
		return nil, fmt.Errorf("getvar() needs a path that starts with a variable's name, and '%s' does not", c.Text(0))
	}
	variable, _ := c.Scope.Variable(name)
	return c.Scope.Call(c.Pos, "get", value.Array{variable, value.String(path), c.Arg(1)}, c.Block)
}
