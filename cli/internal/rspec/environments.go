package rspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// maxEnvironments is how many stay parsed. Examples that follow each other nearly always share one.
const maxEnvironments = 8

// environmentOptions are the settings of a suite that decide which code is loaded, and how it is read.
type environmentOptions struct {
	Name               string            `json:"name"`
	ModulePath         []string          `json:"module_path"`
	HieraConfig        string            `json:"hiera_config"`
	ModuleHieraConfigs map[string]string `json:"module_hiera_configs"`
	Strict             string            `json:"strict"`
	StrictVariables    bool              `json:"strict_variables"`
	PretendWindows     bool              `json:"pretend_windows"`
	// Types are the resource types that Puppet could load. Some that are built in here, such as cron, it takes from a module.
	Types []string `json:"types"`
	// Code is set for an environment whose main manifest defines something.
	Code string `json:"code"`
}

// environments keeps the environments that a suite has used.
type environments struct {
	shared lang.Options
	open   *lru.Cache[string, *openEnvironment]
}

// openEnvironment notices when an example has rewritten a file of data that an earlier one read.
type openEnvironment struct {
	*lang.Environment
	mutex sync.Mutex
	// states holds the state of each path or pattern at the time when it was read.
	states map[readPath]string
}

type readPath struct {
	path   string
	isGlob bool
}

func newEnvironments(shared lang.Options) *environments {
	// This fails only for a size below one.
	open, _ := lru.NewWithEvict(maxEnvironments, func(_ string, e *openEnvironment) { e.Close() })
	return &environments{shared: shared, open: open}
}

func (e *environments) close() { e.open.Purge() }

// use runs a trial, which is the compile of one example, in the environment that all trials with those options share. Code that
// defines something gets an environment of its own.
func (e *environments) use(options environmentOptions, trial lang.Trial, run func(*lang.Environment, lang.Trial) error) error {
	env, err := e.get(options)
	if err == nil {
		err = run(env, trial)
	}
	if !errors.Is(err, lang.ErrDefines) {
		return err
	}
	options.Code = trial.Code
	trial.Code = ""
	if env, err = e.get(options); err != nil {
		return err
	}
	return run(env, trial)
}

func (e *environments) get(wanted environmentOptions) (*lang.Environment, error) {
	key, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	if known, found := e.open.Get(string(key)); found && known.isCurrent() {
		return known.Environment, nil
	}
	e.open.Remove(string(key))
	opened := &openEnvironment{states: map[readPath]string{}}
	options := e.shared
	options.Name = wanted.Name
	options.ModulePath = append([]string{}, wanted.ModulePath...)
	options.HieraConfig = wanted.HieraConfig
	options.ModuleHieraConfigs = wanted.ModuleHieraConfigs
	options.Strict = wanted.Strict
	options.StrictVariables = wanted.StrictVariables
	options.PretendWindows = wanted.PretendWindows
	puppetLacks := func(schema *resource.Schema) bool { return !slices.Contains(wanted.Types, schema.Name) }
	options.Schemas = slices.DeleteFunc(slices.Clone(options.Schemas), puppetLacks)
	options.Code = wanted.Code + "\n"
	options.OnRead = opened.note
	if opened.Environment, err = lang.OpenEnvironment(options); err != nil {
		return nil, err
	}
	e.open.Add(string(key), opened)
	return opened.Environment, nil
}

func (e *openEnvironment) note(path string, isGlob bool) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	read := readPath{path: path, isGlob: isGlob}
	if _, known := e.states[read]; !known {
		e.states[read] = read.state()
	}
}

func (e *openEnvironment) isCurrent() bool {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for read, state := range e.states {
		if read.state() != state {
			return false
		}
	}
	return true
}

// state returns a fingerprint that changes when the file changes, or when the pattern matches different files.
func (r readPath) state() string {
	if r.isGlob {
		return fmt.Sprint(filepath.Glob(r.path))
	}
	// Examples follow each other so quickly that a file's size and time may both stay the same.
	contents, err := os.ReadFile(r.path)
	return fmt.Sprint(err, string(contents))
}
