package lang_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/lang"
)

// Many collectors search through an index, and a few test every resource.
func TestManyCollectorsFindWhatFewDo(t *testing.T) {
	const code = `
		define site() { @notify { "in ${title}": } Notify <| title == "LATE ${title}" |> { withpath => true } }
		define late() { @notify { "late ${title}": } }
		site { ['a', 'b']: tag => 'web' }
		late { 'a': }
		@notify { 'one': message => ['x', 'X', 'y'] }
		@notify { 'two': message => 'x', tag => 'db' }
		@notify { 'three': message => 3 }
		@notify { 'four': message => 'z' }
		@notify { 'never': message => [['x']] }
		@file { '/v': content => SemVer('1.0.0') }
		notify { ['s1', 's2', 's3', 's4', 's5', 's6', 's7']: }
		Notify['s1'] -> Notify <| message == 'X' |>
		Notify['s2'] -> Notify <| tag == 'Web' and title != 'in b' |>
		Notify['s3'] -> Notify <| title == 'three' or tag == 'db' |>
		Notify['s4'] -> Notify <| message != 'x' and title == 'four' |>
		Notify <| title == 'four' |> { message => 'new', tag => 'added' }
		Notify['s5'] -> Notify <| message == 'new' or message == 'y' |>
		Notify <| message == 'new' |> { loglevel => 'info' }
		Notify <| tag == 'added' |> { loglevel => 'debug' }
		Notify <| title == 'four' |> { loglevel => 'err' }
		Notify['s6'] -> File <| content == '1.0.0' |>
		Notify['s7'] -> Notify <| message == 3 |>
	`
	compile := func(others int) string {
		env := open(t, code+strings.Repeat("Exec <| title == 'none' |>\n", others))
		c := must(env.Compile(t.Context(), lang.Node{Name: "n"}))
		var text strings.Builder
		for _, r := range c.Resources {
			fmt.Fprintln(&text, r.Ref, r.Tags, r.Parameters)
		}
		return text.String()
	}
	few, many := compile(0), compile(100)
	if few != many || !strings.Contains(few, "Notify[late a]") || strings.Contains(few, "never") {
		t.Errorf("with few collectors:\n%s\nwith many:\n%s", few, many)
	}
}

func TestArrowsFromASharedArrayDoNotGrowWithTheSquare(t *testing.T) {
	env := open(t, `
		notify { ['first', 'second', 'third']: }
		notify { Integer[1, 2000].map |$n| { "n${n}" }: before => [Notify['first']], tag => 'many' }
		Notify <| tag == 'many' |> -> Notify['second']
		Notify['n7'] -> Notify['third']`)
	c := must(env.Compile(t.Context(), lang.Node{Name: "n"}))
	before, _ := c.Resources[len(c.Resources)-1].Parameters.Lookup("before")
	targets := before.String()
	if repeats := strings.Count(targets, "second"); repeats == 0 || repeats > 300 || !strings.Contains(targets, "third") {
		t.Errorf("the last resource comes before %s", targets)
	}
}

// BenchmarkTenTimes compiles manifests of about 2,000 and 20,000 resources. Each kind is a
// unit of ten resources, which is written out again and again with its number in place of #.
func BenchmarkTenTimes(b *testing.B) {
	const preamble = `
		define app(Integer $port, String $owner = 'root') {
			File { owner => $owner, mode => '0644' }
			file { ["/srv/${title}", "/srv/${title}/log"]: ensure => directory, tag => 'app' }
			file { "/srv/${title}/conf": content => inline_template('port <%= @port %>'), require => Package['base'] }
			~> service { $title: ensure => running }
		}
		package { 'base': }
		notify { 'start': }
	`
	for _, kind := range []struct{ name, unit, end string }{
		{name: "defines", unit: `app { ['a#', 'b#']: port => # }`},
		{name: "chain", unit: `Notify['start'] -> ` + strings.TrimSuffix(numbered(10, `notify { 'n#-@': tag => 't#' } -> `), "-> ")},
		{name: "classes", unit: `class c# { File { mode => '0600' } ` + numbered(9, `file { '/c#/@': } `) + `} contain c#`},
		{
			name: "collectors",
			unit: numbered(10, `@file { '/v#/@': tag => ['all', 't#'] } `) + `File <| tag == 't#' |> { mode => '0600' } File <| title == '/v#/0' |> -> File['/v#/1']`,
			end:  `Package['base'] -> File <| tag == 'all' |> ~> Notify['start']`,
		},
		{name: "overrides", unit: numbered(10, `@notify { 'o#-@': } realize(Notify['o#-@']) Notify['o#-@'] { message => 'm' } `)},
	} {
		for _, resources := range []int{2000, 20_000} {
			b.Run(fmt.Sprint(kind.name, "/", resources), func(b *testing.B) {
				var code strings.Builder
				for i := range resources / 10 {
					fmt.Fprintln(&code, strings.ReplaceAll(kind.unit, "#", fmt.Sprint(i)))
				}
				settings := layOut(b, b.TempDir(), preamble+code.String()+kind.end)
				b.ReportAllocs()
				for b.Loop() {
					compiled := must(must(lang.OpenEnvironment(settings)).Compile(b.Context(), lang.Node{Name: "n"}))
					if len(compiled.Resources) < resources {
						b.Fatalf("%d resources", len(compiled.Resources))
					}
				}
			})
		}
	}
}

// numbered repeats a text, with a number in place of @ after a - or a /.
func numbered(times int, text string) string {
	var all strings.Builder
	for i := range times {
		all.WriteString(strings.NewReplacer("-@", fmt.Sprint("-", i), "/@", fmt.Sprint("/", i)).Replace(text))
	}
	return all.String()
}
