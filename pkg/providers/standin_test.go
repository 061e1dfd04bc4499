//go:build unix

package providers_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/digest"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

const (
	settingRuby    = "Puppet::Type.newtype(:ini_setting) { newparam(:name) }"
	subsettingRuby = "Puppet::Type.newtype(:ini_subsetting) { newparam(:name) }"
	inifileTypes   = "modules/inifile/lib/puppet/type/"
)

// withInifile installs a small module, and returns types to which its source is known, with some quirks.
func withInifile(s *applytest.Site, quirks resource.Quirks) []resource.Type {
	s.Put(`modules/inifile/metadata.json={"name": "puppetlabs-inifile"}`,
		inifileTypes+"ini_setting.rb="+settingRuby, inifileTypes+"ini_subsetting.rb="+subsettingRuby)
	sum, err := digest.Files{"puppet/type/ini_setting.rb": settingRuby, "puppet/type/ini_subsetting.rb": subsettingRuby}.Sum()
	s.Must(err)
	original := &resource.Original{Files: originals.Inifile.Files, Sources: []resource.Source{{Digest: sum, Quirks: quirks}}}
	types := providers.Types()
	for i := range types {
		if types[i].Schema.Original == originals.Inifile {
			schema := *types[i].Schema
			schema.Original = original
			types[i].Schema = &schema
		}
	}
	return types
}

func openModules(s *applytest.Site, types []resource.Type, accepted ...string) *lang.Environment {
	options := lang.Options{BaseModulePath: []string{s.Path("modules")}, AcceptNativeTypes: accepted}
	for _, t := range types {
		options.Schemas = append(options.Schemas, t.Schema)
	}
	env, err := lang.OpenEnvironment(options)
	s.Must(err)
	return env
}

func TestNativeTypesStandInForKnownSourcesOnly(t *testing.T) {
	patch := inifileTypes + "ini_subsetting.rb=" + subsettingRuby + "; patched"
	for name, c := range map[string]struct {
		file     string
		accepted []string
		native   bool
	}{
		"a comment":                 {file: inifileTypes + "ini_setting.rb=# Ours.\n" + settingRuby, native: true},
		"another name":              {file: `modules/inifile/metadata.json={"name": "example-inifile"}`, native: true},
		"an unrelated file":         {file: "modules/inifile/lib/puppet/functions/f.rb=f", native: true},
		"a patch to one type":       {file: patch},
		"a utility":                 {file: "modules/inifile/lib/puppet/util/ini_file/more.rb=more"},
		"another module's provider": {file: "modules/site/lib/puppet/provider/ini_setting/ours.rb=ours"},
		"a syntax error":            {file: inifileTypes + "ini_setting.rb=def ("},
		"a patch that is accepted":  {file: patch, accepted: []string{"ini_setting"}, native: true},
		"another type accepted":     {file: patch, accepted: []string{"concat_file"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := applytest.New(t)
			types := withInifile(s, 0)
			s.Put(c.file)
			native := openModules(s, types, c.accepted...).NativeTypes(types)
			for _, typeName := range []string{"ini_setting", "ini_subsetting"} {
				got := slices.ContainsFunc(native, func(t resource.Type) bool { return t.Schema.Name == typeName })
				if got != c.native {
					t.Errorf("%s is native: %v", typeName, got)
				}
			}
		})
	}
}

func TestARefusalNamesTheSettingThatAcceptsTheNativeType(t *testing.T) {
	s := applytest.New(t)
	withInifile(s, 0)
	noLibrary := errors.New("there is no library")
	find := openModules(s, providers.Types()).WithNativeHint(func(context.Context, string) (*resource.Type, error) { return nil, noLibrary })
	_, err := find(t.Context(), "ini_setting")
	if !errors.Is(err, noLibrary) || !strings.Contains(err.Error(), "--accept-native-types ini_setting") {
		t.Errorf("the refusal is %q", err)
	}
	_, err = find(t.Context(), "archive")
	if err.Error() != noLibrary.Error() {
		t.Errorf("the refusal of a type with no native version is %q", err)
	}
}

func TestOnlyTypesThatStandInCanBeAccepted(t *testing.T) {
	for name, valid := range map[string]bool{"file_line": true, "concat": false, "file": false} {
		err := lang.CheckAcceptedTypes([]string{name}, providers.Schemas())
		if (err == nil) != valid {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestInifileFollowsItsSource(t *testing.T) {
	const before = "[a]\nk = 1\nk = 2\n[b]\nk = 1\n[c]\nk = 1\n\n[d]\nk = x\n"
	const code = `Ini_setting { path => '~/f', setting => k }
ini_setting { a: section => a, value => [x, y]; b: section => b, ensure => absent; c: section => c, ensure => absent }
ini_subsetting { d: path => '~/f', section => d, setting => k, subsetting => x, ensure => absent }`
	for quirks, want := range map[resource.Quirks]string{
		0:                             "[a]\nk = x\nk = y\n[b]\n[c]\n\n[d]\n",
		originals.OneValue:            "[a]\nk = x\nk = x\n[b]\n[c]\n\n[d]\n",
		originals.EmptiedSectionGoes:  "[a]\nk = x\nk = y\n[c]\n\n",
		originals.BlankSectionGoes:    "[a]\nk = x\nk = y\n",
		originals.EmptiedSettingStays: "[a]\nk = x\nk = y\n[b]\n[c]\n\n[d]\nk = \n",
	} {
		s := applytest.New(t)
		types := withInifile(s, quirks)
		s.Options.Types = openModules(s, types).NativeTypes(types)
		s.Put("f=" + before)
		converge(s, code)
		expectText(s, "f", quirks, want)
	}
}

func TestConcatFollowsItsSource(t *testing.T) {
	const code = `concat_file { '~/tags': tag => [a, b]; '~/empty': tag => e; '~/ended': tag => n, ensure_newline => true
; '~/lists': tag => l, format => json, force => true }
concat_fragment { a: tag => a, content => a, order => 10; b: tag => b, content => b, order => 9; c: tag => [a, b], content => c
; n: tag => n, content => "a\n\nb"; l1: tag => l, content => '{"k":[1]}'; l2: tag => l, content => '{"k":[2]}' }`
	for _, c := range []struct {
		quirk              resource.Quirks
		file, newest, with string
	}{
		{originals.OneTag, "tags", "bac", "c"},
		{originals.EmptyContentIsUnmanaged, "empty", "", "old"},
		{originals.BlankLineCountsAsEnded, "ended", "a\n\nb\n", "a\n\nb"},
		{originals.NestedListsConflict, "lists", `{"k":[1,2]}`, `{"k":[1]}`},
	} {
		for quirks, want := range map[resource.Quirks]string{0: c.newest, c.quirk: c.with} {
			s := applytest.New(t)
			for i, native := range s.Options.Types {
				if native.Schema.Name == "concat_file" {
					s.Options.Types[i].NewProvider = func(host *resource.Host) resource.Provider { return native.Schema.WithQuirks(host, quirks) }
				}
			}
			s.Put("empty=old")
			converge(s, code)
			expectText(s, c.file, quirks, want)
		}
	}
}

// converge applies code, and checks that a second run has nothing to do.
func converge(s *applytest.Site, code string) {
	s.T.Helper()
	_, err := s.Run(s.T.Context(), code)
	s.Must(err)
	s.Apply(code, "")
}

func expectText(s *applytest.Site, name string, quirks resource.Quirks, want string) {
	s.T.Helper()
	got, err := os.ReadFile(s.Path(name))
	s.Must(err)
	if string(got) != want {
		s.T.Errorf("with the quirks %b, %s holds %q, want %q", quirks, name, got, want)
	}
}

// Debian's copies are real sources, so they show that the table and the digest still agree.
func TestDebiansModulesAreKnown(t *testing.T) {
	for _, schema := range providers.Schemas() {
		if schema.Original == nil {
			continue
		}
		lib := "/usr/share/puppet/modules.available/" + schema.Module + "/lib"
		files, err := digest.Read([]string{lib}, schema.Original.Files)
		if err != nil || len(files) == 0 {
			t.Logf("%s is not installed", schema.Module)
			continue
		}
		sum, err := files.Sum()
		if _, known := schema.Original.Source(sum); !known {
			t.Errorf("the source of %s in %s is not known: %s, %v", schema.Name, lib, sum, err)
		}
	}
}
