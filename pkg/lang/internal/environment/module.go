package environment

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// Module is a folder on the module path.
type Module struct {
	Name string
	Dir  string
}

// Metadata holds the fields of a module's metadata.json that Bunraku uses.
type Metadata struct {
	// Name has the form "author-module", in lower case.
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (e *Environment) listModules() error {
	e.modules = map[string]*Module{}
	for _, folder := range e.ModulePath {
		folder, err := filepath.Abs(folder)
		if err != nil {
			return err
		}
		entries, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return fmt.Errorf("cannot list the module path: %w", err)
		}
		for _, entry := range entries {
			name := entry.Name()
			dir := filepath.Join(folder, entry.Name())
			isFolder := entry.IsDir() || entry.Type() == fs.ModeSymlink && Exists(dir)
			switch {
			case !isFolder || !e.isModuleName(name):
			case e.modules[name] == nil:
				e.modules[name] = &Module{Name: name, Dir: dir}
			default:
				e.shadowed = append(e.shadowed, &Module{Name: name, Dir: dir})
			}
		}
	}
	return nil
}

func (e *Environment) isModuleName(name string) bool {
	allowed := "abcdefghijklmnopqrstuvwxyz0123456789_"
	if e.LegacySyntax {
		allowed += "-"
	}
	return 'a' <= name[0] && name[0] <= 'z' && strings.Trim(name, allowed) == ""
}

// Module returns the first module of that name on the module path, or nil.
func (e *Environment) Module(name string) *Module { return e.modules[name] }

// Modules returns all modules, by name.
func (e *Environment) Modules() []*Module {
	return slices.SortedFunc(maps.Values(e.modules), func(a, b *Module) int { return strings.Compare(a.Name, b.Name) })
}

// Metadata reads a module's metadata.json. It is empty if there is no such file.
func (e *Environment) Metadata(module *Module) (Metadata, error) {
	path := filepath.Join(module.Dir, "metadata.json")
	return Cached(e, path, func() (Metadata, error) {
		var metadata Metadata
		source, err := ReadSource(path)
		if errors.Is(err, fs.ErrNotExist) {
			return metadata, nil
		}
		if err == nil {
			err = json.Unmarshal([]byte(strings.TrimPrefix(source.Text, ByteOrderMark)), &metadata)
		}
		if err != nil {
			return metadata, fmt.Errorf("cannot read %s: %w", path, err)
		}
		metadata.Name = strings.ToLower(strings.Replace(metadata.Name, "/", "-", 1))
		return metadata, nil
	})
}

// FindFile resolves "module/path" below that module's folder of the given name
// ("files" or "templates"), or takes an absolute path as it is. It reports
// whether the file exists.
func (e *Environment) FindFile(folder, name string) (string, bool) {
	if filepath.IsAbs(name) {
		return name, Exists(name)
	}
	moduleName, relative, _ := strings.Cut(name, "/")
	module := e.Module(moduleName)
	if module == nil || relative == "" {
		return "", false
	}
	path := filepath.Join(module.Dir, folder, relative)
	// The cache's key includes the type of the result, so a type of its own keeps this entry apart from others for the path.
	type presence bool
	found, _ := Cached(e, path, func() (presence, error) {
		e.WillRead(path)
		return presence(Exists(path)), nil
	})
	return path, bool(found)
}

// ModulesWithRuby lists the modules that have a lib folder. The caller must not change the list.
func (e *Environment) ModulesWithRuby() []*Module {
	modules, _ := Cached(e, "lib", func() ([]*Module, error) {
		lacksLib := func(module *Module) bool { return !Exists(filepath.Join(module.Dir, "lib")) }
		return slices.DeleteFunc(e.Modules(), lacksLib), nil
	})
	return modules
}

// ShadowedModules lists the modules that an earlier one of the same name hides. The caller must not change the list.
func (e *Environment) ShadowedModules() []*Module { return e.shadowed }
