package deploy

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang"
)

// Validate checks the syntax of the manifests, templates and Hiera data that a compile could read from the folder options.Dir.
// It leaves out tests, examples and plans, which often do not parse. The error joins all the mistakes.
func Validate(options lang.Options) error {
	if err := checkTopLinks(options.Dir); err != nil {
		return err
	}
	code, err := lang.OpenEnvironment(options)
	if err != nil {
		return err
	}
	defer code.Close()
	roots := append(code.DataDirs(), filepath.Join(options.Dir, "hiera.yaml"), code.ManifestPath())
	modules := slices.Sorted(maps.Values(code.ModuleDirs()))
	for _, dir := range append(modules, options.Dir) {
		for _, part := range []string{"manifests", "functions", "types", "templates"} {
			roots = append(roots, filepath.Join(dir, part))
		}
	}
	files := map[string]bool{}
	for _, root := range roots {
		if !strings.HasPrefix(root, options.Dir+string(filepath.Separator)) {
			continue
		}
		isData := root == filepath.Join(options.Dir, "hiera.yaml") || slices.Contains(code.DataDirs(), root)
		if err := addFiles(files, root, isData); err != nil {
			return err
		}
	}
	var mistakes []error
	hasManifest := false
	for _, path := range slices.Sorted(maps.Keys(files)) {
		hasManifest = hasManifest || filepath.Ext(path) == ".pp"
		mistakes = append(mistakes, validateFile(code, path, options))
	}
	if !hasManifest {
		// Such an environment gives each node an empty catalog. It is most likely the wrong folder, or a bare repository.
		return errors.New("the code has no manifest; for a git repository, give --branch")
	}
	return errors.Join(mistakes...)
}

// checkTopLinks refuses a broken link at the top of the code that leads out of it, such as data -> ../../hieradata in a git repository. A
// generation lies deeper than the environment did, and nodes would be compiled without the link's target.
func checkTopLinks(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		target, err := os.Readlink(path)
		if err != nil || filepath.IsAbs(target) || filepath.IsLocal(target) {
			continue
		}
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("the link %s leads out of the code to %s, which a generation cannot reach; make the link absolute", entry.Name(), target)
		}
	}
	return nil
}

// isFile reports whether a path is a regular file, or a link to one.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// addFiles adds the data files (if isData) or the code files at or below a path. The path need not exist.
func addFiles(files map[string]bool, root string, isData bool) error {
	extensions := []string{".pp", ".epp", ".erb"}
	if isData {
		extensions = dataExtensions()
	}
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case slices.Contains(extensions, filepath.Ext(path)) && isFile(path):
			files[path] = true
		}
		return nil
	})
}

func validateFile(code *lang.Environment, path string, options lang.Options) error {
	if slices.Contains(dataExtensions(), filepath.Ext(path)) {
		return code.CheckHieraFile(path)
	}
	_, err := lang.Validate(path, options)
	return err
}

func dataExtensions() []string { return []string{".yaml", ".yml", ".eyaml", ".json"} }
