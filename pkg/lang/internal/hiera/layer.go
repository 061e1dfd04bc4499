package hiera

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyglob"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// A module's layer is named after the module. The angle brackets keep these two names from matching any module.
const (
	globalLayer      = "<global>"
	environmentLayer = "<environment>"
)

// layer is a hiera.yaml as one compile sees it.
type layer struct {
	title               string
	config              *config
	hierarchy, defaults hierarchy
}

// hierarchy is a list of levels, with the sources that they were last resolved to.
type hierarchy struct {
	config  *config
	module  string
	levels  []*level
	sources [][]*source
	// read lists the variables on which the sources depend.
	read []variableRead
}

// variableRead is a variable that a hierarchy has interpolated, with the value that it had.
type variableRead struct {
	variable key
	value    value.Value
}

// layer returns the global layer, the environment's or a module's. It returns nil if the layer has no configuration.
func (inv *invocation) layer(name string) (*layer, error) {
	if l, known := inv.layers[name]; known {
		return l, nil
	}
	env := inv.scope.Environment()
	title := "Global layer"
	path := env.HieraConfig
	module := ""
	switch found := env.Module(name); {
	case name == globalLayer:
	case name == environmentLayer && env.Dir != "":
		title = "Environment layer"
		path = filepath.Join(env.Dir, "hiera.yaml")
	case found != nil:
		title = "Module " + name
		path = env.ModuleHieraConfig(found)
		module = name
	default:
		path = ""
	}
	c, err := loadConfig(env, path)
	if err != nil {
		return nil, err
	}
	var l *layer
	switch {
	case c == nil:
	case c.version == 3 && name != globalLayer:
		inv.scope.Log(inv.pos, "warning", path+" is ignored: only the global layer can have version 3 of Hiera's configuration")
	case len(c.defaults) > 0 && module == "":
		return nil, diag.ErrorAt(diag.Location{File: path}, "only a module can have a default_hierarchy")
	default:
		l = &layer{
			title:     title,
			config:    c,
			hierarchy: hierarchy{config: c, module: module, levels: c.levels},
			defaults:  hierarchy{config: c, module: module, levels: c.defaults},
		}
	}
	inv.layers[name] = l
	return l, nil
}

// resolve returns the sources of each level, for the caller's variables.
func (inv *invocation) resolve(h *hierarchy) ([][]*source, error) {
	if h.sources != nil && inv.unchanged(h.read) {
		return h.sources, nil
	}
	in := interpolator{invocation: inv, inConfig: true}
	sources := make([][]*source, len(h.levels))
	for i, l := range h.levels {
		var err error
		if sources[i], err = in.sourcesOf(h, l); err != nil {
			return nil, diag.ErrorAt(diag.Location{File: h.config.path}, "the level '%s': %w", l.name, err)
		}
	}
	h.sources = sources
	h.read = in.read
	return sources, nil
}

// unchanged reports whether the variables still have the values that were read.
func (inv *invocation) unchanged(read []variableRead) bool {
	for _, earlier := range read {
		if now, _, err := inv.variable(earlier.variable); err != nil || !value.Identical(now, earlier.value) {
			return false
		}
	}
	return true
}

// sourcesOf returns a source for each location of a level, reusing those that this compile already has.
func (in *interpolator) sourcesOf(h *hierarchy, l *level) ([]*source, error) {
	options, err := in.value(l.options.Clone())
	if err != nil {
		return nil, err
	}
	sourceLocations, err := in.sourceLocations(filepath.Dir(h.config.path), l)
	if err != nil {
		return nil, err
	}
	sources := make([]*source, len(sourceLocations))
	for i, location := range sourceLocations {
		id := sourceID{level: l, location: location, options: options.String()}
		if in.sources[id] == nil {
			in.sources[id] = newSource(in.scope.Environment(), id, h.module, options.(*value.Hash))
		}
		sources[i] = in.sources[id]
	}
	return sources, nil
}

// sourceLocations returns the paths or URIs of a level, or one empty location if it needs none.
func (in *interpolator) sourceLocations(root string, l *level) ([]string, error) {
	if l.locator == "" {
		return []string{""}, nil
	}
	names, err := in.locations(l)
	if err != nil || l.locator == "uris" {
		return names, err
	}
	datadir, err := in.text(l.datadir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, name := range names {
		dir := joinUnlessAbsolute(root, datadir)
		path := joinUnlessAbsolute(dir, name)
		if l.locator != "globs" {
			paths = append(paths, path)
			continue
		}
		type matches []string
		found, _ := environment.Cached(in.scope.Environment(), path, func() (matches, error) {
			in.scope.Environment().WillGlob(path)
			return slices.DeleteFunc(rubyglob.Glob(path), isFolder), nil
		})
		paths = append(paths, found...)
	}
	return paths, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func joinUnlessAbsolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (in *interpolator) locations(l *level) (names []string, err error) {
	if l.locator == "mapped_paths" {
		variable, name, template := l.locations[0], l.locations[1], l.locations[2]
		return in.mappedPaths(variable, name, template)
	}
	names = make([]string, len(l.locations))
	for i := 0; i < len(names) && err == nil; i++ {
		names[i], err = in.text(l.locations[i])
	}
	return names, err
}

// mappedPaths interpolates a template once for each element of a variable, with that element under the given name.
func (in *interpolator) mappedPaths(variable, name, template string) ([]string, error) {
	collection, err := in.readVariable(variable)
	if err != nil {
		return nil, err
	}
	var elements value.Array
	switch collection := collection.(type) {
	case value.Undef:
	case value.String:
		elements = value.Array{collection}
	case value.Array:
		elements = collection
	case *value.Hash:
		elements = collection.Pairs()
	default:
		return nil, fmt.Errorf("mapped_paths needs '%s' to be an array or a string, not of type %s", variable, collection.TypeName())
	}
	defer func() { in.local = nil }()
	paths := make([]string, len(elements))
	for i := 0; i < len(paths) && err == nil; i++ {
		in.local = value.NewHash(1).Put(name, elements[i])
		paths[i], err = in.text(template)
	}
	return paths, err
}
