package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/services/compiler"
)

// compilerFlags are the server's settings for the compiler.
type compilerFlags struct {
	code                         environmentFlags
	fileServer                   fileServerFlags
	nodeTerminus, externalNodes  string
	agentEnvironment, exportRuns bool
	cfg                          compiler.Config
}

func (f *compilerFlags) register(flags *pflag.FlagSet) {
	f.code.registerFolders(flags)
	f.code.registerDialect(flags)
	f.fileServer.registerConfig(flags)
	f.fileServer.registerNames(flags)
	flags.StringVar(&f.code.name, "environment", defaultEnvironment, "`name` of the environment for nodes that are given none")
	flags.BoolVar(&f.agentEnvironment, "allow-agent-environment", true, "let an agent choose its environment, unless the classifier does")
	flags.StringVar(&f.nodeTerminus, "node-terminus", "", "the `kind` of node classifier: plain or exec (default exec if there is --external-nodes)")
	flags.StringVar(&f.externalNodes, "external-nodes", "none", "the node classifier's `command`, which is given the node's name")
	flags.StringVar(&f.cfg.TrustedExternal, "trusted-external-command", "", "`program`, or folder of programs, that gives $trusted['external']")
	durationFlag(flags, &f.cfg.CommandTimeout, "classifier-timeout", compiler.DefaultCommandTimeout, "how long the classifier or a trusted external command may take")
	durationFlag(flags, &f.cfg.CompileTimeout, "compile-timeout", compiler.DefaultCompileTimeout, "how long one compile may take")
	flags.IntVar(&f.cfg.Workers, "compile-workers", 0, "`number` of catalogs compiled at once (default one for each CPU)")
	flags.IntVar(&f.cfg.MaxEnvironments, "max-environments", compiler.DefaultMaxEnvironments, "`number` of environments kept parsed in memory")
	flags.BoolVar(&f.exportRuns, "export-runs", true, "run the nodes that collect exported resources when those change")
	durationFlag(flags, &f.cfg.ExportDebounce, "export-debounce", compiler.DefaultExportDebounce, "how long exported resources must be unchanged before their collectors run")
	flags.IntVar(&f.cfg.ExportConcurrency, "export-concurrency", compiler.DefaultExportConcurrency, "`number` of nodes that may be running for changed exports at once")
	durationFlag(flags, &f.cfg.ExportExpiry, "export-expiry", compiler.DefaultExportExpiry, "how long the exports of a node that no longer checks in are kept; 0 for ever")
	flags.BoolVar(&f.cfg.DeployRuns, "deploy-runs", false, "after each deploy, run the nodes whose catalogs it changes")
	flags.IntVar(&f.cfg.DeployConcurrency, "deploy-concurrency", compiler.DefaultDeployConcurrency, "`number` of an environment's nodes that may be running for a deploy at once")
	durationFlag(flags, &f.cfg.Settle, "deploy-settle", time.Second, "how long files must stay unchanged after a deploy before they are compiled")
	durationFlag(flags, &f.cfg.DeployPause, "deploy-pause", 30*time.Second, "how long files that have changed since r10k last finished must stay unchanged before they are compiled")
}

// config returns the compiler's configuration, in which the caller must still set Conn and Log.
func (f *compilerFlags) config() (compiler.Config, error) {
	cfg := f.cfg
	var err error
	if cfg.Environment, err = f.code.sharedOptions(); err != nil {
		return cfg, err
	}
	environmentPath := cmp.Or(f.code.environmentPath, filepath.Join(f.code.codeDir, "environments"))
	cfg.EnvironmentPath = filepath.SplitList(environmentPath)
	if cfg.FileServerConfig, err = f.fileServer.configFile(f.code.confDir); err != nil {
		return cfg, err
	}
	cfg.OwnServers = f.fileServer.names
	cfg.Types = f.code.extra.allTypes()
	cfg.IgnoreAgentEnvironment = !f.agentEnvironment
	cfg.NoExportRuns = !f.exportRuns
	// To the compiler, zero means the default and a negative time means for ever.
	if cfg.ExportExpiry == 0 {
		cfg.ExportExpiry = -1
	}
	command := strings.Fields(f.externalNodes)
	hasCommand := len(command) > 0 && f.externalNodes != "none"
	// Ignoring any of these mistakes would give every node an unclassified catalog.
	switch {
	case f.nodeTerminus != "" && f.nodeTerminus != "plain" && f.nodeTerminus != "exec":
		return cfg, fmt.Errorf("--node-terminus is plain or exec, not '%s'", f.nodeTerminus)
	case f.nodeTerminus == "exec" && !hasCommand:
		return cfg, errors.New("--node-terminus exec needs --external-nodes")
	case f.nodeTerminus == "plain" && hasCommand:
		return cfg, errors.New("--external-nodes contradicts --node-terminus plain")
	case hasCommand:
		cfg.Classifier = command
	}
	return cfg, nil
}
