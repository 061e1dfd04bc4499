package hiera

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
)

// DataDirs returns the folders in which the global layer and the environment's keep their data, whether or not they exist.
// It leaves out a folder whose name depends on the node. It also skips a configuration that cannot be read, since a
// lookup reports that error.
func DataDirs(env *environment.Environment) []string {
	configs := []string{env.HieraConfig}
	if env.Dir != "" {
		configs = append(configs, filepath.Join(env.Dir, "hiera.yaml"))
	}
	var dirs []string
	for _, path := range configs {
		layerConfig, err := loadConfig(env, path)
		if err != nil || layerConfig == nil {
			continue
		}
		for _, l := range layerConfig.levels {
			hasFiles := l.locator != "" && l.locator != "uris"
			dir := joinUnlessAbsolute(filepath.Dir(path), l.datadir)
			if hasFiles && !strings.Contains(l.datadir, "%{") && !slices.Contains(dirs, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
