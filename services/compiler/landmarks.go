package compiler

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/lang"
)

// landmarks are the files and folders without which an environment still compiles, but to a far smaller catalog:
// Hiera's configuration and data, and the main manifest. If one vanishes, the deploy is taken to be half done.
type landmarks struct {
	// folder is the environment's path with its links resolved.
	folder string
	paths  []string
	// deployed is when r10k had last finished, if ever.
	deployed time.Time
}

func findLandmarks(cfg *Config, dir string, code *lang.Environment) landmarks {
	var found landmarks
	if len(cfg.EnvironmentPath) == 0 {
		// A single folder with no environment path is somebody's working copy, from which anything may be removed.
		return found
	}
	found.folder, _ = filepath.EvalSymlinks(dir)
	found.deployed = readR10K(dir).finished
	for _, path := range []string{filepath.Join(dir, "hiera.yaml"), cfg.Environment.HieraConfig} {
		if path != "" && hasContent(path) {
			found.paths = append(found.paths, path)
		}
	}
	for _, dataDir := range code.DataDirs() {
		if holdsFile(dataDir, "") {
			found.paths = append(found.paths, dataDir)
		}
	}
	if holdsFile(code.ManifestPath(), ".pp") {
		found.paths = append(found.paths, mainManifest)
	}
	return found
}

// mainManifest is listed in place of the main manifest's path, since environment.conf may move the manifest.
const mainManifest = "the main manifest"

// hasContent reports whether a file exists and is not empty. A copy that failed often leaves an empty file.
func hasContent(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}

// holdsFile reports whether a path is a file with content, or a folder that holds such a file whose name has the suffix.
func holdsFile(path, suffix string) bool {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return hasContent(path)
	}
	found := false
	// Errors are ignored, since to a compile a folder that cannot be read holds no file either. The separator at the end makes the walk
	// follow the path if it is a link.
	_ = filepath.WalkDir(path+string(filepath.Separator), func(below string, entry fs.DirEntry, _ error) error {
		isFile := entry != nil && !entry.IsDir()
		if isFile && strings.HasSuffix(below, suffix) && hasContent(below) {
			found = true
			return filepath.SkipAll
		}
		return nil
	})
	return found
}

// checkKept fails if the environment had a landmark that it now lacks. If its link now leads to another folder, that
// is a complete new deploy, and nothing is compared.
func (l landmarks) checkKept(environment string, earlier landmarks) error {
	for _, path := range earlier.paths {
		if l.folder == earlier.folder && !slices.Contains(l.paths, path) {
			return fmt.Errorf("the environment '%s' is still being deployed: %s has vanished or is empty; put it back, or restart the server to go on without it", environment, path)
		}
	}
	return nil
}
