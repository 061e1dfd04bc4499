//go:build linux

package core

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestRubysFilesSayWhatRubySays(t *testing.T) {
	printed, err := exec.CommandContext(t.Context(), "/usr/bin/ruby", "-rrbconfig", "-e", describeRuby).Output()
	if err != nil {
		t.Skip("needs the system's Ruby")
	}
	got, want := readRubyFacts("/usr/bin/ruby"), strings.Fields(string(printed))
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func recordedRubyConfig(folder, minor string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte(`
  TOPDIR = File.dirname(__FILE__).chomp!("` + folder + `")
  CONFIG["MAJOR"] = "3"
  CONFIG["MINOR"] = "` + minor + `"
  CONFIG["TEENY"] = "5"
  CONFIG["prefix"] = (TOPDIR || DESTDIR + "/elsewhere")
  CONFIG["ruby_install_name"] = "ruby"
  CONFIG["sitelibdir"] = "$(DESTDIR)/site/$(MAJOR).$(MINOR).0"
  CONFIG["arch"] = "x86_64-linux"
  CONFIG["bindir"] = "$(prefix)/bin"
`)}
}

func TestRubyFacts(t *testing.T) {
	const built = "/lib/ruby/3.2.0/x86_64-linux"
	binary := &fstest.MapFile{Data: []byte("\x7fELF"), Mode: 0o755}
	script := &fstest.MapFile{Data: []byte("#!/bin/sh\n"), Mode: 0o755}
	redHats := recordedRubyConfig("/lib64/ruby", "0")
	for name, c := range map[string]struct {
		files fstest.MapFS
		want  string
	}{
		"none":    {fstest.MapFS{}, "  "},
		"Red Hat": {fstest.MapFS{"usr/bin/ruby": binary, "usr/lib64/ruby/rbconfig.rb": redHats}, "x86_64-linux /site/3.0.0 3.0.5"},
		"Puppet's own wins": {fstest.MapFS{
			"usr/bin/ruby": binary, "usr/lib64/ruby/rbconfig.rb": redHats,
			"opt/puppetlabs/puppet/bin/ruby": binary, "opt/puppetlabs/puppet" + built + "/rbconfig.rb": recordedRubyConfig(built, "2"),
		}, "x86_64-linux /site/3.2.0 3.2.5"},
		"a shim is asked": {fstest.MapFS{"usr/bin/ruby": script, "usr/lib64/ruby/rbconfig.rb": redHats}, "asked /asked 9.9.9"},
		"one with two configurations is asked": {fstest.MapFS{
			"usr/bin/ruby": binary, "usr/lib64/ruby/rbconfig.rb": redHats, "usr" + built + "/rbconfig.rb": recordedRubyConfig(built, "2"),
		}, "asked /asked 9.9.9"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("PATH", "/usr/bin")
			m := &machine{root: t.TempDir()}
			c.files[filepath.Join("output", m.root, "usr/bin/ruby")] = &fstest.MapFile{Data: []byte("asked\n/asked\n9.9.9\n")}
			err := os.CopyFS(m.root, c.files)
			if err != nil {
				t.Fatal(err)
			}
			facts := value.NewHash(0)
			resolveRuby(t.Context(), m, facts)
			AddLegacy(facts)
			got := Dig(facts, "rubyplatform").String() + " " + Dig(facts, "rubysitedir").String() + " " + Dig(facts, "rubyversion").String()
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
