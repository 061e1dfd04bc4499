//go:build unix

package providers_test

import (
	"testing"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestWindowsTypesNeedNoModule(t *testing.T) {
	s := applytest.New(t)
	s.Put(`installed/registry/metadata.json={"name": "puppetlabs-registry", "version": "5.0.0"}`,
		"installed/registry/lib/puppet/type/registry_value.rb=",
		`installed/registry/manifests/value.pp=define registry::value() { registry_value { 'HKLM\x': data => $title } }`,
		"own/acl/manifests/init.pp=define acl($colour) { }")
	for _, c := range []struct {
		modules, code string
		ref           catalog.Ref
		defined       bool
	}{
		{"none", "acl { x: }", catalog.NewRef("acl", "x"), false},
		{"none", "define registry_key($colour) { } registry_key { x: colour => red }", catalog.NewRef("registry_key", "x"), true},
		{"own", "acl { x: colour => red }", catalog.NewRef("acl", "x"), true},
		{"installed", "registry::value { x: }", catalog.NewRef("registry_value", `HKLM\x`), false},
	} {
		env, err := lang.OpenEnvironment(lang.Options{Code: c.code, Schemas: providers.Schemas(), BaseModulePath: []string{s.Path(c.modules)}})
		s.Must(err)
		compiled, err := env.Compile(t.Context(), lang.Node{Name: "node1"})
		s.Must(err)
		last := compiled.Resources[len(compiled.Resources)-1]
		if last.Ref != c.ref || (last.Kind == catalog.KindDefined) != c.defined || len(env.NativeTypes(providers.Types())) != len(providers.Types()) {
			t.Errorf("%s gave %s, of the kind %v", c.code, last.Ref, last.Kind)
		}
	}
}

func TestWindowsTypesFailByNameElsewhere(t *testing.T) {
	s := applytest.New(t)
	s.Options.Facts = value.NewHash(1).Put("os", value.NewHash(1).Put("family", value.String("windows")))
	for _, code := range []string{
		"package { x: }", "service { x: enable => delayed }", "user { x: password => 'a:b' }", "group { x: }", "acl { 'C:/x': }",
		`registry_key { 'HKLM\x': purge_values => true }`, `registry_value { 'HKLM\x': }`,
	} {
		s.Fails(code, "works only on Windows")
	}
}

func TestWindowsTypesRefuseBadAttributes(t *testing.T) {
	s := applytest.New(t)
	for code, complaint := range map[string]string{
		`package { x: provider => windows, ensure => latest }`:                         "knows of no latest",
		`service { x: provider => windows, enable => mask }`:                           "enable",
		`service { [x, 'X']: provider => windows }`:                                    "the same resource",
		`registry_key { 'HKCU\x': }`:                                                   "must start with HKLM",
		`registry_key { 'HKLM': ensure => absent }`:                                    "cannot be removed",
		`registry_key { ['HKLM\x', 'hkey_local_machine\X']: }`:                         "the same resource",
		`registry_value { 'HKLM': }`:                                                   "a backslash",
		`registry_value { 'HKLM\x': type => dword, data => 4294967296 }`:               "at most 32 bits",
		`registry_value { 'HKLM\x': type => binary, data => 'c af' }`:                  "pairs of hexadecimal",
		`registry_value { 'HKLM\x': type => array, data => [a, ''] }`:                  "empty string",
		`registry_value { 'HKLM\x': data => [a, b] }`:                                  "only if the type is array",
		`acl { x: permissions => [{ identity => a, right => [read] }] }`:               "did you mean 'rights'",
		`acl { x: permissions => [{ identity => a, rights => [read, all] }] }`:         "some of full",
		`acl { x: permissions => [{ identity => a, rights => [mask_specific] }] }`:     "mask",
		`acl { x: permissions => [{ identity => a, rights => [read], mask => '1' }] }`: "mask needs",
		`acl { x: permissions => [{ rights => [read] }] }`:                             "permission 1: identity",
	} {
		s.Fails(code, complaint)
	}
}
