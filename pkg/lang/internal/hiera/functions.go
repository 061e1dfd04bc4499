package hiera

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Functions returns lookup(), the older hiera() functions, and the built-in back ends.
func Functions() []function.Function {
	const (
		name    = "Variant[String, Array[String]]"
		merge   = "Optional[Variant[String[1], Hash[String, Scalar]]]"
		options = "Optional[value_type] => Optional[Type], Optional[default_value] => Any, " +
			"Optional[override] => Optional[Hash[String, Any]], " +
			"Optional[default_values_hash] => Optional[Hash[String, Any]], Optional[merge] => " + merge
	)
	return append(backends(),
		function.Function{Name: "lookup", Doc: "Looks up a key in Hiera.", Overloads: []function.Overload{
			{Signature: name + " $name, Optional[Type] $value_type?, " + merge + " $merge?, &block(1)?", Run: lookupByPosition},
			{Signature: name + " $name, Optional[Type] $value_type, " + merge + " $merge, Any $default_value", Run: lookupByPosition},
			{Signature: "Struct[{name => " + name + ", " + options + "}] $options, &block(1)?", Run: lookupByOptions},
			{Signature: name + " $name, Struct[{Optional[name] => " + name + ", " + options + "}] $options, &block(1)?", Run: lookupByOptions},
		}},
		legacy("hiera", "first", "Looks up a key in Hiera, and returns the first value that it finds. It is superseded by lookup."),
		legacy("hiera_array", "unique", "Looks up a key in Hiera with a unique merge. It is superseded by lookup."),
		legacy("hiera_hash", "hash", "Looks up a key in Hiera with a hash merge. It is superseded by lookup."),
		legacy("hiera_include", "unique", "Includes the classes that a key lists at any level of the hierarchy."),
	)
}

func lookupByPosition(c *function.Call) (value.Value, error) {
	names := []string{"name", "value_type", "merge", "default_value"}
	options := value.NewHash(len(names))
	for i, name := range names[:len(c.Args)] {
		options.Put(name, c.Args[i])
	}
	return newInvocation(c.Scope, c.Pos).require(options, c.Block)
}

func lookupByOptions(c *function.Call) (value.Value, error) {
	options := c.Args[len(c.Args)-1].(*value.Hash)
	if len(c.Args) == 2 {
		options = options.Clone().Put("name", c.Args[0])
	}
	return newInvocation(c.Scope, c.Pos).require(options, c.Block)
}

// Lookup is lookup() with an options hash, and gives nil if there is no value. The explanation may be nil.
func Lookup(scope function.Scope, options *value.Hash, explanation *Explanation) (value.Value, error) {
	inv := newInvocation(scope, diag.Pos{})
	inv.explanation = explanation
	if explanation.coversOptions() {
		// The options that have been read are forgotten, so that the search for them is made again and can be shown.
		clear(inv.options)
	}
	return inv.run(options, nil)
}

// require is like run, but fails if there is no value.
func (inv *invocation) require(options *value.Hash, block function.Block) (value.Value, error) {
	v, err := inv.run(options, block)
	if v == nil && err == nil {
		names := strings.Join(texts(options, "name"), "' or '")
		err = mistake.New(mistake.UnknownKey, names, "Hiera has no value for '%s', and the lookup has no default", names)
	}
	return v, err
}

// run does a lookup with the options of lookup(). It returns nil if there is neither a value nor a default.
func (inv *invocation) run(options *value.Hash, block function.Block) (value.Value, error) {
	option := func(name string) value.Value {
		v, _ := options.Lookup(name)
		return v
	}
	inv.overrides, _ = option("override").(*value.Hash)
	inv.defaults, _ = option("default_values_hash").(*value.Hash)
	merge, err := parseStrategy(option("merge"))
	if err != nil {
		return nil, err
	}
	names := texts(options, "name")
	v, err := inv.lookupFirst(names, merge)
	fallback, given := options.Lookup("default_value")
	if v == nil && err == nil {
		if block != nil {
			v, err = block.Call(option("name"))
		} else if given {
			v = fallback
		}
	}
	if v == nil || err != nil {
		return v, err
	}
	if t, typed := option("value_type").(value.Type); typed && !t.IsInstance(v) {
		mismatch := types.DescribeMismatch(t, v)
		return nil, fmt.Errorf("the lookup of '%s' %s%s", strings.Join(names, "' or '"), mismatch, inv.origin(names, merge))
	}
	return v, nil
}

// lookupFirst returns the value of the first name that has one.
func (inv *invocation) lookupFirst(names []string, merge *strategy) (value.Value, error) {
	for _, name := range names {
		if v, found := inv.overrides.Lookup(name); found {
			return v, nil
		}
		if v, err := inv.lookup(name, merge); v != nil || err != nil {
			return v, err
		}
	}
	for _, name := range names {
		if v, found := inv.defaults.Lookup(name); found {
			return v, nil
		}
	}
	return nil, nil
}

// legacy defines hiera() or one of its relatives, which each look a key up with a fixed merge.
func legacy(name, merge, doc string) function.Function {
	return function.Define(name, "Variant[String, Array] $key, Any $default?, Optional[String] $level?, &block(1)?", doc,
		func(c *function.Call) (value.Value, error) {
			args := c.Args
			// Templates pass their arguments in one array.
			if packed, ok := args[0].(value.Array); ok && len(args) == 1 && len(packed) > 0 {
				args = packed
			}
			if len(args) > 2 && !value.IsUndef(args[2]) {
				return nil, fmt.Errorf("the third argument of %s(), an extra level of the hierarchy, is not implemented", name)
			}
			inv := newInvocation(c.Scope, c.Pos)
			layer, err := inv.layer(environmentLayer)
			if err != nil {
				return nil, err
			}
			// These functions see beyond the global layer only once the environment has moved to version 5.
			inv.legacy = true
			inv.globalOnly = layer == nil || layer.config.version < 5
			options := value.NewHash(3).Put("name", args[0]).Put("merge", value.String(merge))
			if len(args) > 1 {
				options.Put("default_value", args[1])
			}
			v, err := inv.require(options, c.Block)
			if name != "hiera_include" || err != nil || value.IsUndef(v) {
				return v, err
			}
			return c.Scope.Call(c.Pos, "include", value.Array{v}, nil)
		})
}
