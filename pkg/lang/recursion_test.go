package lang_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang"
)

// A stack overflow ends the whole process, so all that can nest without end must meet a limit first.
func TestEndlessNestingFailsWithItsPlace(t *testing.T) {
	const (
		deepValue = "this value nests more than"
		deepType  = "the type is past the limit"
		deepCalls = "calls nest more than"
	)
	grow := func(step string) string { return "Integer[0, 9999].reduce(Object[{}]) |$a, $i| { " + step + " }" }
	deep := func(unit string) string { return strings.Repeat(unit, 20_000) }
	data := func(backend, text string) string {
		return "lookup(a)\n-- hiera.yaml --\nversion: 5\nhierarchy: [{name: x, path: d, data_hash: " + backend + "}]\n-- data/d --\n" + text
	}
	for name, c := range map[string]struct{ code, want string }{
		"objects":               {"type B = Object[{attributes => {i => Any}}] " + grow("B([$a])"), deepValue},
		"Sensitive values":      {grow("Sensitive([$a])"), deepValue},
		"Deferred values":       {grow("Deferred(f, [$a])"), deepValue},
		"iterators":             {grow("[$a].reverse_each"), deepValue},
		"inferred types":        {grow("type([$a, $a])"), deepType},
		"types for a lambda":    {grow("assert_type(Undef, [$a]) |$wanted, $got| { $got }"), deepType},
		"attribute types":       {grow("Object[{attributes => {i => $a}}]"), deepType},
		"attribute defaults":    {grow("Object[{attributes => {i => {type => Any, value => $a}}}].new"), deepType},
		"parent types":          {grow("Object[{parent => $a}]"), deepType},
		"keys in a type":        {grow("Init[String, {$a => 1}]"), deepType},
		"secrets in a type":     {grow("Init[String, Sensitive($a)]"), deepType},
		"empty collectors":      {"Integer[0, 2000].reduce(File <| |>) |$a, $i| { $a -> File <| |> }", "empty collectors"},
		"tree path":             {"Hash([[Array(2000), 1]], tree)", "more than 1000 keys"},
		"dotted path":           {"get({}, 'a" + deep(".a") + "')", "more than 1000 keys"},
		"type string":           {"Type('" + deep("Array[") + "')", "nests deeper than"},
		"regular expression":    {"Regexp('" + deep("(") + deep(")") + "')", "invalid regular expression"},
		"own parent type":       {"type A = Object[{parent => B}] type B = Object[{parent => A}] notice(A)", "as the parent"},
		"own Init":              {"type A = Init[B] type B = Init[A] notice(A)", "only in terms of itself"},
		"Init with arguments":   {"type B = Object[{attributes => {i => Init[B, 1], j => Any}}] notice(B)", "leads back to itself"},
		"alias chain":           {chain("type A%d = Array[A%d]\n", 1100) + "type A1100 = Any notice(A0)", "nests more than 2000 deep"},
		"alias rings":           {ring("A", 53) + ring("B", 59) + "notice(A0 == B0)", "aliases deep"},
		"ancestors":             {chain("class a%d inherits a%d {}\n", 1100) + "class a1100 {} include a0", "ancestors"},
		"parameter default":     {"function f($a = f()) {} f()", deepCalls},
		"Deferred call":         {"function f() { Deferred(f).call } f()", deepCalls},
		"template default":      {"epp('m/t')\n-- modules/m/templates/t.epp --\n<%| $a = epp('m/t') |%>", deepCalls},
		"Hiera alias loop":      {data("yaml_data", `{a: "%{alias('b')}", b: ["%{alias('a')}"]}`), "needs itself"},
		"Hiera variable loop":   {"$x = '%{x}' " + data("yaml_data", `a: "%{x}"`), "needs itself"},
		"YAML alias in itself":  {data("yaml_data", "a: &a [*a]"), "inside the value"},
		"YAML":                  {data("yaml_data", "a: "+deep("[")), "depth"},
		"JSON":                  {data("json_data", deep("[")), "nest more than"},
		"HOCON":                 {data("hocon_data", deep("a {")), "nest more than"},
		"HOCON reference cycle": {data("hocon_data", "a = ${b}\nb = ${a}"), "needs itself"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := open(t, c.code).Compile(t.Context(), lang.Node{Name: "n"})
			located, ok := errors.AsType[*diag.Error](err)
			if !ok || located.File == "" || !strings.Contains(located.Message, c.want) || strings.Contains(located.Message, "fault in") {
				t.Errorf("got %.300v, want a located error with %q", err, c.want)
			}
		})
	}
}

// chain repeats a format that takes a number and the next one.
func chain(format string, length int) string {
	var text strings.Builder
	for i := range length {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

// ring defines aliases, each an Array of the next, of which the last leads back to the first.
func ring(prefix string, length int) string {
	last := fmt.Sprintf("type %s%d = Array[%[1]s0]\n", prefix, length-1)
	return chain("type "+prefix+"%d = Array["+prefix+"%d]\n", length-1) + last
}

func TestRecursiveChecksComeToAnAnswer(t *testing.T) {
	const definitions = `
type Box = Object[{attributes => {inner => Init[Box]}}]
type Jar = Object[{attributes => {inner => Variant[Optional[Init[Jar]], String]}}]
type Nested = Iterable[Nested]
`
	for _, claim := range []string{
		"1 !~ Init[Box]", "[1] !~ Init[Box]", "{inner => 1} !~ Init[Box]", "!(String < Init[Box])",
		"'jam' =~ Init[Jar]", "{inner => 'jam'} =~ Init[Jar]", "1 !~ Init[Jar]", "String < Init[Jar]",
		"'a' =~ Nested", "String < Nested",
		"Array(Integer[1, 9999].reduce([1, 2, 3]) |$a, $i| { $a.reverse_each.step(1) }) == [3, 2, 1]",
		"Array(10.step(3).reverse_each.step(2)) == [9, 3]",
	} {
		code := definitions + "unless " + claim + " { fail('it is false') }"
		if _, err := open(t, code).Compile(t.Context(), lang.Node{Name: "n"}); err != nil {
			t.Errorf("%s: %v", claim, err)
		}
	}
}
