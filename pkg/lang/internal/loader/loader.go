// Package loader finds the definitions in Puppet code, by name: in the main manifest, or in the file of a module where the name says that
// it should be. Only files that are asked for are parsed, each once.
package loader

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
)

// Loader is safe for concurrent use. A lookup returns nil if nothing has the name.
type Loader struct {
	env *environment.Environment
	// Site returns the main manifest.
	Site func() (*Manifest, error)

	literals frozenLiterals
}

// New returns the loader of an environment. Code, if not nil, replaces the main manifest.
func New(env *environment.Environment, code *diag.Source) *Loader {
	l := &Loader{env: env}
	l.Site = sync.OnceValues(func() (*Manifest, error) { return l.loadSite(code) })
	return l
}

// Options are the dialect in which the environment's code is parsed.
func (l *Loader) Options() syntax.Options { return syntax.Options{Legacy: l.env.LegacySyntax} }

func (l *Loader) loadSite(code *diag.Source) (*Manifest, error) {
	site := newManifest("")
	defer func() { l.literals.add(site.Body) }()
	if code != nil {
		return site, site.add(code, l.Options())
	}
	paths, err := l.env.ManifestFiles()
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		source, err := environment.ReadSource(path)
		if err == nil {
			err = site.add(source, l.Options())
		}
		if err != nil {
			return nil, err
		}
	}
	return site, nil
}

// ErrDefines is for code that cannot be the main manifest of a single compile, since its definitions would stay in the caches.
var ErrDefines = errors.New("the code defines a class, a defined type, a function or a type alias")

// ParseMain parses the main manifest of a single compile.
func (l *Loader) ParseMain(code *diag.Source) (*Manifest, error) {
	main := newManifest("")
	if err := main.add(code, l.Options()); err != nil {
		return nil, err
	}
	if len(main.definitions)+len(main.functions)+len(main.aliases) > 0 {
		return nil, ErrDefines
	}
	return main, nil
}

// Definition finds a class or a defined type; the two share one namespace.
func (l *Loader) Definition(name string) (*Definition, error) {
	return environment.Cached(l.env, name, func() (*Definition, error) {
		found, err := find(l, name, "", func(m *Manifest) *Definition { return m.definitions[name] })
		if found == nil && err == nil {
			found = l.findInPrefixFile(name)
		}
		return found, err
	})
}

// findInPrefixFile looks for a definition in a file whose name is only a prefix of the definition's, such as
// web::site_alias in web/manifests/site.pp. Puppet allows that, and knows the definition once something else has made
// it read the file.
func (l *Loader) findInPrefixFile(name string) *Definition {
	for length := len(name) - 1; length > 0; length-- {
		if candidates := l.candidates(name[:length], ""); len(candidates) > 0 {
			// An error in such a file is ignored, since the file may have nothing to do with this name.
			if manifest, err := l.load(candidates[0]); err == nil && manifest.definitions[name] != nil {
				return manifest.definitions[name]
			}
		}
	}
	return nil
}

// Function finds a function written in Puppet.
func (l *Loader) Function(name string) (*syntax.FunctionDefinition, error) {
	return find(l, name, "functions", func(m *Manifest) *syntax.FunctionDefinition { return m.functions[name] })
}

// SiteFunction finds a function that the main manifest defines. A mistake in that manifest is reported by whatever evaluates it.
func (l *Loader) SiteFunction(name string) *syntax.FunctionDefinition {
	site, err := l.Site()
	if err != nil {
		return nil
	}
	return site.functions[name]
}

// TypeAlias finds a type alias, by its name in lower case.
func (l *Loader) TypeAlias(name string) (*syntax.TypeAlias, error) {
	return find(l, name, "types", func(m *Manifest) *syntax.TypeAlias { return m.aliases[name] })
}

// candidate is a file that may define a name. namespace is the name that the file's path stands for.
type candidate struct{ path, module, namespace string }

// find looks for a definition in the main manifest, and then in the files that its name points to. folder is "functions"
// or "types", or "" for a class or a defined type. pick takes the definition out of a manifest, if it is there.
func find[T any](l *Loader, name, folder string, pick func(*Manifest) *T) (*T, error) {
	site, err := l.Site()
	if err != nil {
		return nil, err
	}
	if found := pick(site); found != nil {
		return found, nil
	}
	for _, candidate := range l.candidates(name, folder) {
		manifest, err := l.load(candidate)
		if err != nil {
			return nil, err
		}
		if found := pick(manifest); found != nil {
			return found, nil
		}
	}
	return nil, nil
}

// candidates lists the files to try, from the most specific to a module's init.pp.
func (l *Loader) candidates(name, folder string) []candidate {
	segments := strings.Split(name, "::")
	// Such a name could lead to a file outside the module.
	if strings.ContainsAny(name, `/\.`) || slices.Contains(segments, "") {
		return nil
	}
	file := func(dir, folder string, segments []string) string {
		return filepath.Join(dir, folder, filepath.Join(segments...)+".pp")
	}
	var candidates []candidate
	if folder != "" && l.env.Dir != "" && (len(segments) == 1 || segments[0] == "environment") {
		candidates = append(candidates, candidate{path: file(l.env.Dir, folder, segments), module: "", namespace: name})
	}
	module := l.env.Module(segments[0])
	if module == nil || folder != "" && len(segments) == 1 {
		return candidates
	}
	if folder != "" {
		candidates = append(candidates, candidate{path: file(module.Dir, folder, segments[1:]), module: module.Name, namespace: name})
	}
	for n := len(segments); n > 1; n-- {
		path := file(module.Dir, "manifests", segments[1:n])
		candidates = append(candidates, candidate{path: path, module: module.Name, namespace: strings.Join(segments[:n], "::")})
	}
	initPath := file(module.Dir, "manifests", []string{"init"})
	return append(candidates, candidate{path: initPath, module: module.Name, namespace: module.Name})
}

// load parses a file, once for all compiles. A file that does not exist gives an empty manifest.
func (l *Loader) load(p candidate) (*Manifest, error) {
	return environment.Cached(l.env, p.path, func() (*Manifest, error) {
		manifest := newManifest(p.module)
		source, err := environment.ReadSource(p.path)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return manifest, nil
		}
		if err == nil {
			err = manifest.add(source, l.Options())
		}
		if err == nil {
			l.literals.add(manifest.Body)
			err = manifest.checkAutoloaded(p.namespace)
		}
		return manifest, err
	})
}

// Template parses an EPP file.
func (l *Loader) Template(path string) (*syntax.Template, error) {
	return environment.Cached(l.env, path, func() (*syntax.Template, error) {
		l.env.WillRead(path)
		source, err := environment.ReadSource(path)
		if err != nil {
			return nil, err
		}
		source.Text = strings.TrimPrefix(source.Text, environment.ByteOrderMark)
		template, err := syntax.ParseTemplate(source, l.Options())
		if err == nil {
			l.literals.add(syntax.Block{template})
		}
		return template, err
	})
}

// NamesNear lists the names to suggest for a mistyped class or defined type.
func (l *Loader) NamesNear(name string) []string {
	var names []string
	if site, err := l.Site(); err == nil {
		names = slices.Collect(maps.Keys(site.definitions))
	}
	moduleName, rest, qualified := strings.Cut(name, "::")
	for _, module := range l.env.Modules() {
		if !qualified {
			names = append(names, module.Name)
			continue
		}
		// The same class may be in another module.
		inModule := module.Name + "::" + rest
		candidates := l.candidates(inModule, "")
		if len(candidates) > 0 && environment.Exists(candidates[0].path) {
			names = append(names, inModule)
		}
	}
	candidates := l.candidates(name, "")
	if qualified && l.env.Module(moduleName) != nil && len(candidates) > 0 {
		folder := filepath.Dir(candidates[0].path)
		// A malformed pattern only means that there are fewer names to suggest.
		siblings, _ := filepath.Glob(filepath.Join(folder, "*.pp"))
		namespace := name[:strings.LastIndex(name, "::")]
		for _, path := range siblings {
			leaf := strings.TrimSuffix(filepath.Base(path), ".pp")
			names = append(names, namespace+"::"+leaf)
		}
	}
	return names
}
