//go:build unix

package compiler

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/bucket"
)

const notifyEnvironment = `notify { $environment: }`

func TestEnvironmentsAreFoundByNameAlone(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": notifyEnvironment, "more/production/manifests/site.pp": `fail('shadowed')`,
		"more/Feature_1/manifests/site.pp": notifyEnvironment, "envs/a_file": "",
		"outside/manifests/site.pp": notifyEnvironment, "outside/lib/secret.rb": "", "envs/manifests/site.pp": notifyEnvironment,
	}, nil)
	s.expect("", "production")
	s.expect("Feature_1", "Feature_1")
	s.expect("missing", "error: there is no environment 'missing'")
	s.expect("a_file", "error: there is no environment 'a_file'")
	for _, name := range []string{"../outside", ".", "..", s.path("outside"), "production/", "production/../../outside", "production\n", "a\x00b", "a-b", strings.Repeat("a", 256)} {
		s.expect(name, "error: cannot name an environment")
		if plugins, err := api.ListPlugins.Call(s.Ctx, s.web, api.PluginsRequest{Environment: name}); err != nil || plugins.Files != nil {
			t.Errorf("%q has the plugins %v, %v", name, plugins.Files, err)
		}
	}
}

func TestTheAgentsChoiceCanBeIgnored(t *testing.T) {
	s := startSite(t, map[string]string{"envs/production/manifests/site.pp": notifyEnvironment, "envs/test/manifests/site.pp": notifyEnvironment},
		func(_ string, c *Config, _ *bucket.Config) { c.IgnoreAgentEnvironment = true })
	s.expect("test", "production")
}

func TestEachKindOfChangeIsPickedUp(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production":                 "-> ../r1",
		"r1/environment.conf":             "modulepath = site:modules:$basemodulepath",
		"r1/manifests/site.pp":            `notify { "${m::f()} ${epp('m/t')} ${lookup('k')} ${lookup('g')}": }`,
		"r1/hiera.yaml":                   "{version: 5, hierarchy: [{name: a, paths: ['%{trusted.certname}.yaml', common.yaml]}]}",
		"r1/data/common.yaml":             "k: 1",
		"base/m/functions/f.pp":           "function m::f() { 1 }",
		"base/m/templates/t.epp":          "1",
		"etc/hiera.yaml":                  "{version: 5, hierarchy: [{name: a, glob: '*.yaml'}]}",
		"etc/data/b.yaml":                 "g: 1",
		"r2/manifests/site.pp":            `notify { 'swapped': }`,
		"more/production/manifests/it.pp": `notify { 'next': }`,
	}, nil)
	s.expect("", "1 1 1 1")
	first := s.kept("production")
	s.expect("", "1 1 1 1")
	if first == nil || s.kept("production") != first {
		t.Error("an unchanged environment was read again")
	}
	for _, step := range [][2]string{
		{"echo 'function m::f() { 2 }' > base/m/functions/f.pp", "2 1 1 1"},
		{"printf 2 > base/m/templates/t.epp", "2 2 1 1"},
		{"echo 'k: 2' > r1/data/web.yaml", "2 2 2 1"},
		{"echo 'g: 2' > etc/data/b.yaml", "2 2 2 2"},
		{"echo 'g: 3' > etc/data/a.yaml", "2 2 2 3"},
		{"sed 's/[*]/b/' etc/hiera.yaml > new; mv new etc/hiera.yaml", "2 2 2 2"},
		{"mkdir r1/site; cp -R base/m r1/site; printf 3 > r1/site/m/templates/t.epp", "2 3 2 2"},
		{"echo nonsense > r1/environment.conf", "error: environment.conf:1"},
		{"rm r1/environment.conf", "2 2 2 2"},
		{"rm envs/production; ln -s ../r2 envs/production", "swapped"},
		{"rm envs/production", "next"},
	} {
		s.shell(step[0])
		s.expect("", step[1])
	}
}

// The code deploys its own successor between two reads.
func TestADeployDuringACompileIsNeverHalfSeen(t *testing.T) {
	for name, deploy := range map[string]string{
		"in place": "cp -R r2/modules r1/",
		"by link":  "rm envs/production; ln -s ../r2 envs/production",
		"failing":  "rm r1/modules/m/templates/b.epp; cp r2/modules/m/templates/a.epp r1/modules/m/templates/; sed s/m.b/m\\\\/a/ r2/manifests/site.pp > r1/manifests/site.pp",
	} {
		t.Run(name, func(t *testing.T) {
			code := `$a = epp('m/a') generate('/bin/sh', "${settings::codedir}/deploy", $settings::codedir) notify { "${a} ${epp('m/b')}": }`
			s := startSite(t, map[string]string{
				"envs/production": "-> ../r1", "deploy": `cd "$1"; if ! test -e done; then touch done; ` + deploy + "; fi",
				"r1/manifests/site.pp": code, "r1/modules/m/templates/a.epp": "old", "r1/modules/m/templates/b.epp": "old",
				"r2/manifests/site.pp": code, "r2/modules/m/templates/a.epp": "new", "r2/modules/m/templates/b.epp": "new",
			}, nil)
			s.expect("", "new new")
		})
	}
}

func TestCodeThatKeepsChangingItselfFails(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": `generate('/bin/sh', '-c', "echo >> '${settings::environmentpath}/production/log'")`,
	}, nil)
	s.expect("", "error: changed during each of 5 attempts")
}

func TestAPausedDeployOfR10KIsWaitedFor(t *testing.T) {
	const record = `sed "s/.*/{\"signature\": \"&\"}/" envs/production/.git/HEAD > new; mv new envs/production/.r10k-deploy.json`
	checkOut := func(n int) string { return fmt.Sprintf("printf '%%040d\\n' %d > envs/production/.git/HEAD", n) }
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": notifyEnvironment, "envs/production/Puppetfile": "", "envs/production/.git/HEAD": "",
	}, func(_ string, c *Config, _ *bucket.Config) { c.DeployPause = time.Hour })
	s.shell(checkOut(1))
	s.expectHeld(s.compiler.cfg) // a first deploy
	s.shell(record)
	s.expect("", "production")

	s.shell(`echo "notify { 'two': }" > envs/production/manifests/site.pp`)
	s.expectHeld(s.compiler.cfg) // files that are newer than the record
	var waiting sync.WaitGroup
	waiting.Go(func() { s.expect("", "three") })
	s.shell(`echo "notify { 'three': }" > envs/production/manifests/site.pp; ` + record)
	waiting.Wait()

	s.shell(checkOut(2))
	withoutPause := s.compiler.cfg
	withoutPause.DeployPause = 0
	s.expectHeld(withoutPause) // another commit than the record's
}

// r10k clones from the remote, which checks out its default branch, and only then turns to the environment's.
func TestANewEnvironmentIsNotCompiledWhileItIsCloned(t *testing.T) {
	s := startSite(t, map[string]string{"envs/production/.git/HEAD": "ref: refs/heads/main\n"},
		func(_ string, c *Config, _ *bucket.Config) { c.DeployPause = time.Hour })
	s.expectHeld(s.compiler.cfg)
	s.shell(`cd envs/production; mkdir -p manifests .git/objects/info; echo /cache > .git/objects/info/alternates; echo "notify { 'main': }" > manifests/site.pp`)
	s.expectHeld(s.compiler.cfg)
	s.shell(`cd envs/production; echo "notify { 'own': }" > manifests/site.pp; echo {} > .r10k-deploy.json`)
	s.expect("", "own")
}

// expectHeld checks that production would not be compiled yet.
func (s *site) expectHeld(cfg Config) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.Ctx, 150*time.Millisecond)
	defer cancel()
	earlier := &deploymentHistory{}
	defer earlier.replaceSnapshot(nil)
	if _, err := openDeployment(ctx, &cfg, "production", s.path("envs/production"), earlier); err == nil || !strings.Contains(err.Error(), "still being deployed") {
		s.t.Errorf("opening gave %v", err)
	}
}

func TestATypeFollowsADeployOfAnotherModule(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": `vault { 'v': url => 1 }`,
		"base/m/lib/puppet/type/vault.rb":   `require 'shared'; Puppet::Type.newtype(:vault) { newparam(:name); SHARED.each { |p| newparam(p) } }`,
		"base/common/lib/shared.rb":         `SHARED = [:url]`,
	}, nil)
	s.expect("", "")
	s.shell(`echo 'SHARED = [:url, :port]' > base/common/lib/shared.rb; echo "vault { 'v': port => 1 }" > envs/production/manifests/site.pp`)
	s.expect("", "")
}

func TestEnvironmentsAreBoundedAndOutliveTheirUsers(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/a/manifests/site.pp": notifyEnvironment, "envs/b/manifests/site.pp": notifyEnvironment, "envs/c/manifests/site.pp": notifyEnvironment,
	}, func(_ string, c *Config, _ *bucket.Config) { c.MaxEnvironments = 2 })
	var held *deployment
	isClosed := func() bool { return errors.Is(held.snapshot.WatchError(), os.ErrClosed) }
	bustest.Check(t, s.compiler.environments.use(s.Ctx, "a", func(d *deployment) error {
		held = d
		if d.snapshot.WatchError() != nil {
			t.Skip(d.snapshot.WatchError())
		}
		s.expect("b", "b")
		s.expect("c", "c")
		if s.kept("a") != nil || s.kept("b") == nil || isClosed() {
			t.Errorf("a is kept: %t, b is kept: %t, a is closed: %t", s.kept("a") != nil, s.kept("b") != nil, isClosed())
		}
		return nil
	}))
	if !isClosed() {
		t.Error("a was left open")
	}
}

func TestARunawayCompileFailsAndFreesItsWorker(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": notifyEnvironment,
		"envs/busy/manifests/site.pp":       `generate('/bin/sh', '-c', 'exec sleep 600')`,
		"envs/stuck/manifests/site.pp":      `file("${settings::codedir}/fifo")`,
	}, func(_ string, c *Config, _ *bucket.Config) { c.Workers, c.CompileTimeout = 1, time.Second })
	s.shell("mkfifo fifo")
	s.expect("busy", "error: took too long: the limit is 1s")
	s.expect("stuck", "error: took too long: the limit is 1s")
	s.expect("", "production")
	s.shell(": > fifo")
}

func TestAVanishedLandmarkStopsCompilesUntilItIsBack(t *testing.T) {
	s := startSite(t, map[string]string{"envs/production/manifests/site.pp": notifyEnvironment, "envs/production/hiera.yaml": "version: 5"},
		func(_ string, c *Config, _ *bucket.Config) { c.DeployPause = time.Millisecond })
	for file, name := range map[string]string{"hiera.yaml": "hiera.yaml", "manifests/site.pp": "the main manifest"} {
		s.expect("", "production")
		s.shell("mv envs/production/" + file + " aside")
		s.expect("", "error: "+name+" has vanished")
		s.shell(": > envs/production/" + file)
		s.expect("", "error: "+name+" has vanished or is empty")
		s.shell("mv aside envs/production/" + file)
	}
	s.expect("", "production")
}

func TestVanishedHieraDataStopsCompilesUntilItIsBack(t *testing.T) {
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": `notify { lookup('name', String, 'first', 'the default'): }`,
		"envs/production/hiera.yaml":        "version: 5",
		"envs/production/data/common.yaml":  "name: from data",
	}, func(_ string, c *Config, _ *bucket.Config) { c.DeployPause = time.Millisecond })
	s.expect("", "from data")
	s.shell("mv envs/production/data aside")
	s.expect("", "error: production/data has vanished")
	s.shell("mkdir envs/production/data")
	s.expect("", "error: production/data has vanished or is empty")
	s.shell("mv aside/common.yaml envs/production/data")
	s.expect("", "from data")
}

func TestOnlyANewDeployByR10KMayRemoveALandmark(t *testing.T) {
	const finish = `echo '{"deploy_success": true}' > envs/production/.r10k-deploy.json`
	s := startSite(t, map[string]string{
		"envs/production/manifests/site.pp": `notify { lookup('name', String, 'first', $environment): }`,
		"envs/production/hiera.yaml":        "version: 5",
		"etc/hiera.yaml":                    "version: 5",
	}, func(_ string, c *Config, _ *bucket.Config) { c.DeployPause = time.Millisecond })
	s.shell(finish)
	s.expect("", "production")
	s.shell("mv etc/hiera.yaml aside")
	s.expect("", "error: etc/hiera.yaml has vanished")
	s.shell("mv aside etc/hiera.yaml")
	s.expect("", "production")

	// This deploy ends before the file goes, with no compile in between.
	s.shell(finish + " && find envs/production -exec touch -t 202001010000 {} + && rm envs/production/hiera.yaml")
	s.expect("", "error: production/hiera.yaml has vanished")
	s.shell(finish)
	s.expect("", "production")
}

func TestADeployThatR10KMarksAsFailedIsNotCompiled(t *testing.T) {
	s := startSite(t, map[string]string{"envs/production/manifests/site.pp": notifyEnvironment}, nil)
	s.shell(`echo '{"deploy_success": false}' > envs/production/.r10k-deploy.json`)
	s.expect("", "error: r10k's last deploy of the environment 'production' failed")
	s.shell(`echo '{"deploy_success": true}' > envs/production/.r10k-deploy.json`)
	s.expect("", "production")
}
