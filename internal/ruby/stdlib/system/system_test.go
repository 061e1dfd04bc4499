package system_test

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func library() *vm.Library {
	return vm.NewLibrary(slices.Concat(core.Definitions(), stdlib.Definitions())...)
}

func TestRecorded(t *testing.T) { rubytest.CheckRecorded(t, library()) }

func TestPatternsAgreeWithRuby(t *testing.T) {
	root := t.TempDir()
	tree := fstest.MapFS{"l": {Mode: fs.ModeSymlink, Data: []byte("a")}}
	for name := range strings.FieldsSeq("a/a/a a/a/z.rb a/b/c a/z.rb a.b/a b/.c/a b/c.h .d/a c z.rb") {
		tree[name] = &fstest.MapFile{}
	}
	if err := os.CopyFS(root, tree); err != nil {
		t.Skipf("this test needs links: %v", err)
	}
	const lines = `
Dir.chdir("ROOT") { Dir["PATTERN"] }
Dir.glob("ROOT/PATTERN")
Dir.glob("PATTERN", base: "ROOT")
%w[a a/b .d a/.c z.rb a/z.rb].map { |name| File.fnmatch("PATTERN", name, FLAGS) }`
	choices := map[string][]string{
		"ROOT":    {root},
		"PATTERN": {"PART", "PART/PART", "PART/PART", "PART/PART/PART", "PART/", "PART/PART/"},
		"PART":    {"*", "*", "**", "**", "a", "l", "?", ".*", "*.{rb,h}", "{b,a}", "[a-c]", "[!a]*", "{a/b,b}", ".", "{,a}*", "{a,}"},
		"FLAGS":   {"0", "File::FNM_PATHNAME", "File::FNM_DOTMATCH"},
	}
	rubytest.Compare(t, library(), rubytest.Fill(lines, choices, 200), 0.3)
}

func TestExpandedPathsHaveTheEncodingsOfRuby(t *testing.T) {
	rubytest.Compare(t, library(), []string{
		`paths = %w[a /a ~root ../b].flat_map { |path| [path, path.b, path.encode("US-ASCII")] }
		paths.product(paths + [nil]).map { |path, base| [File.expand_path(path, base).encoding, File.absolute_path(path, base).encoding] }`,
	}, 0)
}

func TestFindAgreesWithRuby(t *testing.T) {
	root := t.TempDir()
	tree := fstest.MapFS{"link": {Mode: fs.ModeSymlink, Data: []byte("a")}, "a/b/c": {}, "a/B": {}, "a.b": {}, ".hidden/x": {}}
	if err := os.CopyFS(root, tree); err != nil {
		t.Skipf("this test needs links: %v", err)
	}
	var snippets []string
	for _, code := range []string{
		`Find.find("ROOT").to_a`,
		`Find.find("ROOT/a/", "ROOT/link", "ROOT/a.b").to_a`,
		`seen = []; [Find.find("ROOT") { |path| Find.prune if path.end_with?("/b"); seen << path }, seen]`,
		`Find.find("ROOT") { |path| break path if path.end_with?("B") }`,
		`(Find.find("ROOT", "ROOT/none") { raise "too early" } rescue $!).message`,
	} {
		snippets = append(snippets, `require "find"; `+strings.ReplaceAll(code, "ROOT", root))
	}
	rubytest.Compare(t, library(), snippets, 0)
}

func TestHomesAgreeWithRuby(t *testing.T) {
	rubytest.Compare(t, library(), []string{
		`["~root", "~root/", "~root/a/../b", "~root//a", "~root/..", "./~root"].map { |name| File.expand_path(name, "/base") }`,
		`[File.expand_path("a", "~root"), File.absolute_path("~root", "/"), Pathname("~root/a").expand_path]`,
	}, 0)
}

func TestUnusualArgumentsGiveRubysAnswer(t *testing.T) {
	rubytest.Compare(t, library(), []string{
		`e = (ENV.fetch("no such variable") rescue $!); [e.message, e.key, e.receiver.equal?(ENV)]`,
		`calls = 0; name = Object.new; name.define_singleton_method(:to_str) { calls += 1; "no such variable" }; ENV.delete(name); calls`,
		`calls = 0; path = Object.new; path.define_singleton_method(:to_path) { calls += 1; "/" }; File.stat(path); calls`,
		`(File.join("a\0", "b") rescue $!).message`,
		`Dir.include?(Enumerable)`,
	}, 0)
}

func TestWhatIsNotImplementedIsRefusedAndNotTakenForAbsent(t *testing.T) {
	for _, code := range []string{
		`require "syslog"; Syslog rescue 0`,
		`require "pty"; defined?(PTY)`,
		`require "rexml/document"; REXML::Document rescue 0`,
		`begin; require "deep_merge"; rescue LoadError; end`,
		`require "bigdecimal/util"; "1".to_d rescue 0`,
		`require "stringio"; StringIO.open(+"a") { |io| io }.string`,
		`load("/no/such/file.rb", true)`,
		`ENV.slice(1)`,
		`ENV.select`,
		`ENV.replace(1 => "a")`,
	} {
		if answer, err := rubytest.Evaluate(library(), code); err == nil {
			t.Errorf("%s gives %s", code, answer)
		}
	}
}
