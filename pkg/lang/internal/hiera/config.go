package hiera

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// config is a parsed hiera.yaml. It is immutable.
type config struct {
	path             string
	version          int
	levels, defaults []*level
	// hashMerge is the merge that a version 3 configuration sets for hiera_hash(), or nil.
	hashMerge *strategy
}

// level is one entry of a hierarchy.
type level struct {
	name, datadir string
	// kind is data_hash, lookup_key or data_dig, and says how the function is called.
	kind, function string
	options        *value.Hash
	// locator is paths, globs, uris or mapped_paths. It is empty for a function that needs no location.
	locator   string
	locations []string
}

// loadConfig reads and caches a hiera.yaml. It returns nil if there is no such file.
func loadConfig(env *environment.Environment, path string) (*config, error) {
	return environment.Cached(env, path, func() (*config, error) {
		env.WillRead(path)
		source, err := environment.ReadSource(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		document, err := rubyyaml.Load(source, rubyyaml.Options{})
		if err != nil {
			return nil, err
		}
		const inValues = true
		c, err := parseConfig(withoutSymbols(document, inValues))
		if err != nil {
			return nil, diag.ErrorAt(diag.Location{File: path}, "%w", err)
		}
		c.path = path
		return c, nil
	})
}

func parseConfig(document value.Value) (*config, error) {
	root, ok := document.(*value.Hash)
	if !ok {
		if !value.IsUndef(document) {
			return nil, errors.New("a Hiera configuration is a hash, with the keys version and hierarchy")
		}
		root = value.NewHash(0)
	}
	switch version, _ := root.Lookup("version"); version.String() {
	case "5":
		return parseVersion5(root)
	case "4":
		return parseVersion4(root)
	case "", "3":
		return parseVersion3(root)
	default:
		return nil, fmt.Errorf("there is no version %s of Hiera's configuration", version)
	}
}

func checkKeys(hash *value.Hash, where string, allowed ...string) error {
	for name := range hash.All() {
		if !slices.Contains(allowed, name.String()) {
			return fmt.Errorf("%s has no key '%s'%s", where, name, diag.Suggest(name.String(), allowed))
		}
	}
	return nil
}

// field returns the value of a key, which must be of type T. It returns the zero value if the key is not there.
func field[T value.Value](hash *value.Hash, name string) (T, error) {
	v, _ := hash.Lookup(name)
	typed, ok := v.(T)
	if !ok && !value.IsUndef(v) {
		return typed, fmt.Errorf("'%s' must be of type %s, not %s", name, typed.TypeName(), v.TypeName())
	}
	return typed, nil
}

// texts reads a string, or a list of them.
func texts(hash *value.Hash, name string) []string {
	v, _ := hash.Lookup(name)
	var list []string
	for _, element := range value.Flatten(v) {
		if !value.IsUndef(element) {
			list = append(list, element.String())
		}
	}
	return list
}

// text returns the text of a key's value, or "" if the key is not there.
func text(hash *value.Hash, name string) string {
	v, _ := hash.Lookup(name)
	return v.String()
}

func parseVersion5(root *value.Hash) (*config, error) {
	given, err := field[*value.Hash](root, "defaults")
	err = cmp.Or(err,
		checkKeys(root, "the configuration", "version", "defaults", "hierarchy", "default_hierarchy", "plan_hierarchy"),
		checkKeys(given, "'defaults'", "datadir", "options", "data_hash", "lookup_key", "data_dig", "hiera3_backend"))
	if err != nil {
		return nil, err
	}
	defaults := &level{datadir: "data", kind: "data_hash", function: "yaml_data"}
	if err := defaults.readBackend(given); err != nil {
		return nil, fmt.Errorf("'defaults': %w", err)
	}
	c := &config{version: 5}
	if c.levels, err = parseLevels(root, "hierarchy", defaults); err != nil {
		return nil, err
	}
	if _, set := root.Lookup("hierarchy"); !set {
		defaults.name = "Common"
		defaults.locator = "paths"
		defaults.locations = []string{"common.yaml"}
		c.levels = []*level{defaults}
	}
	c.defaults, err = parseLevels(root, "default_hierarchy", defaults)
	return c, err
}

func parseLevels(root *value.Hash, name string, defaults *level) ([]*level, error) {
	entries, err := field[value.Array](root, name)
	var levels []*level
	for i := 0; i < len(entries) && err == nil; i++ {
		entry, _ := entries[i].(*value.Hash)
		l := &level{
			name:     text(entry, "name"),
			datadir:  defaults.datadir,
			kind:     defaults.kind,
			function: defaults.function,
			options:  defaults.options,
		}
		hasSameName := func(other *level) bool { return other.name == l.name }
		switch {
		case l.name == "":
			return nil, fmt.Errorf("entry %d of '%s' must be a hash with a name", i+1, name)
		case slices.ContainsFunc(levels, hasSameName):
			return nil, fmt.Errorf("two levels are named '%s'", l.name)
		}
		err = checkKeys(entry, "it", "name", "datadir", "options", "data_hash", "lookup_key", "data_dig", "hiera3_backend",
			"path", "paths", "glob", "globs", "uri", "uris", "mapped_paths")
		backendErr := l.readBackend(entry)
		locationsErr := l.readLocations(entry)
		if err = cmp.Or(err, backendErr, locationsErr); err != nil {
			return nil, fmt.Errorf("the level '%s': %w", l.name, err)
		}
		levels = append(levels, l)
	}
	return levels, err
}

// onlyOneOf returns which of the keys the hash has, or "".
func onlyOneOf(hash *value.Hash, names ...string) (string, error) {
	isAbsent := func(name string) bool {
		_, found := hash.Lookup(name)
		return !found
	}
	present := slices.DeleteFunc(names, isAbsent)
	if len(present) > 1 {
		return "", fmt.Errorf("only one of %s can be given", strings.Join(present, " and "))
	}
	return strings.Join(present, ""), nil
}

func (l *level) readBackend(entry *value.Hash) error {
	l.datadir = cmp.Or(text(entry, "datadir"), l.datadir)
	options, err := field[*value.Hash](entry, "options")
	if err != nil {
		return err
	}
	if reserved, _ := onlyOneOf(options, "path", "uri"); reserved != "" {
		return fmt.Errorf("the option '%s' is Hiera's own, and cannot be set", reserved)
	}
	l.options = cmp.Or(options, l.options)
	kind, err := onlyOneOf(entry, "data_hash", "lookup_key", "data_dig", "hiera3_backend")
	if kind == "hiera3_backend" {
		return fmt.Errorf("hiera3_backend (%s) is not implemented; use data_hash or lookup_key", text(entry, kind))
	}
	if kind != "" {
		l.kind = kind
		l.function = text(entry, kind)
	}
	return err
}

func (l *level) readLocations(entry *value.Hash) error {
	locator, err := onlyOneOf(entry, "path", "paths", "glob", "globs", "uri", "uris", "mapped_paths")
	if locator == "" {
		return err
	}
	// The keys path, glob and uri are treated as their plurals.
	l.locator = strings.TrimSuffix(locator, "s") + "s"
	l.locations = texts(entry, locator)
	if locator == "mapped_paths" && len(l.locations) != 3 {
		return errors.New("mapped_paths takes three strings: a variable, a name for each of its elements, and a path")
	}
	return nil
}

// builtinLevel makes a level for a back end of versions 3 and 4, which name files without their extension.
func builtinLevel(backend, extension, datadir string, paths []string) (*level, error) {
	functions := map[string]string{"yaml": "yaml_data", "json": "json_data", "hocon": "hocon_data", "eyaml": "eyaml_lookup_key"}
	l := &level{name: backend, datadir: datadir, kind: "data_hash", function: functions[backend], locator: "paths"}
	switch backend {
	case "eyaml":
		l.kind = "lookup_key"
	case "hocon":
		backend = "conf"
	}
	if l.function == "" {
		known := slices.Sorted(maps.Keys(functions))
		return nil, fmt.Errorf("the back end '%s' is not implemented; there are %s", l.name, strings.Join(known, ", "))
	}
	suffix := "." + cmp.Or(extension, backend)
	for _, path := range paths {
		l.locations = append(l.locations, strings.TrimSuffix(path, suffix)+suffix)
	}
	return l, nil
}

func parseVersion4(root *value.Hash) (*config, error) {
	entries, err := field[value.Array](root, "hierarchy")
	if err != nil {
		return nil, err
	}
	if entries == nil {
		entries = value.Array{value.NewHash(2).Put("name", value.String("common")).Put("backend", value.String("yaml"))}
	}
	c := &config{version: 4}
	for _, element := range entries {
		entry, _ := element.(*value.Hash)
		paths := slices.Concat(texts(entry, "paths"), texts(entry, "path"))
		if len(paths) == 0 {
			paths = texts(entry, "name")
		}
		datadir := cmp.Or(text(entry, "datadir"), text(root, "datadir"), "data")
		l, err := builtinLevel(text(entry, "backend"), "", datadir, paths)
		if err != nil {
			return nil, err
		}
		l.name = text(entry, "name")
		c.levels = append(c.levels, l)
	}
	return c, nil
}

func parseVersion3(root *value.Hash) (*config, error) {
	backends := texts(root, "backends")
	paths := texts(root, "hierarchy")
	if backends == nil {
		backends = []string{"yaml"}
	}
	if paths == nil {
		paths = []string{"nodes/%{::trusted.certname}", "common"}
	}
	c := &config{version: 3}
	for _, backend := range backends {
		options, err := field[*value.Hash](root, backend)
		if err != nil {
			return nil, err
		}
		datadir := cmp.Or(text(options, "datadir"), "%{settings::environmentpath}/%{::environment}/hieradata")
		l, err := builtinLevel(backend, text(options, "extension"), datadir, paths)
		if err != nil {
			return nil, err
		}
		l.options = options
		c.levels = append(c.levels, l)
	}
	// What Hiera 3 calls "deeper" is today's deep merge. In its "deep", the lower level wins.
	name := map[string]string{"deep": "reverse_deep", "deeper": "deep"}[text(root, "merge_behavior")]
	options, err := field[*value.Hash](root, "deep_merge_options")
	if name != "" && err == nil {
		merge := options.Clone().Put("strategy", value.String(name))
		c.hashMerge, err = parseStrategy(merge)
	}
	return c, err
}

// withoutSymbols converts Ruby symbols to strings: always in hash keys, and also elsewhere if values is set.
func withoutSymbols(v value.Value, values bool) value.Value {
	switch v := v.(type) {
	case rubyyaml.Symbol:
		if values {
			return value.String(v)
		}
	case value.Array:
		plain := make(value.Array, len(v))
		for i, element := range v {
			plain[i] = withoutSymbols(element, values)
		}
		return plain
	case *value.Hash:
		plain := value.NewHash(v.Len())
		for key, element := range v.All() {
			plain.Set(withoutSymbols(key, true), withoutSymbols(element, values))
		}
		return plain
	}
	return v
}
