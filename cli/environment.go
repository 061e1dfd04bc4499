package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/internal/terminal"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const defaultEnvironment = "production"

// environmentFlags are Puppet's settings for where code is and how it is read.
type environmentFlags struct {
	extra Options

	name, codeDir, confDir                      string
	environmentPath, modulePath, baseModulePath string
	hieraConfig, strict                         string
	strictVariables, legacySyntax               bool
	verbose, debug, explainRuby, realRuby       bool
}

func (f *environmentFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.name, "environment", defaultEnvironment, "the environment's `name`")
	flags.StringVar(&f.modulePath, "modulepath", "", "`folders` that hold modules, in place of the environment's")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "also show messages of level info")
	flags.BoolVarP(&f.debug, "debug", "d", false, "show messages of every level")
	flags.BoolVar(&f.explainRuby, "explain-ruby", false, "say where each plugin and template ran, how often and for how long")
	flags.BoolVar(&f.realRuby, "real-ruby", false, "run plugins and templates in the installed Ruby, and not in the built-in interpreter")
	f.registerFolders(flags)
	f.registerDialect(flags)
}

func (f *environmentFlags) registerFolders(flags *pflag.FlagSet) {
	flags.StringVar(&f.codeDir, "codedir", defaultCodeDir, "`folder` that holds environments and modules")
	flags.StringVar(&f.confDir, "confdir", defaultConfDir, "`folder` that holds the global hiera.yaml and puppet.conf")
	flags.StringVar(&f.environmentPath, "environmentpath", "", "`folders` that hold environments (default CODEDIR/environments)")
	flags.StringVar(&f.baseModulePath, "basemodulepath", "", "`folders` of modules that all environments share (default CODEDIR/modules)")
	flags.StringVar(&f.hieraConfig, "hiera-config", "", "the global layer's hiera.yaml `file` (default CONFDIR/hiera.yaml)")
}

// registerDialect adds the flags that say how strictly code is read.
func (f *environmentFlags) registerDialect(flags *pflag.FlagSet) {
	flags.StringVar(&f.strict, "strict", "warning", "the `level` of Puppet's strict checks: off, warning or error")
	flags.BoolVar(&f.strictVariables, "strict-variables", false, "make an unknown variable an error")
	flags.BoolVar(&f.legacySyntax, "legacy-syntax", false, "accept node inheritance and hyphens in class names")
}

// sharedOptions returns the options that are the same for every environment.
func (f *environmentFlags) sharedOptions() (lang.Options, error) {
	baseModulePath := cmp.Or(f.baseModulePath, filepath.Join(f.codeDir, "modules"))
	options := lang.Options{
		Name:            f.name,
		BaseModulePath:  filepath.SplitList(baseModulePath),
		HieraConfig:     cmp.Or(f.hieraConfig, filepath.Join(f.confDir, "hiera.yaml")),
		Schemas:         f.extra.allSchemas(),
		Functions:       f.extra.Functions,
		Settings:        processSettings(),
		RealRuby:        f.realRuby,
		OwnFact:         facts.OnDemand(),
		Strict:          f.strict,
		StrictVariables: f.strictVariables,
		LegacySyntax:    f.legacySyntax,
	}
	putConfDir(options.Settings, f.confDir)
	putPuppetServers(options.Settings, f.confDir)
	putPaths(options.Settings, "codedir", f.codeDir)
	putPaths(options.Settings, "environmentpath", f.environmentPath)
	if f.modulePath != "" {
		options.ModulePath = filepath.SplitList(f.modulePath)
	}
	if f.hieraConfig != "" {
		if _, err := os.Stat(f.hieraConfig); err != nil {
			return options, fmt.Errorf("--hiera-config: %w", err)
		}
	}
	return options, nil
}

// options returns the options for the chosen environment. The default one need not exist, so that a manifest can be used
// without any.
func (f *environmentFlags) options() (lang.Options, error) {
	options, err := f.sharedOptions()
	if err != nil {
		return options, err
	}
	environmentPath := cmp.Or(f.environmentPath, filepath.Join(f.codeDir, "environments"))
	putPaths(options.Settings, "environmentpath", environmentPath)
	for _, folder := range filepath.SplitList(environmentPath) {
		dir := filepath.Join(folder, f.name)
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			options.Dir = dir
			return options, nil
		}
	}
	if f.name != defaultEnvironment || f.environmentPath != "" {
		return options, fmt.Errorf("there is no environment '%s' in %s", f.name, environmentPath)
	}
	return options, nil
}

// shows reports whether messages of a level are printed. The level "ruby" is for the messages of --explain-ruby.
func (f *environmentFlags) shows(level string) bool {
	switch level {
	case "debug":
		return f.debug
	case "info":
		return f.verbose || f.debug
	case "ruby":
		return f.explainRuby || f.debug
	}
	return true
}

// logPlainTo returns a function that prints messages which have no file and line.
func (f *environmentFlags) logPlainTo(out io.Writer) func(level, message string) {
	return func(level, message string) {
		if f.shows(level) {
			fmt.Fprintf(out, "%s: %s\n", level, terminal.Escape(message))
		}
	}
}

// logTo returns a function that prints a compile's log messages.
func (f *environmentFlags) logTo(out io.Writer) func(lang.Message) {
	return func(message lang.Message) {
		if f.shows(message.Level) {
			fmt.Fprintln(out, message)
		}
	}
}

// node returns a node whose log messages go to out, filtered by the level that the flags ask for.
func (f *environmentFlags) node(name string, nodeFacts *value.Hash, out io.Writer) lang.Node {
	return lang.Node{Name: name, Facts: nodeFacts, Log: f.logTo(out), Debug: f.shows("debug"), ExplainRuby: f.shows("ruby")}
}
