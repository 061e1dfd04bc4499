package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/pkg/lang"
)

// functionDataName is the folder, in a server's data folder, that is the vardir of its compiles.
const functionDataName = "function-data"

// formerVardirFlags say where functions kept their data, such as passwords, before the present vardir.
type formerVardirFlags struct {
	// given is nil unless the flag replaces the usual folders.
	given []string
	// puppetVarDir is the vardir that puppet.conf names.
	puppetVarDir string
}

func (f *formerVardirFlags) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.given, "former-vardirs", nil, "`folders` in which functions kept their data before, or '' for none (default those of Puppet and Puppet Server)")
}

// registerPuppetVarDir adds --puppet-vardir, for the commands that read puppet.conf.
func (f *formerVardirFlags) registerPuppetVarDir(flags *pflag.FlagSet) {
	flags.StringVar(&f.puppetVarDir, "puppet-vardir", "", "Puppet's vardir, a `folder` that is added to the default of --former-vardirs (default as in puppet.conf)")
}

// list returns the former vardirs, without the present one. Unless --former-vardirs is given, they are the command's own
// folders and Puppet's usual ones.
func (f *formerVardirFlags) list(present string, own ...string) []string {
	var candidates []string
	// The flag takes commas, and people also write it as they do the module path.
	for _, given := range f.given {
		candidates = append(candidates, filepath.SplitList(given)...)
	}
	if f.given == nil {
		candidates = slices.Concat(own, []string{f.puppetVarDir}, usualFormerVardirs())
	}
	var dirs []string
	for _, candidate := range candidates {
		dir, err := filepath.Abs(candidate)
		if err == nil && candidate != "" && !isSameFolder(dir, present) && !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func usualFormerVardirs() []string {
	// Earlier releases of Bunraku gave Puppet code this folder as its vardir, on every platform.
	dirs := []string{"/opt/puppetlabs/puppet/cache"}
	if runtime.GOOS != "windows" {
		dirs = slices.Insert(dirs, 0, "/opt/puppetlabs/server/data/puppetserver", "/var/lib/puppetserver")
	}
	for _, layout := range settings.SystemLayouts() {
		dirs = append(dirs, layout.Defaults["vardir"])
	}
	home, err := os.UserHomeDir()
	if err == nil && os.Geteuid() != 0 {
		dirs = append(dirs, filepath.Join(home, ".puppetlabs", "opt", "puppet", "cache"), filepath.Join(home, ".puppet", "cache"))
	}
	return dirs
}

// isSameFolder reports whether two paths name one folder, also through links. A folder that does not exist yet is compared by
// its path.
func isSameFolder(absolute, other string) bool {
	if other == "" {
		return false
	}
	otherAbsolute, _ := filepath.Abs(other)
	info, err := os.Stat(absolute)
	otherInfo, otherErr := os.Stat(other)
	bothExist := err == nil && otherErr == nil
	return absolute == otherAbsolute || (bothExist && os.SameFile(info, otherInfo))
}

// previewFlags give a vardir to a command that compiles as a server would, and applies nothing.
type previewFlags struct {
	varDir string
	former formerVardirFlags
}

func (f *previewFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.varDir, "vardir", "", "`folder` in which functions keep data (default that of this machine's server, or else that of bunraku apply)")
	f.former.register(flags)
}

func (f *previewFlags) addTo(options *lang.Options, cmd *cobra.Command) {
	dir := f.varDir
	if dir == "" {
		dir = defaultPreviewVarDir(cmd)
	}
	putVarDir(options.Settings, dir)
	options.FormerVardirs = f.former.list(dir)
}

// open opens the environment that the flags describe, for a command that only shows the results of its code.
func (f *previewFlags) open(cmd *cobra.Command, environment *environmentFlags) (*lang.Environment, error) {
	options, err := environment.options()
	if err != nil {
		return nil, err
	}
	f.addTo(&options, cmd)
	return lang.OpenEnvironment(options)
}

// defaultPreviewVarDir returns the vardir of this machine's server, so that functions find the passwords that they made there
// and do not generate new ones. If that cannot be worked out it returns "", and only code that asks for the vardir fails.
func defaultPreviewVarDir(cmd *cobra.Command) string {
	server, _, err := cmd.Root().Find([]string{"server"})
	if err != nil {
		return ""
	}
	if exists(defaultConfigFile) {
		if err := applySettings(server, "server"); err != nil {
			return ""
		}
	}
	setting := func(name string) string { return server.Flags().Lookup(name).Value.String() }
	switch {
	case setting("function-data-dir") != "":
		return setting("function-data-dir")
	case server.Flags().Changed("nats"):
		return ""
	case exists(setting("datadir")):
		return filepath.Join(setting("datadir"), functionDataName)
	}
	dir, _ := defaultVarDir()
	return dir
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
