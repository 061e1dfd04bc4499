package vm

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

func loadingDefinition() Definition {
	return Definition{
		Name: "Kernel",
		Functions: Methods{
			"require":          Func(1, 1, func(c Call) Value { return c.require(c.pathArgument()) }),
			"require_relative": Func(1, 1, func(c Call) Value { return c.require(c.relativePath()) }),
			"load": Func(1, 2, func(c Call) Value {
				if Truthy(c.Arg(1)) {
					c.Refuse("loading a file into a module of its own")
				}
				name := c.pathArgument()
				path, found := c.findFile(name)
				if !found {
					c.raiseLoadError(name)
				}
				c.Load(path)
				return true
			}),
			"autoload": Func(2, 2, func(c Call) Value { return c.addAutoload(c.frame.lexical.innermost()) }),
			"__dir__": Func(0, 0, func(c Call) Value {
				path, err := filepath.EvalSymlinks(c.frame.lexical.program.Source.Name)
				if err != nil {
					c.Refuse("__dir__ in code that is no file's")
				}
				return NewString(filepath.ToSlash(filepath.Dir(path)))
			}),
		},
	}
}

// Path converts the name of a file, which may be a string or have to_path.
func (m *Machine) Path(v Value) string {
	if path, converted := m.TrySend(v, "to_path"); converted {
		v = path
	}
	path := m.Text(v)
	if strings.Contains(path, "\x00") {
		m.Raise("ArgumentError", "path name contains null byte")
	}
	return path
}

func (c Call) pathArgument() string { return c.Path(c.Args[0]) }

func (c Call) relativePath() string {
	path := c.pathArgument()
	if filepath.IsAbs(path) {
		return path
	}
	dir := c.Text(c.Send(c.main, "__dir__"))
	return filepath.Join(dir, path)
}

func (c Call) addAutoload(class *Class) Value {
	name := c.constantName(c.Args[0])
	if _, found := class.constants.get(name); !found {
		class.constants.set(name, &autoload{path: c.Path(c.Args[1])})
		c.constantGeneration++
	}
	return nil
}

// loadPath returns $LOAD_PATH, which is made when it is first read.
func (m *Machine) loadPath() *Array {
	if known, found := m.globals["$LOAD_PATH"]; found {
		return known.(*Array)
	}
	path := NewArray()
	if m.options.LoadPath != nil {
		path = NewStrings(m.options.LoadPath())
	}
	// Real Ruby gives this one array an extra method. The entry makes a call of it a refusal, and not a NoMethodError.
	singleton := m.SingletonClass(path)
	singleton.methods.set("resolve_feature_path", &method{name: "resolve_feature_path", owner: m.core.array, isUnimplemented: true})
	put(&m.globals, "$LOAD_PATH", Value(path))
	return path
}

func (m *Machine) findFile(name string) (path string, found bool) {
	if filepath.IsAbs(name) || strings.HasPrefix(name, "./") || strings.HasPrefix(name, "../") {
		path, err := filepath.Abs(name)
		return path, err == nil && isFile(path)
	}
	for _, dir := range m.loadPath().Items {
		if path := filepath.Join(m.Path(dir), name); isFile(path) {
			return path, true
		}
	}
	return "", false
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// require loads a file once. A standard library needs no loading: its implemented parts are always there, and the rest is
// refused where it is used.
func (m *Machine) require(name string) bool {
	feature := strings.TrimSuffix(name, ".rb")
	if m.library.known.features.has(feature) {
		return false
	}
	if m.library.known.otherFeatures.has(feature) {
		// Nothing says what this library defines, so a use of it could not be told from a mistake.
		m.Refuse("the library %s", feature)
	}
	path := feature + ".rb"
	if !strings.HasPrefix(path, InternalPrefix) {
		var found bool
		if path, found = m.findFile(path); !found {
			m.raiseLoadError(name)
		}
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return m.loadOnce(resolved, path)
		}
	}
	return m.loadOnce(path, path)
}

// loadOnce runs a file unless one of the same identity has been run. A file that raised an exception may be loaded again.
func (m *Machine) loadOnce(identity, path string) bool {
	if failure, started := m.loaded[identity]; started {
		if failure != nil {
			// The file was stopped partway, and its partial definitions must not be mistaken for the whole file's.
			m.Abort(failure)
		}
		return false
	}
	put(&m.loaded, identity, nil)
	defer func() {
		caught := recover()
		if stopped, ok := caught.(abort); ok {
			m.loaded[identity] = stopped.err
		} else if caught != nil {
			delete(m.loaded, identity)
		}
		if caught != nil {
			panic(caught)
		}
	}()
	m.Load(path)
	return true
}

func (m *Machine) raiseLoadError(name string) {
	if m.HasRuby() && !filepath.IsAbs(name) {
		// It may be a gem, which only real Ruby can find.
		m.Refuse("the library %s", name)
	}
	exception := m.NewException("LoadError", "cannot load such file -- "+name)
	SetDetail(exception, "path", NewString(name))
	m.RaiseException(exception)
}

// Load runs a file at the top level.
func (m *Machine) Load(path string) {
	parse := m.options.Parse
	if parse == nil {
		parse = ParseFile
	}
	program, err := parse(path)
	if _, unsupported := errors.AsType[*syntax.UnsupportedError](err); unsupported {
		m.Abort(err)
	}
	if located, ok := errors.AsType[*diag.Error](err); ok && m.HasRuby() {
		// The installed Ruby may know newer syntax than our parser, so it decides whether the file is really invalid.
		m.Abort(diag.ErrorAt(located.Location, "%w", &syntax.UnsupportedError{What: "this syntax: " + located.Message}))
	}
	if err != nil {
		m.Abort(err)
	}
	m.Execute(program)
}

// ParseFile reads and parses a script.
func ParseFile(path string) (*syntax.Program, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return syntax.Parse(&diag.Source{Name: path, Text: string(text)})
}
