package agent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/pkg/lang"
)

// syncPlugins makes the node's copy of its environment's plugins exact, and opens it.
// The copy is checked by digest on every run, so an interrupted sync does no harm.
func (a *Agent) syncPlugins(ctx context.Context) (*lang.Environment, error) {
	reply, err := askCompiler(ctx, func() (bus.PluginsReply, error) { return bus.ListPlugins.Call(ctx, a.caller, bus.PluginsRequest{}) })
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(a.cfg.VarDir, "plugins")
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
			a.cfg.Log.Warn().Str("plugin", name).Str("reason", source.Error).Msg("a plugin is not served")
		} else if source.Mode.IsRegular() {
			if err := (moduleFiles{a.caller, reply.Files}).copyTo(ctx, root, name); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	options := lang.Options{Name: reply.Environment, Dir: dir}
	for _, t := range a.cfg.Types {
		options.Schemas = append(options.Schemas, t.Schema)
	}
	return lang.OpenEnvironment(options)
}

// removeStale removes all but the wanted files and the folders that lead to them.
func removeStale(root *os.Root, wanted map[string]bus.Source) error {
	isDir := map[string]bool{".": true}
	for name, source := range wanted {
		if source.Error == "" && source.Mode.IsRegular() && fs.ValidPath(name) {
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

// copyTo fetches a file unless root already has it.
func (m moduleFiles) copyTo(ctx context.Context, root *os.Root, name string) error {
	source := m.sources[name]
	mode := 0o600 | source.Mode&0o100
	held, err := root.ReadFile(name)
	if sum := sha256.Sum256(held); err != nil || hex.EncodeToString(sum[:]) != source.Content.SHA256 {
		content, err := m.Open(ctx, name)
		if err != nil {
			return err
		}
		data, err := io.ReadAll(content)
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
