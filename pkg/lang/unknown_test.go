package lang_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func compileWithUnknowns(t *testing.T, code string) error {
	const facts = `{"os": {"family": "Debian"}, "raid": {"__unknown_fact": "raid", "cause": "no Ruby"}, "disk": {"model": "m", "ids": [1, 36893488147419103232]}}`
	dir := t.TempDir()
	for name, text := range map[string]string{
		"hiera.yaml":  "version: 5\nhierarchy: [{name: a, path: common.yaml, datadir: ., data_hash: yaml_data}]",
		"common.yaml": "a: '%{facts.raid}'\nb: '%{::raid}'\nc: '%{facts.raid.level}'\nd: '%{facts}'\nfine: '%{facts.disk.model}'",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	env := must(lang.OpenEnvironment(lang.Options{Dir: dir, Code: code, Schemas: providers.Schemas()}))
	defer env.Close()
	_, err := env.Compile(t.Context(), lang.Node{Name: "n", Facts: must(value.ParseFacts([]byte(facts))).(*value.Hash)})
	return err
}

func TestLookingAtAnUnknownFactFailsTheCompile(t *testing.T) {
	located := regexp.MustCompile(`(?s):\d+.*the fact '(raid' is unknown: no Ruby|disk.ids.1' is unknown: the integer 36893488147419103232)`)
	for _, code := range []string{
		`$a = $raid`, `$a = $::raid`, `$a = $facts['raid']`, `$a = $facts['raid', 'os']`, `$a = $disk['ids'][1]`,
		`$a = $facts.dig('raid')`, `$a = $facts.dig('raid', 'level')`, `$a = $facts.get('raid.level') |$e| { 1 }`,
		`$a = getvar('raid', 1)`, `$a = getvar('facts.raid.level', 1)`, `$a = defined('$raid')`,
		`$a = 'RAID' in $facts`, `$a = /^ra/ in $facts`, `$a = 2 in $disk['ids']`, `[$raid] = $facts`,
		`$facts.each |$k, $v| { }`, `$a = $facts.keys`, `$a = [*$facts]`, `$a = "${facts}"`, `$a = "${disk}"`, `$a = String($disk)`,
		`$a = $facts == {}`, `$a = $facts =~ Hash[String, Data]`, `$a = $disk['ids'] - [2]`, `$a = {$facts => 1}`,
		`case $facts { {'raid' => 1}: { } default: { } }`, `$a = Sensitive($facts)`, `$a = Deferred('f', [$facts])`,
		`$a = inline_epp('<%= $facts %>')`, `$a = inline_epp('<%= $raid %>', $facts - ['os', 'disk'])`,
		`$a = lookup('a')`, `$a = lookup('b')`, `$a = lookup('c')`, `$a = lookup('d')`,
		`notify { 'a': message => [$facts] }`, `class c($f = $facts) { } include c`, `define d($f = $disk) { } d { 'a': }`,
		`function f(Hash[String, Data] $f) { } f($facts)`, `Notify <| message == $facts |>`,
	} {
		err := compileWithUnknowns(t, code)
		if err == nil || !located.MatchString(err.Error()) {
			t.Errorf("%s: got %v", code, err)
		}
	}
}

func TestAnUnknownFactCostsNoOther(t *testing.T) {
	for _, expression := range []string{
		`$facts['os']['family'] == 'Debian'`, `$facts.dig('os', 'family') == 'Debian'`, `getvar('facts.os') == $os`,
		`$facts.get('disk.ids.0') == 1`, `'os' in $facts`, `!('absent' in $facts)`, `$facts['absent'] == undef`, `$disk != undef`,
		`$facts =~ Hash`, `family($facts) == 'Debian'`, `($facts + {'a' => 1})['a'] == 1`, `($facts - ['raid', 'disk']) == {'os' => $os}`,
		`lookup('fine') == 'm'`, `$disk.keys == ['model', 'ids']`, `[$facts].map |$f| { $f['os'] } == [$os]`,
		`inline_epp('<%= $f[os][family] %>', {'f' => $facts}) == 'Debian'`,
	} {
		err := compileWithUnknowns(t, "function family(Hash $f) { $f['os']['family'] } unless "+expression+" { fail('wrong') }")
		if err != nil {
			t.Errorf("%s: %v", expression, err)
		}
	}
}
