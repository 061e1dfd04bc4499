// Package environment finds things in a Puppet environment on disk: its main
// manifest, its modules and their files. It reads and parses each file once,
// and shares the result, immutable, between concurrent compiles.
package environment

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Strictness says how to treat questionable code, as Puppet's strict setting does.
type Strictness string

// The values of the strict setting.
const (
	StrictOff     Strictness = "off"
	StrictWarning Strictness = "warning"
	StrictError   Strictness = "error"
)

// Settings say where an environment is and which dialect it is in.
type Settings struct {
	Name string
	// Dir may be empty, for code that stands alone.
	Dir string
	// ModulePath, if not nil, replaces the modulepath setting of environment.conf.
	ModulePath     []string
	BaseModulePath []string
	// Manifest, if set, replaces the manifest setting of environment.conf.
	Manifest string
	// HieraConfig is the hiera.yaml of the global layer. It need not exist.
	HieraConfig string
	// ModuleHieraConfigs replaces the hiera.yaml of the modules that it names. An empty path means none.
	ModuleHieraConfigs map[string]string
	// OnRead, if set, is called by [Environment.WillRead] and [Environment.WillGlob].
	OnRead func(path string, isGlob bool)

	Strict          Strictness
	StrictVariables bool
	LegacySyntax    bool
	// FormerVardirs are the folders in which the data of functions was kept before the present vardir.
	FormerVardirs []string
	// OwnFact, if set, returns a fact of the machine that compiles.
	OwnFact func(name string) (value.Value, error)
}

// Environment is safe for concurrent use. It does not notice later changes to a file that it has read.
type Environment struct {
	Settings
	// ConfigVersion is the command that environment.conf names for a catalog's version.
	ConfigVersion string

	modules  map[string]*Module
	shadowed []*Module
	cache    cache
	// texts holds the cachedText of each path that [Environment.ReadCurrent] has read.
	texts sync.Map
}

// Open reads environment.conf and lists the modules.
func Open(settings Settings) (*Environment, error) {
	e := &Environment{Settings: settings}
	// The base module path is relative to the working folder. Paths in environment.conf are relative to the environment.
	e.BaseModulePath = slices.Clone(e.BaseModulePath)
	for i, folder := range e.BaseModulePath {
		var err error
		if e.BaseModulePath[i], err = filepath.Abs(folder); err != nil {
			return nil, err
		}
	}
	if e.Dir != "" {
		if err := e.applyConf(); err != nil {
			return nil, err
		}
	}
	if e.ModulePath == nil {
		e.ModulePath = e.BaseModulePath
	}
	return e, e.listModules()
}

// ManifestFiles returns the main manifest, or the .pp files below it in the order of their paths.
func (e *Environment) ManifestFiles() ([]string, error) {
	info, err := os.Stat(e.Manifest)
	// The default folder may be missing, but a manifest that a setting names may not.
	lacksDefault := errors.Is(err, fs.ErrNotExist) && e.Manifest == filepath.Join(e.Dir, "manifests")
	switch {
	case e.Manifest == "" || lacksDefault:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read the main manifest: %w", err)
	case !info.IsDir():
		return []string{e.Manifest}, nil
	}
	var files []string
	// The separator makes the walk enter a manifest folder that is a link.
	root := e.Manifest + string(filepath.Separator)
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case path != root && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && filepath.Ext(path) == ".pp":
			files = append(files, path)
		}
		return nil
	})
	slices.Sort(files)
	return files, err
}

// Exists reports whether there is a file or folder at path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// ModuleHieraConfig returns the path of a module's hiera.yaml, which need not exist, or "" if the module is to have none.
func (e *Environment) ModuleHieraConfig(module *Module) string {
	if path, isReplaced := e.ModuleHieraConfigs[module.Name]; isReplaced {
		return path
	}
	return filepath.Join(module.Dir, "hiera.yaml")
}
