package syntax_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

func mustParse(tb testing.TB, text string) *syntax.Program {
	tb.Helper()
	program, err := syntax.Parse(&diag.Source{Name: "example", Text: text})
	if err != nil {
		tb.Fatal(err)
	}
	return program
}

func firstStatement(f *syntax.Function) syntax.Node { return f.Body.(*syntax.Sequence).Body[0] }

func TestSourceBytes(t *testing.T) {
	for source, want := range map[string]string{
		"\ufeffa":                       "a",
		"a \\\r\n 1\r\n'b\r\nc'":        `(a 1) "b\nc"`,
		"<<A\r\nb\r\nA\r\n__END__\r\n(": `"b\n"`,
		"a\r\n  )":                      "example:2:3: Ruby syntax error: unexpected ')'",
		"a # \xff":                      "a",
		"'\x01'":                        `"\x01"`,
		"'\xff'":                        "example:1:1: Ruby syntax error: this literal is not valid UTF-8",
		"# coding: binary\n'a'; '\xff'": `"a" (unsupported text in the encoding binary)`,
		"<<~A\n\ta\n         b\nA":      `"a\n b\n"`,
		"<<~A\n  a\n \n    \nA":         `"a\n\n  \n"`,
	} {
		if got := result(syntax.Parse, source); got != want {
			t.Errorf("%q\n got %s\nwant %s", source, got, want)
		}
	}
}

func TestFrozenStrings(t *testing.T) {
	for source, want := range map[string]bool{
		"# frozen_string_literal: true":                           true,
		"#!/usr/bin/ruby\n\n#Frozen-String-Literal:TRUE\na":       true,
		"# -*- coding: utf-8; frozen_string_literal: true -*-\na": true,
		"=begin\n=end\n# frozen_string_literal: true":             true,
		"# frozen_string_literal: false":                          false,
		"# not frozen_string_literal: true":                       false,
		"a\n# frozen_string_literal: true":                        false,
	} {
		if got := mustParse(t, source).FrozenStrings; got != want {
			t.Errorf("%q: got %v, want %v", source, got, want)
		}
	}
}

func TestFunctionSummary(t *testing.T) {
	for block, want := range map[string]string{
		"":                   "required=0 slots=0 simple",
		"|a| b = a":          "required=1 slots=2 simple",
		"|a; b|":             "required=1 slots=2 simple",
		"|a,|":               "required=1 slots=1 simple spreads",
		"|_, _|":             "required=2 slots=2 simple spreads",
		"|(a, b)|":           "required=1 slots=2",
		"|a, &b|":            "required=1 slots=2",
		"|a, k: 1|":          "required=1 slots=2 spreads",
		"|a, **nil|":         "required=1 slots=2",
		"|a = 1|":            "required=0 slots=1",
		"|a = 1, k: 1|":      "required=0 slots=2",
		"|a = 1, b = 2|":     "required=0 slots=2 spreads",
		"|a = 1, *b|":        "required=0 slots=2 rest",
		"|*a, b|":            "required=1 slots=2 rest spreads",
		"_1":                 "required=1 slots=1 simple",
		"_2 + _1":            "required=2 slots=2 simple spreads",
		"a = _1":             "required=1 slots=2",
		"b { -> { next } }":  "required=0 slots=0 simple",
		"b { return }":       "required=0 slots=0 simple unwinds",
		"b { break }":        "required=0 slots=0 simple",
		"break if b":         "required=0 slots=0 simple breaks",
		"b or next":          "required=0 slots=0 simple",
		"b(c || next)":       "required=0 slots=0 simple unwinds",
		"def a; return; end": "required=0 slots=0 simple",
	} {
		program := mustParse(t, "call { "+block+" }")
		f := firstStatement(program.Main).(*syntax.Call).Block
		counts := fmt.Sprintf("required=%d slots=%d", f.Required, f.Slots)
		got := words(counts, when(f.HasRest, "rest"), when(f.Simple, "simple"), when(f.Spreads, "spreads"), when(f.Breaks, "breaks"), when(f.Unwinds, "unwinds"))
		if got != want {
			t.Errorf("%q: got %s, want %s", block, got, want)
		}
	}
}

func TestUnsupportedIsListed(t *testing.T) {
	program := mustParse(t, "a\nb(1r)")
	if len(program.Unsupported) != 1 || program.Unsupported[0].Offset() != 4 {
		t.Errorf("got %+v, want one entry at byte 4", program.Unsupported)
	}
}

func TestRefusalsHaveTheirCause(t *testing.T) {
	for source, parse := range map[string]parseFunc{
		"# coding: big5\n'\xa7A'":            syntax.Parse,
		"a\n\x00b":                           syntax.Parse,
		"<%= '\xff' %>":                      syntax.ParseTemplate,
		"<%# frozen_string_literal: true %>": syntax.ParseTemplate,
	} {
		_, err := parse(&diag.Source{Name: "example", Text: source})
		if _, ok := errors.AsType[*syntax.UnsupportedError](err); !ok {
			t.Errorf("%q: got %v, want a refusal", source, err)
		}
	}
}

func TestNestingIsLimited(t *testing.T) {
	const times = 100_000
	for _, c := range []struct{ start, repeated string }{
		{"", "("}, {"", "["}, {"", "{a:"}, {"", "!"}, {"", "-"}, {"", "not "}, {"", "a "}, {"", "a = "},
		{"", "a + "}, {"", "a ** "}, {"", "a and "}, {"", "a ? b : "}, {"", "a if "}, {"", "a."}, {"", "a{"},
		{"", "->"}, {"", "->a="}, {"", `"#{`}, {"", "<<A\n#{"}, {"", "def a\n"}, {"", "def ("}, {"", "class "},
		{"", "defined? "}, {"", "return "}, {"", "for "}, {"", "a, ("}, {"", "*("}, {"", "a = b 1 rescue "},
		{"if a\n", "elsif a\n"}, {"def a ", "("}, {"a in ", "["}, {"a in ", "^("}, {`"`, `\M-`},
	} {
		got := result(syntax.Parse, c.start+strings.Repeat(c.repeated, times))
		if !strings.Contains(got, "nests more than 1000 deep") && !strings.Contains(got, "syntax error") {
			t.Errorf("%q: got %.100s", c.repeated, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range exampleFiles(f) {
		for _, e := range readExamples(f, path) {
			f.Add(e.source)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []parseFunc{syntax.Parse, syntax.ParseTemplate} {
			program, err := parse(&diag.Source{Name: "example", Text: text})
			if err == nil {
				dump(program.Main.Body)
				continue
			}
			for _, one := range diag.Split(err) {
				located, ok := errors.AsType[*diag.Error](one)
				if !ok || located.Line == 0 || strings.HasPrefix(located.Message, "internal error") {
					t.Fatalf("%q: %v", text, one)
				}
			}
		}
	})
}

const benchmarkScript = `# Finds the packages that are pinned.
Puppet::Functions.create_function(:'example::pinned') do
  dispatch :pinned do
    param 'Hash[String, Hash]', :packages
    optional_param 'Boolean', :strict
  end

  def pinned(packages, strict = false)
    packages.each_with_object({}) do |(name, settings), found|
      version = settings['ensure'] || 'present'
      next if %w[present latest absent].include?(version)

      unless version =~ /\A\d+(\.\d+)*\z/ || !strict
        raise Puppet::Error, "#{name} has the version #{version.inspect}"
      end
      found[name] = { version: version, parts: version.split('.').map(&:to_i) }
    end
  end
end
`

func BenchmarkParse(b *testing.B) {
	text := strings.Repeat(benchmarkScript, 20)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		mustParse(b, text)
	}
}
