package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
	"github.com/bunraku-project/bunraku/pkg/lang"
)

func (n *node) pluginDir() string { return filepath.Join(n.cfg.VarDir, "plugins") }

func isPluginFile(name string, source bus.Source) bool {
	return source.Error == "" && source.Mode.IsRegular() && fs.ValidPath(name)
}

// areAllServed is false if a file was refused, which a change of the bucket's limits can mend with no change of digest.
func areAllServed(files map[string]bus.Source) bool {
	for _, source := range files {
		if source.Error != "" {
			return false
		}
	}
	return true
}

// syncPlugins makes the node's copy of an environment's plugins exact, and opens it.
// The copy is checked by digest on every run, so an interrupted sync does no harm.
func (n *node) syncPlugins(reply bus.PluginsReply, read func(bus.Source) ([]byte, error)) (*lang.Environment, error) {
	dir := n.pluginDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if err := removeStale(root, reply.Files); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(reply.Files)) {
		if source := reply.Files[name]; source.Error != "" {
			n.cfg.Log.Warn().Str("plugin", name).Str("reason", source.Error).Msg("a plugin is not served")
		} else if source.Mode.IsRegular() {
			if err := copyPlugin(root, name, source, read); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	options := lang.Options{Name: reply.Environment, Dir: dir}
	for _, t := range n.cfg.Types {
		options.Schemas = append(options.Schemas, t.Schema)
	}
	return lang.OpenEnvironment(options)
}

// removeStale removes all but the wanted files and the folders that lead to them.
func removeStale(root *os.Root, wanted map[string]bus.Source) error {
	isDir := map[string]bool{".": true}
	for name, source := range wanted {
		if isPluginFile(name, source) {
			isDir[name] = false
			for dir := path.Dir(name); !isDir[dir]; dir = path.Dir(dir) {
				isDir[dir] = true
			}
		}
	}
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if dir, known := isDir[name]; err != nil || known && (dir && entry.IsDir() || !dir && entry.Type().IsRegular()) {
			return err
		}
		if err := root.RemoveAll(name); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

// copyPlugin reads a file unless root already has it.
func copyPlugin(root *os.Root, name string, source bus.Source, read func(bus.Source) ([]byte, error)) error {
	mode := 0o600 | source.Mode&0o100
	held, err := root.ReadFile(name)
	if err != nil || blob.Digest(held) != source.Content.SHA256 {
		data, err := read(source)
		if err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700)); err != nil {
			return err
		}
		// The old copy may be read-only, or share its content with another name.
		if err := errors.Join(root.RemoveAll(name), root.WriteFile(name, data, mode)); err != nil {
			return err
		}
	}
	return root.Chmod(name, mode)
}
