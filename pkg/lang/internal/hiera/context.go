package hiera

import (
	"fmt"
	"sync"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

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

// SourceKey identifies the context's source. Contexts with the same key share a cache.
func (c *lookupContext) SourceKey() string { return fmt.Sprintf("%p", c.source) }

// Method implements [function.Receiver].
func (*lookupContext) Method(name string) (*function.Dispatcher, bool) {
	method, found := contextMethods()[name]
	return method, found
}

// contextMethods is built once, and never changes.
var contextMethods = sync.OnceValue(func() map[string]*function.Dispatcher {
	methods := map[string]*function.Dispatcher{}
	define := func(name, signature string, run func(*lookupContext, *function.Call) (value.Value, error)) {
		body := func(call *function.Call) (value.Value, error) {
			return run(call.Receiver.(*lookupContext), call)
		}
		methods[name] = function.NewDispatcher(function.Define(name, signature, "", body))
	}
	define("not_found", "", func(*lookupContext, *function.Call) (value.Value, error) { return nil, function.ErrNotFound })
	define("interpolate", "Any $value", func(c *lookupContext, call *function.Call) (value.Value, error) {
		return c.interpolator().value(call.Arg(0))
	})
	define("environment_name", "", func(_ *lookupContext, call *function.Call) (value.Value, error) {
		return value.String(call.Scope.Environment().Name), nil
	})
	define("module_name", "", (*lookupContext).moduleName)
	define("explain", "&block(0)", (*lookupContext).explain)
	define("cached_file_data", "String $path, &block(1)?", (*lookupContext).cachedFileData)
	define("cached_entries", "&block(1, 2)?", (*lookupContext).cachedEntries)
	define("cache", "Any $key, Any $value", func(c *lookupContext, call *function.Call) (value.Value, error) {
		c.source.cache.Set(call.Arg(0), call.Arg(1))
		return call.Arg(1), nil
	})
	define("cache_all", "Hash $entries", func(c *lookupContext, call *function.Call) (value.Value, error) {
		for key, v := range call.Arg(0).(*value.Hash).All() {
			c.source.cache.Set(key, v)
		}
		return value.Undef{}, nil
	})
	define("cache_has_key", "Any $key", func(c *lookupContext, call *function.Call) (value.Value, error) {
		_, found := c.source.cache.Get(call.Arg(0))
		return value.Boolean(found), nil
	})
	define("cached_value", "Any $key", func(c *lookupContext, call *function.Call) (value.Value, error) {
		v, _ := c.source.cache.Get(call.Arg(0))
		return v, nil
	})
	return methods
})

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
	content, err := call.Scope.Environment().ReadCurrent(call.Text(0))
	if err != nil {
		return nil, fmt.Errorf("cached_file_data(): %w", err)
	}
	var v value.Value = value.String(content)
	if call.Block != nil {
		if v, err = call.Block.Call(v); err != nil {
			return nil, err
		}
	}
	if files.byPath == nil {
		files.byPath = value.NewHash(0)
	}
	files.byPath.Put(call.Text(0), v)
	return v, nil
}
