package lang_test

import (
	"strings"
	"testing"
)

func TestAnErrorSaysWhereToLook(t *testing.T) {
	const files = `
-- hiera.yaml --
version: 5
-- data/common.yaml --
m::port: eighty
-- modules/m/manifests/init.pp --
class m(Integer $port = 1, String $owner = 'www') {}
-- modules/m/manifests/needy.pp --
class m::needy($a, $b, String $c) {}`
	for code, wanted := range map[string][]string{
		`include m`:                           {"parameter $port of Class[M] expects Integer", "the key 'm::port' in ", "common.yaml"},
		`lookup('m::port', Integer)`:          {"the lookup of 'm::port' expects Integer", "common.yaml"},
		`class { 'm': port => 1, owner => 2}`: {"parameter $owner of Class[M] expects String, got the integer 2$"},
		`class { 'm::needy': c => 1 }`:        {"its parameter $a", "its parameter $b", "parameter $c of"},
		`validate_re('a', 'a')`:               {"stdlib 9 removed it"},
		`ensure_packages('a')`:                {"it comes with the module stdlib"},
		`postgresql::escape('a')`:             {"it would be in the module postgresql"},
		`include apache::mod::ssl`:            {"it would be in the module apache"},
		`include m::server::config`:           {"the module m would have it in manifests/server/config.pp"},
	} {
		env := open(t, code+files)
		_, err := logOf(t, env, "n", "")
		env.Close()
		for _, part := range wanted {
			// A "$" at the end stands for the end of the message.
			if err == nil || !strings.Contains(err.Error()+"$", part) {
				t.Errorf("%s gave %v, which lacks %q", code, err, part)
			}
		}
	}
}
