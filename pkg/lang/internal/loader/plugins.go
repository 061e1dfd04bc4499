package loader

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
)

// Plugin is a Ruby file of a module, or of the environment if Module is nil.
type Plugin struct {
	Path   string
	Module *environment.Module
}

// RubyType finds the Ruby file of a resource type.
func (l *Loader) RubyType(name string) (Plugin, bool) {
	plugin, found := l.plugins("lib/puppet/type")[name]
	return plugin, found
}

// RubyTypeNames lists the resource types that have a Ruby file, in no order.
func (l *Loader) RubyTypeNames() []string {
	return slices.Collect(maps.Keys(l.plugins("lib/puppet/type")))
}

// These are the folders of functions in Puppet's two APIs.
const (
	modernFunctions = "lib/puppet/functions"
	legacyFunctions = "lib/puppet/parser/functions"
)

// LegacyFunction finds the Ruby file of a function of the older API, even if one of the newer API has the same name.
func (l *Loader) LegacyFunction(name string) (Plugin, bool) {
	plugin, found := l.plugins(legacyFunctions)[name]
	return plugin, found
}

// RubyFunctionNames lists the functions in Ruby whose names have no module in them.
func (l *Loader) RubyFunctionNames() []string {
	names := slices.Collect(maps.Keys(l.plugins(modernFunctions)))
	return slices.AppendSeq(names, maps.Keys(l.plugins(legacyFunctions)))
}

// RubyFunction finds the Ruby file of a function, in either of Puppet's two APIs.
func (l *Loader) RubyFunction(name string) (Plugin, bool) {
	namespace, _, qualified := strings.Cut(name, "::")
	if !qualified {
		plugin, found := l.plugins(modernFunctions)[name]
		if !found {
			plugin, found = l.plugins(legacyFunctions)[name]
		}
		return plugin, found
	}
	plugin := Plugin{Module: l.env.Module(namespace)}
	dir := l.env.Dir
	if plugin.Module != nil {
		dir = plugin.Module.Dir
	}
	plugin.Path = filepath.Join(dir, modernFunctions, strings.ReplaceAll(name, "::", "/")+".rb")
	// A name with these characters could lead to a file outside the folder.
	isPlainName := !strings.ContainsAny(name, `/\.`)
	return plugin, dir != "" && isPlainName && environment.Exists(plugin.Path)
}

// plugins indexes, by name, the Ruby files that stand directly in the given folder of any module.
func (l *Loader) plugins(folder string) map[string]Plugin {
	index, _ := environment.Cached(l.env, folder, func() (map[string]Plugin, error) {
		index := map[string]Plugin{}
		add := func(dir string, module *environment.Module) {
			// Most modules have no such folder.
			entries, _ := os.ReadDir(filepath.Join(dir, folder))
			for _, entry := range entries {
				name, isRuby := strings.CutSuffix(entry.Name(), ".rb")
				if _, taken := index[name]; isRuby && !taken {
					index[name] = Plugin{Path: filepath.Join(dir, folder, entry.Name()), Module: module}
				}
			}
		}
		if l.env.Dir != "" {
			add(l.env.Dir, nil)
		}
		for _, module := range l.env.ModulesWithRuby() {
			add(module.Dir, module)
		}
		if folder == legacyFunctions {
			// Puppet's last resort for these is the lib folder of every module on the path, hidden or not.
			for _, module := range l.env.ShadowedModules() {
				add(module.Dir, module)
			}
		}
		return index, nil
	})
	return index
}
