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

// areAllServed reports whether the server could serve every plugin. If not, the cached list must not be reused: raising the
// bucket's limits can make a file available without changing the list's digest.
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
	correct, err := surveyPlugins(root, reply.Files)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(reply.Files)) {
		if source := reply.Files[name]; source.Error != "" {
			n.cfg.Log.Warn().Str("plugin", name).Str("reason", source.Error).Msg("a plugin is not served")
		} else if source.Mode.IsRegular() && !correct[name] {
			if err := copyPlugin(root, name, source, read); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	options := lang.Options{
		Name:              reply.Environment,
		Dir:               dir,
		FormerVardirs:     n.cfg.FormerVardirs,
		AcceptNativeTypes: n.cfg.AcceptNativeTypes,
	}
	options.Functions = n.cfg.Functions
	options.HTTPSIdentity = n.cfg.HTTPSIdentity
	options.Settings = n.cfg.Settings.Clone().Put("noop", value.Boolean(noop))
	for _, t := range n.cfg.Types {
		options.Schemas = append(options.Schemas, t.Schema)
	}
	return lang.OpenEnvironment(options)
}

// pluginSurvey checks the node's copy of the plugins. It goes a folder at a time, since an [os.Root] opens every part of a
// longer path again.
type pluginSurvey struct {
	wanted map[string]api.Source
	// folders holds the folders on the way to wanted files. correct holds the wanted files that need no copying.
	folders, correct map[string]bool
}

// surveyPlugins removes all but the wanted files and the folders that lead to them, and returns the files that are right.
func surveyPlugins(root *os.Root, wanted map[string]api.Source) (correct map[string]bool, err error) {
	s := pluginSurvey{wanted: wanted, folders: map[string]bool{".": true}, correct: map[string]bool{}}
	for name, source := range wanted {
		if isPluginFile(name, source) {
			for dir := path.Dir(name); !s.folders[dir]; dir = path.Dir(dir) {
				s.folders[dir] = true
			}
		}
	}
	return s.correct, s.visit(root, ".")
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
			err = s.visit(inner, name)
			if err := errors.Join(err, inner.Close()); err != nil {
				return err
			}
		case entry.Type().IsRegular() && wanted && isPluginFile(name, source):
			s.correct[name] = keepIfCorrect(dir, entry, source)
		default:
			if err := dir.RemoveAll(entry.Name()); err != nil {
				return fmt.Errorf("%s: %w", dirName, err)
			}
		}
	}
	return nil
}

// keepIfCorrect reports whether a file has the right content, and if so corrects its mode.
func keepIfCorrect(dir *os.Root, entry fs.DirEntry, source api.Source) bool {
	existing, err := dir.ReadFile(entry.Name())
	if err != nil || blob.Digest(existing) != source.Content.SHA256 {
		return false
	}
	info, err := entry.Info()
	if err == nil && info.Mode() == pluginMode(source) {
		return true
	}
	return dir.Chmod(entry.Name(), pluginMode(source)) == nil
}

// pluginMode keeps a plugin private, and executable if its source is, as an external fact must be.
func pluginMode(source api.Source) fs.FileMode { return 0o600 | source.Mode&0o100 }

func copyPlugin(root *os.Root, name string, source api.Source, read func(api.Source) ([]byte, error)) error {
	if runtime.GOOS == "windows" && !utf8.ValidString(name) {
		return errors.New("its name is not UTF-8, and so cannot be that of a file on Windows")
	}
	data, err := read(source)
	if err = errors.Join(err, root.MkdirAll(path.Dir(name), 0o700)); err != nil {
		return err
	}
	// The old copy is removed first, since it may be read-only or a hard link.
	removeErr := root.RemoveAll(name)
	writeErr := root.WriteFile(name, data, pluginMode(source))
	if err := errors.Join(removeErr, writeErr); err != nil {
		return err
	}
	// The umask may have taken bits from the mode.
	return root.Chmod(name, pluginMode(source))
}
