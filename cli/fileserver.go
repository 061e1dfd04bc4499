package cli

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/internal/identity/nodeidentity"
	"github.com/bunraku-project/bunraku/internal/node/localcontent"
	"github.com/bunraku-project/bunraku/internal/node/remotecontent"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

const fileServerConfigName = "fileserver.conf"

// fileServerFlags say where the files of puppet: addresses are, other than in modules.
type fileServerFlags struct {
	config string
	names  []string
}

func (f *fileServerFlags) registerConfig(flags *pflag.FlagSet) {
	flags.StringVar(&f.config, "fileserverconfig", "", "the `file` that gives the mounts of puppet:/// addresses (default CONFDIR/fileserver.conf)")
}

func (f *fileServerFlags) registerNames(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.names, "fileserver-names", nil, "other `hosts` that mean this server in a puppet://HOST/ address, such as the Puppet Server that it replaces")
}

// configFile returns the path of fileserver.conf. The file must exist, unless it is the default one.
func (f *fileServerFlags) configFile(confDir string) (string, error) {
	if err := checkFileServerConfig(f.config); err != nil {
		return "", err
	}
	return cmp.Or(f.config, filepath.Join(confDir, fileServerConfigName)), nil
}

// checkFileServerConfig refuses a value of --fileserverconfig that names no file, which would pass for a file with no mounts.
func checkFileServerConfig(given string) error {
	if given == "" {
		return nil
	}
	if _, err := os.Stat(given); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--fileserverconfig: there is no file %s", given)
	}
	return nil
}

// addOwnServers adds the names under which nodes already know this server: the names of its bus and its gateway.
func (f *serverFlags) addOwnServers() {
	if host, known := f.Compiler.Environment.Settings.Lookup("server"); known {
		f.Compiler.OwnServers = append(f.Compiler.OwnServers, host.String())
	}
	_, port, err := net.SplitHostPort(f.Gateway.Listen)
	if err != nil {
		return
	}
	names := f.Gateway.Names
	if len(names) == 0 {
		names = []string{f.HostName, "puppet"}
	}
	for _, name := range names {
		address := net.JoinHostPort(strings.Trim(name, "[]"), port)
		f.Compiler.OwnServers = append(f.Compiler.OwnServers, address)
	}
}

// localFiles serves the modules and the mounts of this machine to a run of `bunraku apply`.
func (f *applyFlags) localFiles(env *lang.Environment, certname string) resource.ContentSource {
	modules := env.ModuleDirs()
	moduleDir := func(name string) (string, bool) {
		dir, found := modules[name]
		return dir, found
	}
	mounts := sync.OnceValues(func() (localcontent.Mounts, error) {
		file, err := f.fileServer.configFile(f.environment.confDir)
		if err != nil {
			return localcontent.Mounts{}, err
		}
		return localcontent.ReadMounts(file)
	})
	return localcontent.Serve(moduleDir, mounts, certname)
}

// otherServers returns the client by which a run of `bunraku apply` asks other file servers, with this machine's certificate.
func (f *applyFlags) otherServers(flags *pflag.FlagSet, certname string) *remotecontent.Client {
	identity := func() (tls.Certificate, []*x509.Certificate, error) {
		puppetSSLDir, err := f.findPuppetSSLDir(flags)
		if err != nil {
			return tls.Certificate{}, nil, err
		}
		return nodeidentity.StoredForHTTPS(filepath.Join(f.run.VarDir, "ssl"), puppetSSLDir, certname)
	}
	return remotecontent.NewClient(identity, f.environment.name)
}

// findPuppetSSLDir reads puppet.conf only when another server is asked, so that no other run depends on that setting.
func (f *applyFlags) findPuppetSSLDir(flags *pflag.FlagSet) (string, error) {
	if f.puppetSSLDir != "" {
		return f.puppetSSLDir, nil
	}
	confDir := ""
	if flags.Changed("confdir") {
		confDir = f.environment.confDir
	}
	puppet, err := settings.ReadPuppetAgent(flags, puppetLayouts(), confDir)
	if err != nil {
		return "", err
	}
	return puppet.SSLDir()
}
