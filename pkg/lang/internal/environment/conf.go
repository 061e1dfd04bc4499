package environment

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

// applyConf fills in the settings that were not given, from environment.conf or its defaults.
func (e *Environment) applyConf() error {
	dir, err := filepath.Abs(e.Dir)
	if err != nil {
		return err
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no environment '%s': %s is not a folder", e.Name, e.Dir)
	}
	e.Dir = dir
	conf, err := ReadConf(dir)
	if err != nil {
		return err
	}
	for name, setting := range conf {
		conf[name] = os.Expand(setting, e.confVariable)
	}
	if e.Manifest == "" {
		e.Manifest = e.absolute(cmp.Or(conf["manifest"], "manifests"))
	}
	if e.ModulePath == nil {
		entries := append([]string{"modules"}, e.BaseModulePath...)
		if modulePath, set := conf["modulepath"]; set {
			entries = filepath.SplitList(modulePath)
		}
		e.ModulePath = e.expandModulePath(entries)
	}
	e.ConfigVersion = conf["config_version"]
	return nil
}

func (e *Environment) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(e.Dir, path)
}

func (e *Environment) expandModulePath(entries []string) []string {
	folders := []string{}
	for _, entry := range entries {
		switch {
		case entry == "":
		case strings.ContainsAny(entry, "*?["):
			e.WillGlob(e.absolute(entry))
			// A malformed pattern matches nothing, like a folder that is not there.
			matches, _ := filepath.Glob(e.absolute(entry))
			folders = append(folders, matches...)
		default:
			folders = append(folders, e.absolute(entry))
		}
	}
	return folders
}

// ReadConf returns the settings in a folder's environment.conf, with their variables as they are written. The file need not exist.
func ReadConf(dir string) (map[string]string, error) {
	path := filepath.Join(dir, "environment.conf")
	source, err := ReadSource(path)
	if errors.Is(err, fs.ErrNotExist) {
		return map[string]string{}, nil
	}
	if err != nil {
		return nil, err
	}
	conf := map[string]string{}
	for i, line := range strings.Split(strings.TrimPrefix(source.Text, ByteOrderMark), "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == '[' {
			continue
		}
		name, setting, found := strings.Cut(line, "=")
		if !found {
			return nil, diag.ErrorAt(diag.Location{File: path, Line: i + 1, Text: line}, "expected a line of the form setting = value")
		}
		setting = strings.TrimSpace(setting)
		setting = strings.Trim(setting, `"'`)
		conf[strings.TrimSpace(name)] = setting
	}
	return conf, nil
}

// confVariable returns the value of a variable in environment.conf. An unknown variable stays as it was written.
func (e *Environment) confVariable(name string) string {
	switch name {
	case "basemodulepath":
		return strings.Join(e.BaseModulePath, string(filepath.ListSeparator))
	case "environment":
		return e.Name
	case "environmentpath":
		return filepath.Dir(e.Dir)
	case "codedir":
		return filepath.Dir(filepath.Dir(e.Dir))
	}
	return "$" + name
}
