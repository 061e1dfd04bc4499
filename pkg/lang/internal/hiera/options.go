package hiera

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// keyOptions are the lookup_options of one key.
type keyOptions struct {
	merge *strategy
	// convertTo is a type and further arguments for new(), or nil.
	convertTo value.Array
}

// optionTable is the lookup_options of all layers, merged.
type optionTable struct {
	all      *value.Hash
	patterns []*rubyregexp.Regexp
	// none holds the options of a key that has no entry.
	none keyOptions
}

func (inv *invocation) optionsFor(k key) (keyOptions, error) {
	name := k.module
	module := k.module
	if inv.globalOnly {
		name = globalLayer
		module = ""
	}
	table, err := inv.optionTable(name, func() (value.Value, error) {
		if err := inv.checkModuleOptions(module); err != nil {
			return nil, err
		}
		return inv.searchLayers(key{text: optionsKey, root: optionsKey, module: module}, &strategy{name: "hash"})
	})
	if err != nil {
		return keyOptions{}, err
	}
	return table.find(k.root)
}

// checkModuleOptions keeps a module from setting options for the keys of other modules.
func (inv *invocation) checkModuleOptions(module string) error {
	if module == "" {
		return nil
	}
	l, err := inv.layer(module)
	if l == nil || err != nil {
		return err
	}
	own, err := inv.searchHierarchy(&l.hierarchy, key{text: optionsKey, root: optionsKey}, &strategy{name: "hash"})
	hash, _ := own.(*value.Hash)
	for name := range hash.All() {
		plainName := strings.TrimPrefix(name.String(), "^")
		if !strings.HasPrefix(plainName, module+"::") {
			return fmt.Errorf("the lookup_options of the module %s may name only keys that start with '%[1]s::', and '%s' does not", module, name)
		}
	}
	return err
}

// optionTable reads lookup_options only once in a compile, as Puppet does.
func (inv *invocation) optionTable(name string, search func() (value.Value, error)) (*optionTable, error) {
	if table := inv.options[name]; table != nil {
		return table, nil
	}
	// Interpolation within the options may look keys up; those lookups see no options.
	table := &optionTable{none: keyOptions{merge: &strategy{name: "first"}}}
	inv.options[name] = table
	explanation := inv.explanation
	if !explanation.coversOptions() {
		inv.explanation = nil
	}
	leave := inv.explanation.enter("Looking up %q", optionsKey)
	v, err := search()
	leave()
	inv.explanation = explanation
	if err == nil {
		err = table.fill(inv.scope.Environment(), v)
	}
	if err != nil {
		delete(inv.options, name)
	}
	return table, err
}

func (t *optionTable) fill(env *environment.Environment, v value.Value) error {
	all, isHash := v.(*value.Hash)
	t.all = all
	if !isHash && v != nil && !value.IsUndef(v) {
		return fmt.Errorf("lookup_options must be a hash, not a value of type %s", v.TypeName())
	}
	for name := range t.all.All() {
		if strings.HasPrefix(name.String(), "^") {
			pattern, err := env.Regexp(name.String(), 0)
			if err != nil {
				return fmt.Errorf("the pattern '%s' in lookup_options: %w", name, err)
			}
			t.patterns = append(t.patterns, pattern)
		}
	}
	return nil
}

// find returns the options of a key. Its own entry comes first, and then the first pattern that matches it.
func (t *optionTable) find(root string) (keyOptions, error) {
	entry, found := t.all.Lookup(root)
	for i := 0; i < len(t.patterns) && !found; i++ {
		var err error
		if found, err = t.patterns[i].MatchString(root); err != nil {
			return t.none, err
		}
		entry, _ = t.all.Lookup(t.patterns[i].Source())
	}
	if !found || value.IsUndef(entry) {
		return t.none, nil
	}
	hash, ok := entry.(*value.Hash)
	if !ok {
		return t.none, fmt.Errorf("the lookup_options of '%s' must be a hash, such as {merge: deep}", root)
	}
	options := t.none
	merge, _ := hash.Lookup("merge")
	if s, err := parseStrategy(merge); err != nil {
		return options, fmt.Errorf("the lookup_options of '%s': %w", root, err)
	} else if s != nil {
		options.merge = s
	}
	convertTo, _ := hash.Lookup("convert_to")
	switch convertTo := convertTo.(type) {
	case value.Undef:
	case value.Array:
		if len(convertTo) > 0 {
			options.convertTo = convertTo
		}
	default:
		options.convertTo = value.Array{convertTo}
	}
	return options, nil
}
