package stdlib

import (
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func deprecationFunctions(r release) []function.Function {
	signature := "String $key, String $message"
	if r.atLeast(9, 2) {
		signature += ", Boolean $use_strict_setting?"
	}
	return []function.Function{
		function.Define("deprecation", signature, "Logs a warning once a compile for each key, or fails if the setting strict is error.",
			func(c *function.Call) (value.Value, error) {
				return value.Undef{}, deprecate(c, c.Text(0), c.Text(1), len(c.Args) < 3 || value.Truthy(c.Args[2]))
			}),
	}
}

type warnings struct{ given map[string]bool }

// deprecate warns once a compile for a key. If it heeds the setting strict, it may keep silent or fail instead.
func deprecate(c *function.Call, key, message string, heedStrict bool) error {
	switch strict := c.Scope.Environment().Strict; {
	case heedStrict && strict == environment.StrictOff:
		return nil
	case heedStrict && strict == environment.StrictError:
		return fmt.Errorf("%s (deprecation '%s' is an error, because the setting strict is error)", message, key)
	}
	warnOnce(c, key, message)
	return nil
}

func warnOnce(c *function.Call, key, message string) {
	state := function.State[warnings](c.Scope)
	if state.given[key] {
		return
	}
	if state.given == nil {
		state.given = map[string]bool{}
	}
	state.given[key] = true
	c.Scope.Log(c.Pos, "warning", message)
}

// deprecated returns f with a warning before each call, which says what to use instead.
func deprecated(f function.Function, instead string, heedStrict bool) function.Function {
	f.Overloads = slices.Clone(f.Overloads)
	for i, overload := range f.Overloads {
		f.Overloads[i].Run = func(c *function.Call) (value.Value, error) {
			if err := deprecate(c, c.Name, c.Name+"() is deprecated; use "+instead, heedStrict); err != nil {
				return nil, err
			}
			return overload.Run(c)
		}
	}
	return f
}

// moved returns each function under a namespace, and deprecated under its plain name.
func moved(namespace string, heedStrict bool, functions ...function.Function) []function.Function {
	both := make([]function.Function, 0, 2*len(functions))
	for _, old := range functions {
		current := old
		current.Name = namespace + "::" + old.Name
		both = append(both, current, deprecated(old, current.Name+"()", heedStrict))
	}
	return both
}
