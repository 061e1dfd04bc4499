package ruby

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/rubyworker"
	"github.com/bunraku-project/bunraku/internal/versioncmp"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// factLimit is how long custom facts may take before the one in hand is given up.
const factLimit = 2 * time.Minute

// Facts gathers the custom facts of modules.
type Facts struct {
	// LibDirs are the lib folders of one environment and its modules.
	LibDirs []string
	// Settings are this process's settings, which a fact reads as Puppet[name].
	Settings *value.Hash
	// Log takes messages at Puppet's levels, and at the level "ruby" the name of each file that is run.
	Log func(level, message string)
}

// Gather returns the custom facts, which can read the others. One that could not
// be gathered is a [value.Unknown]. An error means that there is no telling which
// facts are missing, so nothing may be compiled.
func (f Facts) Gather(ctx context.Context, builtIn, external *value.Hash) (*value.Hash, error) {
	paths := f.files()
	if len(paths) == 0 {
		return value.NewHash(0), nil
	}
	found, err := f.run(ctx, paths, builtIn, external)
	if err != nil {
		return nil, err
	}
	hash, _ := found.(*value.Hash)
	return hash, nil
}

func (f Facts) run(ctx context.Context, paths []string, builtIn, external *value.Hash) (value.Value, error) {
	worker, err := rubyworker.Start(rubyworker.Options{LibDirs: f.LibDirs, Limit: factLimit})
	if err != nil {
		return nil, err
	}
	defer worker.Stop()
	for _, path := range paths {
		f.Log("ruby", "a custom fact is written in Ruby ("+path+")")
	}
	return worker.Call(ctx, func(operation string, args value.Array) (value.Value, error) {
		return f.answer(builtIn, operation, args)
	}, "gather_facts", value.Strings(paths...), builtIn, external)
}

// answer gives a fact the little of Puppet that makes sense before a compile.
func (f Facts) answer(builtIn *value.Hash, operation string, args value.Array) (value.Value, error) {
	switch operation {
	case "log":
		f.Log(args[0].String(), args[1].String())
		return value.Undef{}, nil
	case "versioncmp":
		return value.Integer(versioncmp.Compare(args[0].String(), args[1].String(), len(args) > 2 && value.Truthy(args[2]))), nil
	case "variable":
		// The settings that a node knows are those that it has facts for, such as puppet_vardir.
		name := strings.TrimPrefix(args[0].String(), "settings::")
		if setting, known := builtIn.Lookup("puppet_" + name); known {
			return value.Array{setting, value.Boolean(true)}, nil
		}
		return nil, fmt.Errorf("the setting %s is not known to a fact", name)
	}
	return nil, fmt.Errorf("'%s' needs a compile, and a fact has none", operation)
}

func (f Facts) files() []string {
	var paths []string
	for _, lib := range f.LibDirs {
		// Most modules have no such folder.
		entries, _ := os.ReadDir(filepath.Join(lib, "facter"))
		if len(entries) == 0 || isStdlib(filepath.Dir(lib)) {
			continue
		}
		for _, entry := range entries {
			if filepath.Ext(entry.Name()) == ".rb" {
				paths = append(paths, filepath.Join(lib, "facter", entry.Name()))
			}
		}
	}
	return paths
}

// isStdlib recognises the one module whose facts are built in.
func isStdlib(moduleDir string) bool {
	var metadata struct{ Name string }
	data, err := os.ReadFile(filepath.Join(moduleDir, "metadata.json"))
	return err == nil && json.Unmarshal(data, &metadata) == nil && strings.ReplaceAll(metadata.Name, "/", "-") == "puppetlabs-stdlib"
}
