// Package hiera looks data up as Hiera 5 does, through the global, environment and module layers.
//
// Configurations and data files are parsed once for an environment. Which
// files a hierarchy names depends on the caller's variables, which can differ
// within one compile; so each resolved hierarchy remembers the variables that
// it read, and is resolved again when one of them has changed.
package hiera

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	optionsKey = "lookup_options"
	// maxIndirection bounds how deeply lookups may nest through interpolation.
	maxIndirection = 200
	// lookupSteps is how many steps one lookup counts towards a compile's limit.
	lookupSteps = 30
	// bytesPerStep is how much interpolated text counts as one step.
	bytesPerStep = 64
)

// state holds Hiera's caches for one compile.
type state struct {
	layers  map[string]*layer
	options map[string]*optionTable
	// sources are kept when a hierarchy is resolved again, so that their back ends keep their caches.
	sources map[sourceID]*source
	// pending lists the keys that are being looked up, outermost first.
	pending []string
}

// invocation is one call of lookup, with the lookups that interpolation makes for it.
type invocation struct {
	*state
	scope function.Scope
	pos   diag.Pos
	// overrides come before all data and variables, and defaults after.
	overrides, defaults *value.Hash
	// legacy is set for hiera() and its relatives.
	legacy bool
	// globalOnly limits the search to the global layer.
	globalOnly bool
	// inVersion3 is set while a layer of that version is searched.
	inVersion3  bool
	explanation *Explanation
}

func newInvocation(scope function.Scope, pos diag.Pos) *invocation {
	s := function.State[state](scope)
	if s.layers == nil {
		s.layers = map[string]*layer{}
		s.options = map[string]*optionTable{}
		s.sources = map[sourceID]*source{}
	}
	return &invocation{state: s, scope: scope, pos: pos}
}

// LookupParameter looks up a class parameter, as "class::parameter".
func LookupParameter(scope function.Scope, key string) (value.Value, bool, error) {
	v, err := newInvocation(scope, diag.Pos{}).lookup(key, nil)
	return v, v != nil, err
}

// lookup looks up one key. It returns nil if the key is not found, as do all the functions that it calls.
// If merge is nil, lookup_options choose the strategy.
func (inv *invocation) lookup(text string, merge *strategy) (value.Value, error) {
	k, err := parseKey(text)
	if err != nil || k.root == optionsKey {
		return nil, err
	}
	options, err := inv.optionsFor(k)
	if err != nil {
		return nil, err
	}
	leave := inv.explanation.enter("Looking up %q", text)
	defer leave()
	if merge == nil {
		merge = options.merge
	}
	if merge.name != "first" {
		inv.explanation.note("Merge: %s", merge.name)
	}
	var v value.Value
	err = inv.withCycleCheck(text, func() error {
		v, err = inv.searchLayers(k, merge)
		if v == nil && err == nil {
			v, err = inv.searchDefaultHierarchy(k)
		}
		return err
	})
	if v != nil && err == nil {
		v, err = dig(v, k)
	}
	if v != nil && err == nil && options.convertTo != nil {
		v, err = inv.convert(text, v, options.convertTo)
	}
	inv.explanation.result(v)
	if v == nil || err != nil {
		return v, err
	}
	// As in Puppet, each lookup returns its own copy of any collection, so that changing one in place changes no other.
	return valuetree.Copy(v), nil
}

// withCycleCheck refuses a lookup that needs its own result.
func (inv *invocation) withCycleCheck(name string, search func() error) error {
	if slices.Contains(inv.pending, name) {
		return fmt.Errorf("the data for '%s' needs itself: %s -> %[1]s", name, strings.Join(inv.pending, " -> "))
	}
	if len(inv.pending) == maxIndirection {
		return fmt.Errorf("the data for '%s' goes through more than %d lookups, which is the limit", inv.pending[0], maxIndirection)
	}
	if err := inv.scope.Spend(lookupSteps); err != nil {
		return err
	}
	inv.pending = append(inv.pending, name)
	defer func() { inv.pending = inv.pending[:len(inv.pending)-1] }()
	return search()
}

func (inv *invocation) searchLayers(k key, merge *strategy) (value.Value, error) {
	layers := [...]string{globalLayer, environmentLayer, k.module}
	return merge.mergeAll(k, len(layers), func(i int) (value.Value, error) {
		if layers[i] == "" || inv.globalOnly && i > 0 {
			return nil, nil
		}
		l, err := inv.layer(layers[i])
		if l == nil || err != nil {
			return nil, err
		}
		leave := inv.explanation.enter("%s (%s)", l.title, l.config.path)
		defer leave()
		if inv.legacy && merge.name == "hash" && l.config.hashMerge != nil {
			return inv.searchHierarchy(&l.hierarchy, k, l.config.hashMerge)
		}
		return inv.searchHierarchy(&l.hierarchy, k, merge)
	})
}

// searchDefaultHierarchy searches a module's default_hierarchy, which is used when no layer has the key. Only the
// lookup_options in that hierarchy decide how it merges.
func (inv *invocation) searchDefaultHierarchy(k key) (value.Value, error) {
	if k.module == "" || inv.globalOnly {
		return nil, nil
	}
	l, err := inv.layer(k.module)
	if l == nil || err != nil || len(l.defaults.levels) == 0 {
		return nil, err
	}
	table, err := inv.optionTable("default "+k.module, func() (value.Value, error) {
		return inv.searchHierarchy(&l.defaults, key{text: optionsKey, root: optionsKey}, &strategy{name: "hash"})
	})
	if err != nil {
		return nil, err
	}
	options, err := table.find(k.root)
	if err != nil {
		return nil, err
	}
	leave := inv.explanation.enter("%s, default hierarchy", l.title)
	defer leave()
	return inv.searchHierarchy(&l.defaults, k, options.merge)
}

func (inv *invocation) searchHierarchy(h *hierarchy, k key, merge *strategy) (value.Value, error) {
	outer := inv.inVersion3
	inv.inVersion3 = h.config.version == 3
	defer func() { inv.inVersion3 = outer }()
	levels, err := inv.resolve(h)
	if err != nil {
		return nil, err
	}
	return merge.mergeAll(k, len(levels), func(i int) (value.Value, error) {
		leave := inv.explanation.enter("Level %q", h.levels[i].name)
		defer leave()
		return merge.mergeAll(k, len(levels[i]), func(j int) (value.Value, error) { return inv.read(levels[i][j], k) })
	})
}

// convert applies the convert_to of a key's lookup_options.
func (inv *invocation) convert(name string, v value.Value, convertTo value.Array) (value.Value, error) {
	target := convertTo[0]
	if text, ok := target.(value.String); ok {
		var err error
		if target, err = types.Parse(string(text), inv.scope.ResolveType); err != nil {
			return nil, fmt.Errorf("convert_to in the lookup_options of '%s': %w", name, err)
		}
	}
	inv.explanation.note("Converted to %s", target)
	args := append(value.Array{target, v}, convertTo[1:]...)
	converted, err := inv.scope.Call(inv.pos, "new", args, nil)
	if err != nil {
		return nil, fmt.Errorf("the data for '%s' cannot be converted to %s: %s", name, target, messageOf(err))
	}
	return converted, nil
}

// messageOf drops the place of an error that is about to be given a better one.
func messageOf(err error) string {
	if located, ok := errors.AsType[*diag.Error](err); ok {
		return located.Message
	}
	return err.Error()
}
