package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/internal/node/factfile"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/ruby"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// factFileFlags name the saved facts of another node.
type factFileFlags struct {
	path   string
	legacy bool
}

func (f *factFileFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "facts", "", "the node's facts, in a JSON or YAML `file`")
	flags.BoolVar(&f.legacy, "include-legacy-facts", true, "keep the legacy facts, such as osfamily")
}

func (f *factFileFlags) read() (*value.Hash, error) {
	saved, err := factfile.Read(f.path)
	if err != nil || f.legacy {
		return saved, err
	}
	return factfile.WithoutLegacy(saved), nil
}

// gatherFlags say how to describe this machine.
type gatherFlags struct {
	extra         Options
	externalDirs  []string
	legacy, cloud bool
	// httpsIdentity is set only on an agent.
	httpsIdentity func() (tls.Certificate, []*x509.Certificate, error)
}

func (f *gatherFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.externalDirs, "external-dir", nil, "a `folder` of external facts, in place of the machine's own")
	flags.BoolVar(&f.cloud, "cloud-facts", false, "ask the metadata service of EC2, GCE or Azure")
}

// gather includes the custom and external facts of an environment, if there is one.
func (f *gatherFlags) gather(ctx context.Context, env *lang.Environment, varDir string, log func(level, message string)) (*value.Hash, error) {
	var dirs []string
	var modules map[string]string
	custom := ruby.Facts{Log: log, Inspector: factInspector{f.extra.allTypes()}, HTTPSIdentity: f.httpsIdentity}
	if env != nil {
		modules = env.ModuleDirs()
		custom.LibDirs = env.LibDirs()
		custom.Settings = env.Settings()
		custom.RealRuby = env.UsesRealRuby()
	}
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		dirs = append(dirs, filepath.Join(modules[name], "facts.d"))
	}
	config, err := facts.SystemConfig(varDir)
	if err != nil {
		return nil, err
	}
	facterLib := filepath.SplitList(os.Getenv("FACTERLIB"))
	custom.FactDirs = slices.Concat(facterLib, config.CustomDirs)
	custom.Skip = config.Blocks
	dirs = append(dirs, f.externalDirs...)
	if f.externalDirs == nil {
		dirs = append(dirs, config.ExternalDirs()...)
	}
	return facts.Gather(ctx, facts.Options{
		ExternalDirs: dirs,
		Config:       config,
		NoLegacy:     !f.legacy,
		Cloud:        f.cloud,
		VarDir:       varDir,
		Settings:     custom.Settings,
		Custom:       custom.Gather,
		Warn:         func(message string) { log("warning", message) },
	})
}

// unknownFactWarnings says which facts are unknown, and why.
func unknownFactWarnings(found *value.Hash) []string {
	var warnings []string
	for _, unknown := range value.Unknowns(found) {
		warnings = append(warnings, unknown.Err().Error())
	}
	return warnings
}
