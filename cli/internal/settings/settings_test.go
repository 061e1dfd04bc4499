package settings_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/bunraku-project/bunraku/cli/internal/settings"
)

func commands() map[string]*pflag.FlagSet {
	agent, server := pflag.NewFlagSet("agent", pflag.ContinueOnError), pflag.NewFlagSet("server", pflag.ContinueOnError)
	for _, name := range []string{"certname", "environment", "server", "vardir", "ssldir", "confdir", "token"} {
		agent.String(name, "", "")
	}
	agent.String("puppet-ssldir", "", "")
	agent.Bool("noop", false, "")
	agent.Bool("show-diff", false, "")
	agent.Bool("test", false, "")
	agent.StringSlice("tags", nil, "")
	agent.Duration("runinterval", 0, "")
	settings.CommandLineOnly(agent, "test")
	for _, name := range []string{"environmentpath", "codedir", "confdir", "autosign", "external-nodes", "node-terminus"} {
		server.String(name, "", "")
	}
	server.Int("workers", 0, "")
	return map[string]*pflag.FlagSet{"agent": agent, "server": server}
}

// resolve returns the flags that files and arguments set, or else the error. DIR stands for the folder of the files.
func resolve(t *testing.T, section, own, puppet string, args ...string) string {
	t.Helper()
	dir := t.TempDir()
	sources := settings.Sources{
		File: filepath.Join(dir, "bunraku.conf"), Commands: commands(),
		Layouts: []settings.Layout{{ConfDir: filepath.Join(dir, "absent")}, {ConfDir: dir, Defaults: map[string]string{"vardir": "/cache"}}},
	}
	flags := sources.Commands[section]
	err := errors.Join(os.WriteFile(sources.File, []byte(own), 0o600), os.WriteFile(filepath.Join(dir, "puppet.conf"), []byte(puppet), 0o600), flags.Parse(args))
	if err != nil {
		t.Fatal(err)
	}
	var set []string
	if err := sources.Apply(section); err != nil {
		return strings.ReplaceAll(err.Error(), dir+string(filepath.Separator), "")
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			set = append(set, flag.Name+"="+flag.Value.String())
		}
	})
	return strings.ReplaceAll(strings.Join(set, " "), dir, "DIR")
}

func TestAFlagBeatsOurFileWhichBeatsPuppets(t *testing.T) {
	const own, puppet = "[agent]\ncertname = own\nenvironment = own\n", "certname = puppet\nenvironment = puppet\nnoop = true\n"
	if got, want := resolve(t, "agent", own, puppet, "--certname=flag"), "certname=flag environment=own noop=true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFiles(t *testing.T) {
	for _, c := range []struct{ name, section, own, puppet, want string }{
		{"a section beats main", "agent", "[agent]\ncertname=a\n[main]\ncertname=m\nworkers=2\n[server]\ntypo=1", "", "certname=a"},
		{"either spelling", "agent", "show_diff = TRUE\nruninterval = 2d", "", "runinterval=48h0m0s show-diff=true"},
		{"lists", "agent", "tags = a, b\ntags = c", "", "tags=[a,b,c]"},
		{"comments and quotes", "agent", "; x\n[agent] # y\ncertname = a # z\ntoken = 'a #$b' # c\nserver = \"$certname:1\"", "", "certname=a server=a:1 token=a #$b"},
		{"as Windows saves it", "agent", "\ufeff[agent]\r\nnoop = true\r\n", "\xff\xfet\x00a\x00g\x00s\x00=\x00a\x00", "noop=true tags=[a]"},
		{"our variables", "server", "autosign = ${confdir}/list\nenvironmentpath = $codedir/e", "codedir = /code", "autosign=DIR/list codedir=/code environmentpath=/code/e"},
		{"another confdir", "agent", "confdir = /nonexistent", "noop = true", "confdir=/nonexistent"},

		{"other meanings", "agent", "vardir = /ours", "server = p\nvardir = /p\nssldir = $vardir/ssl {mode = 0771}\nodd = $nothing\n[user]\nnoop = true", "puppet-ssldir=/p/ssl vardir=/ours"},
		{"the layout's variables", "agent", "", "ssldir = $vardir/ssl", "puppet-ssldir=/cache/ssl"},
		{"master", "server", "", "autosign = m\ncodedir = /m\n[master]\nautosign = old\ncodedir = /old\n[server]\ncodedir = '/new'\ncodedir = /second", "autosign=old codedir=/new"},
		{"our codedir in its paths", "server", "codedir = /ours", "codedir = /p\nenvironmentpath = $codedir/e", "codedir=/ours environmentpath=/ours/e"},
		{"a classifier in use", "server", "", "node_terminus = exec\nexternal_nodes = /enc", "external-nodes=/enc node-terminus=exec"},
		{"our classifier", "server", "external_nodes = /ours", "node_terminus = plain", "external-nodes=/ours"},
		{"a classifier not in use", "server", "", "external_nodes = /enc", ""},

		{"a typo", "agent", "\nrun_interval = 5", "", "bunraku.conf:2: [main] has no setting 'run_interval'; did you mean 'runinterval'?"},
		{"the wrong section", "agent", "[agent]\nautosign = true", "", "bunraku.conf:2: [agent] has no setting 'autosign'; it belongs in [server]"},
		{"an action", "agent", "test = true", "", "bunraku.conf:1: [main] has no setting 'test'; it can only be given on the command line"},
		{"an unknown section", "agent", "[agnet]\nnoop = true", "", "bunraku.conf:1: there is no section [agnet], only [agent], [server], [main], [profile NAME]; did you mean 'agent'?"},
		{"bad values", "agent", "noop = yes\nruninterval = 30 min", "", "bunraku.conf:1: noop: \"yes\" is neither true nor false\n" +
			"bunraku.conf:2: runinterval: \"30 min\" is not a span of time, such as 90 (seconds), 30m, 6h or 2d"},
		{"a bad number", "server", "workers = many", "", "bunraku.conf:1: workers: \"many\" is not a whole number in range"},
		{"twice", "agent", "noop = true\nnoop = false", "", "bunraku.conf:2: noop: it is already set on line 1"},
		{"an open quote", "agent", "token = \"secret", "", "bunraku.conf:1: token: quotes must go around the whole value"},
		{"no equals sign", "agent", "", "noop: true", "puppet.conf:1: expected 'name = value', '[section]' or a comment that starts with #"},
		{"our loop", "agent", "confdir = $vardir\nvardir = $confdir", "", "bunraku.conf:1: confdir: $confdir is defined by itself"},
		{"its loop", "agent", "", "certname = $a\na = $certname", "puppet.conf:1: certname: $certname is defined by itself"},
		{"its bad value", "agent", "", "[agent]\nnoop = perhaps", "puppet.conf:2: noop: \"perhaps\" is neither true nor false"},
	} {
		if got := resolve(t, c.section, c.own, c.puppet); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestOnlyTheDefaultFileMayBeMissing(t *testing.T) {
	dir := t.TempDir()
	for _, optional := range []bool{true, false} {
		sources := settings.Sources{File: filepath.Join(dir, "absent"), Optional: optional, Commands: commands(), Layouts: []settings.Layout{{ConfDir: dir}}}
		if err := sources.Apply("agent"); (err == nil) != optional {
			t.Errorf("optional %v: %v", optional, err)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90": 90 * time.Second, "30m": 30 * time.Minute, "1y": 8760 * time.Hour, "1h30m": 90 * time.Minute, "5ms": 5 * time.Millisecond,
		"": -1, "m": -1, "-5m": -1, "1.5": -1, "2w": -1, "999y": -1,
	} {
		if got, err := settings.ParseDuration(text); (err != nil) != (want < 0) || err == nil && got != want {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}
