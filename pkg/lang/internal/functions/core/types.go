package core

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/convert"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func typeFunctions() []function.Function {
	return []function.Function{
		function.Define("type", "Any $value, Enum[detailed, reduced, generalized] $detail?", "Returns the data type of a value.", typeOf),
		function.Define("assert_type", "Variant[Type, String] $type, Any $value, &block(2)?",
			"Returns a value if it is of a type. Otherwise it fails, or calls a lambda with the expected and the actual type.", assertType),
		function.Define("new", "Type $type, Any *$arguments, &block(1)?", "Creates a value of a type, or converts a value to it.",
			func(c *function.Call) (value.Value, error) { return create(c, arg[value.Type](c, 0), c.Args[1:]) }),
		function.Define("convert_to", "Any $value, Type $type, Any *$arguments, &block(1)?",
			"Converts a value to a type, as new does. The value comes first, so that it can be used in a chain of calls.",
			func(c *function.Call) (value.Value, error) {
				args := slices.Concat(c.Args[:1], c.Args[2:])
				return create(c, arg[value.Type](c, 1), args)
			}),
		function.Define("unwrap", "Any $value, &block(1)?",
			"Returns what a Sensitive value holds. Any other value is returned unchanged.", unwrap),
		overloaded("annotate", "Reads, attaches or clears an annotation of a value. An annotation lasts until the compile ends.",
			overload("Type[Annotation] $type, Any $value, &block(0)?", annotate),
			overload("Type[Annotation] $type, Any $value, Variant[Enum[clear], Hash[String, Any]] $attributes", annotate)),
	}
}

func unwrapped(v value.Value) value.Value {
	if secret, ok := v.(value.Sensitive); ok {
		return secret.Unwrap()
	}
	return v
}

func typeOf(c *function.Call) (value.Value, error) {
	if err := types.CheckTypesIn(c.Args[0]); err != nil {
		return nil, err
	}
	switch c.Text(1) {
	case "reduced":
		return types.InferReduced(c.Args[0]), nil
	case "generalized":
		return types.Generalize(types.InferReduced(c.Args[0])), nil
	}
	return types.Infer(c.Args[0]), nil
}

func assertType(c *function.Call) (_ value.Value, err error) {
	t := arg[value.Type](c, 0)
	v := c.Args[1]
	if t == nil {
		if t, err = types.Parse(c.Text(0), c.Scope.ResolveType); err != nil {
			return nil, err
		}
	}
	switch {
	case t.IsInstance(v):
		return v, nil
	case c.Block != nil:
		if err := types.CheckTypesIn(v); err != nil {
			return nil, err
		}
		return c.Block.Call(t, types.Infer(v))
	}
	failure := mistake.New(mistake.FailedAssertion, "", "assert_type() %s", types.DescribeMismatch(t, v))
	return nil, failure.WithParameters(mistake.Parameter{Type: types.Literal(t), Value: v})
}

func create(c *function.Call, t value.Type, args value.Array) (value.Value, error) {
	v, err := convert.New(t, args, c.Scope.ResolveType)
	if err != nil {
		return nil, err
	}
	return applyLambda(c, v)
}

// annotations holds the annotations of one compile. Each key is an array of the annotation's type and the annotated value.
type annotations struct{ value.Hash }

func annotate(c *function.Call) (_ value.Value, err error) {
	known := function.State[annotations](c.Scope)
	key := value.Array{c.Args[0], c.Args[1]}
	current, exists := known.Get(key)
	attributes := c.Arg(2)
	if !exists && c.Block != nil {
		if attributes, err = c.Block.Call(); err != nil {
			return nil, err
		}
	}
	if attributes == value.String("clear") {
		known.Delete(key)
	} else if !value.IsUndef(attributes) {
		current, err = types.NewInstance(arg[value.Type](c, 0), value.Array{attributes})
		if err != nil {
			return nil, err
		}
		known.Set(key, current)
	}
	return current, nil
}
