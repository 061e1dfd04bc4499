package cli

// This file works out the settings that Puppet code reads as $settings::name and Puppet[name].

import (
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
	"github.com/bunraku-project/bunraku/pkg/facts"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// processSettings returns the settings that are the same for every command: the host's name, and the user and group.
func processSettings() *value.Hash {
	settings := value.NewHash(32)
	putText(settings, "certname", facts.HostName())
	account, err := user.Current()
	if err == nil {
		putText(settings, "user", account.Username)
	}
	group, err := user.LookupGroupId(strconv.Itoa(os.Getgid()))
	if err == nil {
		putText(settings, "group", group.Name)
	}
	return settings
}

// putText sets a setting, unless the text is empty.
func putText(settings *value.Hash, name, text string) {
	if text != "" {
		settings.Put(name, value.String(text))
	}
}

// putPaths sets a path or a list of them. They are made absolute, since code may use them from another folder.
func putPaths(settings *value.Hash, name, list string) {
	paths := filepath.SplitList(list)
	for i, path := range paths {
		absolute, err := filepath.Abs(path)
		if err == nil {
			paths[i] = absolute
		}
	}
	putText(settings, name, strings.Join(paths, string(filepath.ListSeparator)))
}

func putConfDir(settings *value.Hash, dir string) {
	putPaths(settings, "confdir", dir)
	putPaths(settings, "config", filepath.Join(dir, "puppet.conf"))
}

// putPuppetServers is for a command that has no server of its own. If puppet.conf cannot be read, the settings are left out,
// so that only code which needs them fails.
func putPuppetServers(codeSettings *value.Hash, confDir string) {
	server, caServer, err := settings.PuppetServers(confDir)
	if err == nil {
		putText(codeSettings, "server", server)
		putText(codeSettings, "ca_server", caServer)
	}
}

// putServerName sets the host of the server, which is also the CA.
func putServerName(settings *value.Hash, host string) {
	putText(settings, "server", host)
	putText(settings, "ca_server", host)
}

// putVarDir sets vardir and the folders below it, unless dir is empty.
func putVarDir(settings *value.Hash, dir string) {
	if dir == "" {
		return
	}
	putPaths(settings, "vardir", dir)
	putPaths(settings, "libdir", filepath.Join(dir, "lib"))
	putPaths(settings, "statedir", filepath.Join(dir, "state"))
}

// putNodeFolders sets the settings that name paths inside a node's vardir.
func putNodeFolders(settings *value.Hash, varDir string) {
	putVarDir(settings, varDir)
	putPaths(settings, "ssldir", filepath.Join(varDir, "ssl"))
	putPaths(settings, "clientbucketdir", filepath.Join(varDir, "clientbucket"))
	putPaths(settings, "lastrunreport", filepath.Join(varDir, "state", "last_run_report.yaml"))
	putPaths(settings, "lastrunfile", filepath.Join(varDir, "state", "last_run_summary.yaml"))
}

// addSettings adds the settings of a run of `bunraku apply`.
func (f *applyFlags) addSettings(settings *value.Hash) {
	putNodeFolders(settings, f.run.VarDir)
	putText(settings, "certname", f.certname)
	putPaths(settings, "lastrunreport", f.run.ReportFile)
	putPaths(settings, "lastrunfile", f.run.SummaryFile)
	settings.Put("noop", value.Boolean(f.run.Noop))
	settings.Put("show_diff", value.Boolean(f.run.ShowDiff))
	settings.Put("tags", value.String(strings.Join(f.run.Tags, ",")))
	settings.Put("skip_tags", value.String(strings.Join(f.run.SkipTags, ",")))
	settings.Put("preprocess_deferred", value.Boolean(f.preprocessDeferred))
}

// codeSettings returns the settings of an agent that reaches the bus at the given addresses. Each run adds its own noop.
func (f *agentFlags) codeSettings(certname string, servers []string) *value.Hash {
	settings := processSettings()
	putConfDir(settings, f.confDir)
	putNodeFolders(settings, f.run.VarDir)
	putPaths(settings, "ssldir", f.identity.SSLDir)
	puppetCertificate := filepath.Join(f.identity.PuppetSSLDir, "certs", certname+".pem")
	if f.identity.PuppetSSLDir != "" && exists(puppetCertificate) {
		putPuppetCertificates(settings, f.identity.PuppetSSLDir, certname)
	}
	putPaths(settings, "csr_attributes", f.identity.CSRAttributes)
	putPaths(settings, "codedir", defaultCodeDir)
	putPaths(settings, "environmentpath", filepath.Join(defaultCodeDir, "environments"))
	putText(settings, "certname", certname)
	putServer(settings, servers)
	if f.run.RunInterval > 0 {
		settings.Put("runinterval", value.Integer(f.run.RunInterval/time.Second))
	}
	settings.Put("onetime", value.Boolean(f.onetime))
	settings.Put("daemonize", value.Boolean(false))
	settings.Put("usecacheonfailure", value.Boolean(f.run.UseCache))
	settings.Put("show_diff", value.Boolean(f.run.ShowDiff))
	settings.Put("tags", value.String(strings.Join(f.run.Tags, ",")))
	settings.Put("skip_tags", value.String(strings.Join(f.run.SkipTags, ",")))
	settings.Put("preprocess_deferred", value.Boolean(f.preprocessDeferred))
	return settings
}

// putPuppetCertificates sets the places of the certificate that a node has from Puppet. Code points other programs to those files,
// and Bunraku's own folder has none in that form.
func putPuppetCertificates(settings *value.Hash, sslDir, certname string) {
	putPaths(settings, "ssldir", sslDir)
	for _, place := range []struct{ setting, path string }{
		{setting: "certdir", path: "certs"},
		{setting: "localcacert", path: "certs/ca.pem"},
		{setting: "hostcert", path: "certs/" + certname + ".pem"},
		{setting: "hostcrl", path: "crl.pem"},
		{setting: "privatedir", path: "private"},
		{setting: "privatekeydir", path: "private_keys"},
		{setting: "hostprivkey", path: "private_keys/" + certname + ".pem"},
		{setting: "publickeydir", path: "public_keys"},
		{setting: "hostpubkey", path: "public_keys/" + certname + ".pem"},
		{setting: "requestdir", path: "certificate_requests"},
	} {
		putPaths(settings, place.setting, filepath.Join(sslDir, place.path))
	}
}

// takenOverSettings returns the settings that an agent would have on this machine, once it has taken over from Puppet's.
func takenOverSettings(confDir, varDir string) *value.Hash {
	var f agentFlags
	f.confDir = confDir
	f.run.VarDir = varDir
	f.run.RunInterval = defaultRunInterval
	f.identity.CSRAttributes = filepath.Join(confDir, "csr_attributes.yaml")
	settings := f.codeSettings(facts.HostName(), []string{facts.HostName()})
	putPuppetCertificates(settings, filepath.Join(confDir, "ssl"), facts.HostName())
	return settings
}

// putServer sets the host of the first address of the bus. Its port is left out, since code would speak HTTPS to it.
func putServer(settings *value.Hash, addresses []string) {
	if len(addresses) == 0 {
		return
	}
	address := addresses[0]
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	parsed, err := url.Parse(address)
	if err == nil {
		putServerName(settings, parsed.Hostname())
		// Code takes an empty list to mean that the setting server is used.
		settings.Put("server_list", value.Array{})
	}
}

// addSettings adds the server's own settings to the settings that come from the compiler's flags.
func (f *serverFlags) addSettings(settings *value.Hash) {
	putVarDir(settings, f.FunctionData)
	putServerName(settings, facts.HostName())
	putServer(settings, f.Servers)
	putServer(settings, f.Advertise)
	putPaths(settings, "cadir", f.CA.Dir)
	switch autosign := f.CA.Autosign; autosign {
	case "true", "false":
		settings.Put("autosign", value.Boolean(autosign == "true"))
	default:
		putPaths(settings, "autosign", autosign)
	}
	putText(settings, "external_nodes", f.compiler.externalNodes)
	if len(f.Compiler.Classifier) > 0 {
		putText(settings, "node_terminus", "exec")
	}
	// With no gateway there is no port, and the number stays 0.
	_, port, _ := net.SplitHostPort(f.Gateway.Listen)
	number, _ := strconv.Atoi(port)
	if number > 0 {
		for _, name := range []string{"serverport", "masterport", "ca_port"} {
			settings.Put(name, value.Integer(number))
		}
	}
}

// devSettings returns the settings that the compiler and the agents of `bunraku dev` share.
func devSettings() *value.Hash {
	settings := processSettings()
	putConfDir(settings, defaultConfDir)
	putServerName(settings, "localhost")
	return settings
}
