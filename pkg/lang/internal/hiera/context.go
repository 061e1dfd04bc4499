package hiera

import (
	"errors"
	"fmt"
	"os"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

var errNotFound = errors.New("not_found() was called outside a lookup")

// lookupContext is the last argument of every back end.
type lookupContext struct {
	invocation *invocation
	source     *source
}

type contextType struct{}

func (contextType) TypeName() string { return "Type" }
func (contextType) String() string   { return "Puppet::LookupContext" }

func (contextType) IsInstance(v value.Value) bool {
	_, ok := v.(*lookupContext)
	return ok
}

// Type finds the data types that back ends written in Puppet declare, by name in lower case.
func Type(name string) (value.Type, bool) {
	switch name {
	case "puppet::lookupcontext":
		return contextType{}, true
	case "puppet::lookupkey":
		return types.MustParse("Variant[String, Numeric]"), true
	case "puppet::lookupvalue":
		return types.Builtin("RichData")
	}
	return nil, false
}

func (*lookupContext) TypeName() string { return contextType{}.String() }
func (*lookupContext) String() string   { return contextType{}.String() }

// Method implements [function.Receiver].
func (c *lookupContext) Method(name string) (function.Function, bool) {
	cache := c.source.cache
	method := func(signature string, run func(*function.Call) (value.Value, error)) (function.Function, bool) {
		return function.Define(name, signature, "", run), true
	}
	switch name {
	case "not_found":
		return method("", func(*function.Call) (value.Value, error) { return nil, errNotFound })
	case "interpolate":
		return method("Any $value", func(call *function.Call) (value.Value, error) { return c.interpolator().value(call.Arg(0)) })
	case "environment_name":
		return method("", func(call *function.Call) (value.Value, error) {
			return value.String(call.Scope.Environment().Name), nil
		})
	case "module_name":
		return method("", c.moduleName)
	case "explain":
		return method("&block(0)", c.explain)
	case "cached_file_data":
		return method("String $path, &block(1)?", c.cachedFileData)
	case "cached_entries":
		return method("&block(1, 2)?", c.cachedEntries)
	case "cache":
		return method("Any $key, Any $value", func(call *function.Call) (value.Value, error) {
			cache.Set(call.Arg(0), call.Arg(1))
			return call.Arg(1), nil
		})
	case "cache_all":
		return method("Hash $entries", func(call *function.Call) (value.Value, error) {
			c.source.cache = cache.Merge(call.Arg(0).(*value.Hash))
			return value.Undef{}, nil
		})
	case "cache_has_key", "cached_value":
		return method("Any $key", func(call *function.Call) (value.Value, error) {
			v, found := cache.Get(call.Arg(0))
			if name == "cache_has_key" {
				return value.Boolean(found), nil
			}
			return v, nil
		})
	}
	return function.Function{}, false
}

func (c *lookupContext) interpolator() *interpolator { return &interpolator{invocation: c.invocation} }

func (c *lookupContext) moduleName(*function.Call) (value.Value, error) {
	if c.source.module == "" {
		return value.Undef{}, nil
	}
	return value.String(c.source.module), nil
}

func (c *lookupContext) explain(call *function.Call) (value.Value, error) {
	if c.invocation.explanation == nil {
		return value.Undef{}, nil
	}
	text, err := call.Block.Call()
	if err == nil {
		c.invocation.explanation.note("%s", text)
	}
	return value.Undef{}, err
}

func (c *lookupContext) cachedEntries(call *function.Call) (value.Value, error) {
	if call.Block == nil {
		return c.source.cache.Pairs(), nil
	}
	_, err := call.Scope.Call(call.Pos, "each", value.Array{c.source.cache.Clone()}, call.Block)
	return value.Undef{}, err
}

func (c *lookupContext) cachedFileData(call *function.Call) (value.Value, error) {
	type fileData struct{ byPath *value.Hash }
	files := function.State[fileData](call.Scope)
	if v, known := files.byPath.Get(call.Arg(0)); known {
		return v, nil
	}
	content, err := os.ReadFile(call.Text(0))
	if err != nil {
		return nil, fmt.Errorf("cached_file_data(): %w", err)
	}
	v := value.Value(value.String(content))
	if call.Block != nil {
		if v, err = call.Block.Call(v); err != nil {
			return nil, err
		}
	}
	files.byPath = files.byPath.Clone().Put(call.Text(0), v)
	return v, nil
}
