package lang_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func open(t testing.TB, text string) *lang.Environment {
	t.Helper()
	return must(lang.OpenEnvironment(layOut(t, t.TempDir(), text)))
}

func TestRunawayCodeFailsWithItsPlace(t *testing.T) {
	aliases := "a0: &a0 [x, x]\n"
	interpolations := "b0: " + strings.Repeat("x", 4096) + "\n"
	for i := range 60 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
		interpolations += fmt.Sprintf("b%d: \"%%{lookup('b%d')}%%{lookup('b%[2]d')}\"\n", i+1, i)
	}
	const data = "\n-- hiera.yaml --\nversion: 5\n-- data/common.yaml --\n"
	for name, c := range map[string]struct{ code, want string }{
		"function":       {"function f() { f() } f()", "calls nest more than"},
		"template":       {"$t = '<%= inline_epp($t) %>' inline_epp($t)", "calls nest more than"},
		"defined type":   {`define d { d { "${title}x": } } d { x: }`, "after 1000 rounds"},
		"fan-out":        {`define d { d { ["${title}0", "${title}1"]: } } d { x: }`, "resources, which is the limit"},
		"loop":           {"Integer[0, 9999999999].each |$i| { }", "steps, which is the limit"},
		"string":         {`Integer[0, 99].reduce('x') |$s, $i| { "${s}${s}" }`, "MiB of text"},
		"shared arrays":  {"Integer[0, 99].reduce([1]) |$a, $i| { [$a, $a] }", "elements, which is the limit"},
		"nesting":        {"Integer[0, 9999].reduce([]) |$a, $i| { [$a] }", "nests more than"},
		"backtracking":   {`$x = 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!' =~ Pattern[/^(a+)+\1$/]`, "regular expression"},
		"inheritance":    {"class a inherits b {} class b inherits a {} include a", "inherits itself"},
		"alias":          {"type A = A $x = 1 =~ A", "A"},
		"YAML aliases":   {"lookup(a60)" + data + aliases, "aliases expand to more than"},
		"interpolations": {"lookup(b60)" + data + interpolations, "which is the limit"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := open(t, c.code).Compile(t.Context(), lang.Node{Name: "n"})
			located, ok := errors.AsType[*diag.Error](err)
			if !ok || located.Line == 0 || !strings.Contains(located.Message, c.want) || strings.Contains(located.Message, "fault in") {
				t.Errorf("got %.300v, want a located error with %q", err, c.want)
			}
		})
	}
}

func TestCancellingStopsACompile(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	env := open(t, "notice(started) Integer[0, 9999999].each |$i| { }")
	if _, err := env.Compile(ctx, lang.Node{Name: "n", Log: func(lang.Message) { cancel() }}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// Under the race detector this also shows that what compiles share is not written to.
func TestConcurrentCompilesKeepToTheirOwnNode(t *testing.T) {
	env := open(t, `include m
-- hiera.yaml --
version: 5
hierarchy: [{name: all, paths: ['%{facts.parity}.yaml', common.yaml]}]
-- data/0.yaml --
m::tree: {parity: [even]}
-- data/1.yaml --
m::tree: {parity: [odd]}
-- data/common.yaml --
lookup_options: {m::tree: {merge: deep}}
m::tree: {parity: ['%{trusted.certname}']}
-- modules/m/types/tree.pp --
type M::Tree = Hash[String, Variant[Array[Pattern[/./]], M::Tree]]
-- modules/m/manifests/init.pp --
class m(M::Tree $tree) { notify { 'n': message => epp('m/t.epp', $tree) } }
-- modules/m/templates/t.epp --
<%= $parity.join(' ') -%>
`)
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			name := fmt.Sprint("node", i)
			compiled, err := env.Compile(t.Context(), lang.Node{Name: name, Facts: value.NewHash(1).Put("parity", value.Integer(i%2))})
			if err != nil {
				t.Error(err)
				return
			}
			got, _ := compiled.Resources[len(compiled.Resources)-1].Parameters.Lookup("message")
			if want := name + " " + []string{"even", "odd"}[i%2]; got.String() != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
	group.Wait()
}
