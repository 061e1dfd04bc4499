package catalogdiff

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
)

func compile(t *testing.T, code string) *catalog.Catalog {
	t.Helper()
	env, err := lang.OpenEnvironment(lang.Options{Code: code, Schemas: providers.Schemas()})
	if err != nil {
		t.Fatal(err)
	}
	compiled, err := env.Compile(t.Context(), lang.Node{Name: "web01"})
	if err != nil {
		t.Fatal(err)
	}
	return compiled
}

func TestWhatPeopleRead(t *testing.T) {
	for _, c := range []struct{ name, from, to, want string }{
		{"only the place moved", `notify { a: message => {1 => /x/} }`, "\n\n" + `notify { a: message => {1 => /x/} }`, ""},
		{"added and removed", `notify { a: message => 1 }`, `notify { b: message => 1 }`, `
- Notify[a]
+ Notify[b]
+     message => 1`},
		{"case and type count", `notify { a: message => 'x'; b: message => 1 }`, `notify { a: message => 'X'; b: message => '1' }`, `
~ Notify[a]
-     message => "x"
+     message => "X"
~ Notify[b]
-     message => 1
+     message => "1"`},
		{"the order of a hash", `notify { a: message => {a => 1, b => 2} }`, `notify { a: message => {b => 2, a => 1} }`, `
~ Notify[a]
-     message => {"a":1,"b":2}
+     message => {"b":2,"a":1}`},
		{"lines", `file { '/a': content => "1\n2\n" }`, `file { '/a': content => "1\n\u001b3\r\n" }`, `
~ File[/a]
      content:
        @@ -1,2 +1,2 @@
        1
-       2
+       \x1b3\r`},
		{"one move", `notify { [a, b, c, d]: }`, `notify { [b, c, d, a]: }`, `
~ declared in another order: Notify[a]`},
		{"into a class", `notify { a: }`, `class x { notify { a: } } include x`, `
+ classes x
+ Class[X]
~ Notify[a]
+     tags x
-     contained in Class[main]
+     contained in Class[X]`},
		{"an unchanged secret", `notify { a: message => Sensitive('hunter2') }`, `notify { a: message => Sensitive('hunter2') }`, ""},
		{"a changed secret", `notify { a: message => [Sensitive('hunter2')] }`, `notify { a: message => [Sensitive('hunter3')] }`, `
~ Notify[a]
~     message => [redacted]`},
		{"secret on one side", `notify { a: message => 'hunt' }`, `notify { a: message => Deferred(f, [Sensitive('hunt')]) }`, `
~ Notify[a]
~     message => [redacted]`},
		{"hidden content", `file { '/a': content => hunter2, show_diff => false }`, `file { '/a': content => hunter3, show_diff => false }`, `
~ File[/a]
~     content => [redacted]`},
		{"a secret that a class is given", `class x($p) { user { a: } } class { x: p => 1 }`, `class x($p) { user { a: password => $p } } class { x: p => 'hunter2' }`, `
~ Class[X]
~     p => [redacted]
~ User[a]
+     password => [redacted]`},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := catalog.Diff(compile(t, c.from), compile(t, c.to), func(_, parameter string) bool { return parameter == "password" })
			encoded, err := json.Marshal(d)
			if err != nil || strings.Contains(string(encoded), "hunt") {
				t.Fatalf("the JSON is %s, %v", encoded, err)
			}
			var decoded catalog.Difference
			if err := json.Unmarshal(encoded, &decoded); err != nil {
				t.Fatal(err)
			}
			for _, d := range []catalog.Difference{d, decoded} {
				if got := strings.Join(Lines(d), "\n"); got != strings.TrimPrefix(c.want, "\n") || d.IsEmpty() != (c.want == "") {
					t.Errorf("got\n%s\nwant%s", got, c.want)
				}
			}
		})
	}
}
