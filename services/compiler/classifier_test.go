//go:build unix

package compiler

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/fleet/inventory"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/internal/testkit/fleettest"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/services/bucket"
)

func TestTheClassifier(t *testing.T) {
	const code = `class a($p = 'default') { notify { "a ${p}": } } class b { notify { 'b': } } notify { "${environment} ${getvar('role')}": }`
	s := startSite(t, map[string]string{"envs/production/manifests/site.pp": code, "envs/test/manifests/site.pp": code},
		func(dir string, c *Config, _ *bucket.Config) {
			c.Classifier, c.CommandTimeout = []string{"/bin/sh", filepath.Join(dir, "enc")}, 2*time.Second
		})
	for _, c := range [][2]string{
		{`echo '--- {}'`, "test "},
		{`echo "{classes: [b, a], parameters: {role: $1}}"; echo chatter >&2`, "test web; b; a default"},
		{`echo '{classes: {b: , a: {p: 010}}, other: 1}'`, "test ; a 8; b"},
		{`printf ':classes:\n- :b\n:parameters:\n  :role: :db\n:environment: production'`, "production db; b"},
		{`echo '{classes: , parameters: {environment: production}, environment: }'`, "test "},
		{`echo '{classes: [b]}'; echo hunter2 >&2; exit 3`, "error: ended with status 3"},
		{`echo '{classes: [b]}'; kill -9 $$`, "error: the node classifier failed for web"},
		{`echo '{classes: [b]}'; exec sleep 600`, "error: timed out"},
		{`exec yes`, "error: more than 8 MiB"},
		{`echo`, "error: does not know the node"},
		{`echo ---`, "error: not a YAML hash"},
		{`echo '[b]'`, "error: not a YAML hash"},
		{`echo '{classes: [b'`, "error: its output:"},
		{`echo 'error: no database'`, "error: has none of classes"},
		{`echo 'classes: b'`, "error: neither a list nor a hash"},
		{`echo 'classes: [{a: {p: 1}}]'`, "error: is not a name"},
		{`echo 'classes: {a: [1]}'`, "error: the parameters of its class a"},
		{`echo 'classes: [missing]'`, "error: from the node classifier"},
		{`echo 'parameters: [1]'`, "error: its parameters are not a hash"},
		{`echo 'environment: ../envs/test'`, "error: cannot name an environment"},
		{`echo 'environment: missing'`, "error: there is no environment 'missing'"},
	} {
		bustest.Check(t, os.WriteFile(s.path("enc"), []byte(c[0]), 0o644))
		s.expect("test", c[1])
	}
	s.shell(`echo 'echo environment: production' > enc`)
	if plugins, err := api.ListPlugins.Call(s.Ctx, s.web, api.PluginsRequest{Environment: "test"}); err != nil || plugins.Environment != "production" {
		t.Errorf("the plugins are of %q, %v", plugins.Environment, err)
	}
}

// The order is that of Puppet 7.23.
func TestClassifiedClassesFollowTheManifestsDefinedResources(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": `define d { notify { $title: } } d { 'top': } node default { d { 'node': } }
			class a { d { 'inner': } notify { "a ${defined(Notify[top])}": } } class b($p) { notify { 'b': } }`,
	}, func(_ string, c *Config, _ *bucket.Config) {
		c.Classifier = []string{"/bin/sh", "-c", "echo 'classes: {a: , b: {p: 1}}'"}
	})
	s.expect("", "top; node; b; a true; inner")
}

func TestTrustedComesFromTheCertificate(t *testing.T) {
	const node, code = "web.example.com", `notify { "${trusted} ${server_facts['serverversion']} ${serverversion} ${server_facts['environment']}": }`
	f := fleettest.Start(t)
	dir := writeTree(t, map[string]string{"manifests/site.pp": code, "external/cmdb.sh": "#!/bin/sh\necho \"[\\\"$1\\\"]\"", "external/README": ""})
	bustest.Check(t, os.Chmod(filepath.Join(dir, "external/cmdb.sh"), 0o755))
	s, err := Start(f.Ctx, Config{
		Conn: f.Connect(api.RoleService, "compiler"), Log: f.Log, TrustedExternal: filepath.Join(dir, "external"),
		Environment: lang.Options{Dir: dir, Schemas: providers.Schemas()},
	})
	bustest.Check(t, err)
	defer s.Stop()
	f.Enrol(node, api.Extension{Name: "pp_role", Value: "web"})
	reply, err := api.CompileCatalog.Call(f.Ctx, rpc.NodeCaller(f.Connect(api.RoleNode, node), node), request("",
		`{"trusted":{"extensions":{"pp_role":"db"}},"server_facts":{"environment":"x"},"serverversion":"0","environment":"x","clientcert":"db"}`))
	bustest.Check(t, err)
	want := "{authenticated => remote, certname => web.example.com, extensions => {pp_role => web}, hostname => web, domain => example.com, " +
		"external => {cmdb => [web.example.com]}} 7.23.0 7.23.0 production"
	if got := outcome(t, reply); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWithoutTheAuthorityThereIsNoCatalog(t *testing.T) {
	s := startSite(t, map[string]string{"envs/production/manifests/site.pp": ""}, func(_ string, c *Config, _ *bucket.Config) { c.NoCertificates = false })
	if _, err := api.CompileCatalog.Call(s.Ctx, s.web, request("", "{}")); err == nil || rpc.IsRefusal(err) || !strings.Contains(err.Error(), "certificate authority") {
		t.Errorf("got %v", err)
	}
}

func TestTheInventoryKeepsTheLastGoodCatalog(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": `class c($s) { user { 'u': password => 'hunter2', comment => 'kept' } }
			class { 'c': s => [Sensitive('hunter2')] } if $facts['fail'] { fail('no') }`,
		"envs/trial/manifests/site.pp": "",
	}, nil)
	inv, trial := s.compiler.inventory, request("trial", `{}`)
	trial.Noop = true
	for _, r := range []api.CatalogRequest{request("", `{}`), trial, request("", `{"fail":true}`)} {
		_, err := api.CompileCatalog.Call(s.Ctx, s.web, r)
		bustest.Check(t, err)
	}
	stored, err := inv.Catalog(s.Ctx, "web")
	bustest.Check(t, err)
	facts, err := inv.Facts(s.Ctx, "web")
	bustest.Check(t, err)
	node, err := inv.Node(s.Ctx, "web")
	bustest.Check(t, err)
	text, _ := stored.MarshalJSON()
	if strings.Contains(string(text), "hunter2") || !strings.Contains(string(text), "kept") || !strings.HasPrefix(facts.String(), "{fail => true, trusted => {") ||
		node.Environment != "production" || strings.Join(node.Classes, " ") != "settings c" {
		t.Errorf("stored %+v, %s and %s", node, facts, text)
	}
	_, err = api.ForgetNode.Call(s.Ctx, s.Service("admin").Caller(), api.NodeName{Node: "web"})
	bustest.Check(t, err)
	if _, err := inv.Facts(s.Ctx, "web"); !errors.Is(err, inventory.ErrNotFound) {
		t.Errorf("after forgetting: %v", err)
	}
	if _, err := api.ForgetNode.Call(s.Ctx, s.Service("admin").Caller(), api.NodeName{Node: ">"}); !rpc.IsRefusal(err) {
		t.Errorf("forgetting a wildcard: %v", err)
	}
}

func TestWhatARubyTypeCallsSensitiveIsNotStored(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": `vault { 'v': token => 'hunter2', url => 'kept' }`,
		"base/m/lib/puppet/type/vault.rb":   `Puppet::Type.newtype(:vault) { newparam(:name); newparam(:url); newparam(:token) { sensitive true } }`,
	}, nil)
	if _, err := exec.LookPath("ruby"); err != nil {
		t.Skip("it needs Ruby")
	}
	s.expect("", "")
	stored, err := s.compiler.inventory.Catalog(s.Ctx, "web")
	bustest.Check(t, err)
	if text, _ := stored.MarshalJSON(); strings.Contains(string(text), "hunter2") || !strings.Contains(string(text), "kept") {
		t.Errorf("stored %s", text)
	}
}

func TestSizesHaveLimits(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": `$text = Integer[1, 20].reduce('x') |$s, $_| { "${s}${s}" } Integer[1, 5000].each |$n| { notify { "n${n}": message => $text } }`,
	}, nil)
	s.expect("", "error: over the limit of 128 MiB")
	_, err := api.CompileCatalog.Call(s.Ctx, s.web, request("", `{"a":"`+strings.Repeat("a", inventory.MaxFacts)+`"}`))
	if !rpc.IsRefusal(err) || !strings.Contains(err.Error(), "limit of 8 MiB") {
		t.Errorf("too many facts: %v", err)
	}
}
