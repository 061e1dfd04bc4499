package plugins

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (h *host) answerEnvironment(q *ruby.Question) (value.Value, error) {
	env := h.bridge.env
	switch q.Operation {
	case "module_directory":
		if module := env.Module(q.Text(0)); module != nil {
			return value.String(module.Dir), nil
		}
		return value.Undef{}, nil
	case "module_names":
		names := value.Array{}
		for _, module := range env.Modules() {
			names = append(names, value.String(module.Name))
		}
		return names, nil
	case "module_path":
		return value.Strings(env.ModulePath...), nil
	case "written_module_path":
		conf, err := environment.ReadConf(q.Text(0))
		if written, isSet := conf["modulepath"]; isSet {
			return value.String(written), nil
		}
		return value.Undef{}, err
	case "find_file":
		if path, found := env.FindFile(q.Text(0), q.Text(1)); found {
			return value.String(path), nil
		}
		return value.Undef{}, nil
	}
	return nil, nil
}

// ownFact answers a function that asks Facter for a fact. The answer is about the machine that compiles, not the node.
func (h *host) ownFact(q *ruby.Question) (value.Value, error) {
	if own := h.bridge.env.OwnFact; own != nil {
		return ruby.AnswerFact(q, own)
	}
	facts, _ := h.scope.Variable("::facts")
	all, _ := facts.(*value.Hash)
	return ruby.AnswerFact(q, func(name string) (value.Value, error) {
		v, _ := all.Lookup(name)
		return v, nil
	})
}

func (h *host) setting(name string) (value.Value, error) {
	v, found := h.scope.Variable("settings::" + name)
	if !found {
		v = value.MissingSetting(name)
	}
	if unknown, ok := v.(value.Unknown); ok {
		return nil, ruby.Fatal{Err: unknown.Err()}
	}
	if name == "vardir" {
		if err := h.bridge.checkFormerVardirs(v.String()); err != nil {
			return nil, ruby.Fatal{Err: err}
		}
	}
	return v, nil
}

// checkFormerVardirs fails if a former vardir has data that the present one lacks. A function would otherwise generate
// that data again, including any passwords.
func (b *Bridge) checkFormerVardirs(vardir string) error {
	if b.vardirChecked.Load() {
		return nil
	}
	for _, former := range b.env.FormerVardirs {
		left, err := firstMissing(former, vardir)
		if err != nil {
			return fmt.Errorf("functions may have kept data, such as passwords, in %s, which cannot be read (%w); "+
				"copy that data to %s, or say with --former-vardirs '' that there is none", former, err, vardir)
		}
		if left != "" {
			return fmt.Errorf("a function kept %s, which is missing from the vardir; copy it to %s, so that what it holds is not made anew",
				filepath.Join(former, left), filepath.Join(vardir, left))
		}
	}
	b.vardirChecked.Store(true)
	return nil
}

// firstMissing returns the first file or folder of a former vardir that the present one lacks, or "". It skips Puppet's own files there.
func firstMissing(former, vardir string) (left string, err error) {
	err = fs.WalkDir(os.DirFS(former), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == "." && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)):
			return fs.SkipAll
		case errors.Is(err, fs.ErrPermission) && hasEntries(filepath.Join(vardir, path)):
			// This process cannot read the folder, but the vardir has a copy, which somebody with the right to read it must have made.
			return fs.SkipDir
		case err != nil || path == ".":
			return err
		case isPuppetsOwn(path) && entry.IsDir():
			return fs.SkipDir
		case isPuppetsOwn(path) || entry.IsDir():
			return nil
		}
		if _, err := os.Lstat(filepath.Join(vardir, path)); err != nil {
			left = outermostMissing(vardir, path)
			return fs.SkipAll
		}
		return nil
	})
	return left, err
}

func hasEntries(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return len(entries) > 0
}

// outermostMissing returns the outermost folder above a path that the vardir lacks, or else the path itself.
func outermostMissing(vardir, path string) string {
	for parent := filepath.Dir(path); parent != "."; parent = filepath.Dir(parent) {
		if _, err := os.Lstat(filepath.Join(vardir, parent)); err != nil {
			path = parent
		}
	}
	return path
}

// isPuppetsOwn recognises the files and folders that Puppet and Puppet Server keep directly in a vardir for themselves.
func isPuppetsOwn(path string) bool {
	own := []string{
		"analytics", "bucket", "classes.txt", "client_data", "client_yaml", "clientbucket", "concat", "devices", "dropsonde", "facts.d",
		"filesync", "jars", "jruby-gems", "lib", "locales", "log", "preview", "public", "reports", "restartcounter", "rrd", "run",
		"server_data", "ssl", "state", "vendored-jruby-gems", "yaml",
	}
	return slices.Contains(own, path) || strings.HasPrefix(path, ".")
}
