package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (n *node) pluginDir() string { return filepath.Join(n.cfg.VarDir, "plugins") }

func isPluginFile(name string, source api.Source) bool {
	return source.Error == "" && source.Mode.IsRegular() && rawtext.IsValidPath(name)
}

// areAllServed is false if a file was refused, which a change of the bucket's limits can mend with no change of digest.
func areAllServed(files map[string]api.Source) bool {
	for _, source := range files {
		if source.Error != "" {
			return false
		}
	}
	return true
}

// syncPlugins makes the node's copy of an environment's plugins exact, and opens it.
// The copy is checked by digest on every run, so an interrupted sync does no harm.
func (n *node) syncPlugins(reply api.PluginsReply, noop bool, read func(api.Source) ([]byte, error)) (*lang.Environment, error) {
	dir := n.pluginDir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	sound, err := surveyPlugins(root, reply.Files)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(reply.Files)) {
		if source := reply.Files[name]; source.Error != "" {
			n.cfg.Log.Warn().Str("plugin", name).Str("reason", source.Error).Msg("a plugin is not served")
		} else if source.Mode.IsRegular() && !sound[name] {
			if err := copyPlugin(root, name, source, read); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	options := lang.Options{Name: reply.Environment, Dir: dir, FormerVardirs: n.cfg.FormerVardirs, AcceptNativeTypes: n.cfg.AcceptNativeTypes}
	options.Functions = n.cfg.Functions
	options.HTTPSIdentity = n.cfg.HTTPSIdentity
	options.Settings = n.cfg.Settings.Clone().Put("noop", value.Boolean(noop))
	for _, t := range n.cfg.Types {
		options.Schemas = append(options.Schemas, t.Schema)
	}
	return lang.OpenEnvironment(options)
}

// pluginSurvey goes through the node's copy a folder at a time, since a root opens every part of a longer path.
type pluginSurvey struct {
	wanted map[string]api.Source
	// folders lead to wanted files, and sound are those files that need nothing more.
	folders, sound map[string]bool
}

// surveyPlugins removes all but the wanted files and the folders that lead to them, and returns the files that are right.
func surveyPlugins(root *os.Root, wanted map[string]api.Source) (sound map[string]bool, err error) {
	s := pluginSurvey{wanted, map[string]bool{".": true}, map[string]bool{}}
	for name, source := range wanted {
		if isPluginFile(name, source) {
			for dir := path.Dir(name); !s.folders[dir]; dir = path.Dir(dir) {
				s.folders[dir] = true
			}
		}
	}
	return s.sound, s.visit(root, ".")
}

func (s pluginSurvey) visit(dir *os.Root, dirName string) error {
	entries, err := fs.ReadDir(dir.FS(), ".")
	if err != nil {
		return fmt.Errorf("%s: %w", dirName, err)
	}
	for _, entry := range entries {
		name := path.Join(dirName, entry.Name())
		switch source, wanted := s.wanted[name]; {
		case entry.IsDir() && s.folders[name]:
			inner, err := dir.OpenRoot(entry.Name())
			if err != nil {
				return fmt.Errorf("%s: %w", dirName, err)
			}
			if err := errors.Join(s.visit(inner, name), inner.Close()); err != nil {
				return err
			}
		case entry.Type().IsRegular() && wanted && isPluginFile(name, source):
			s.sound[name] = keepIfSound(dir, entry, source)
		default:
			if err := dir.RemoveAll(entry.Name()); err != nil {
				return fmt.Errorf("%s: %w", dirName, err)
			}
		}
	}
	return nil
}

// keepIfSound reports whether a file has the right content, and if so sees to its mode.
func keepIfSound(dir *os.Root, entry fs.DirEntry, source api.Source) bool {
	held, err := dir.ReadFile(entry.Name())
	if err != nil || blob.Digest(held) != source.Content.SHA256 {
		return false
	}
	info, err := entry.Info()
	return err == nil && info.Mode() == pluginMode(source) || dir.Chmod(entry.Name(), pluginMode(source)) == nil
}

func pluginMode(source api.Source) fs.FileMode { return 0o600 | source.Mode&0o100 }

func copyPlugin(root *os.Root, name string, source api.Source, read func(api.Source) ([]byte, error)) error {
	if runtime.GOOS == "windows" && !utf8.ValidString(name) {
		return errors.New("its name is not UTF-8, and so cannot be that of a file on Windows")
	}
	data, err := read(source)
	if err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700)); err != nil {
		return err
	}
	// The old copy may be read-only, or share its content with another name.
	if err := errors.Join(root.RemoveAll(name), root.WriteFile(name, data, pluginMode(source))); err != nil {
		return err
	}
	return root.Chmod(name, pluginMode(source))
}
