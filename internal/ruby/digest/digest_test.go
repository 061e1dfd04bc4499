package digest_test

import (
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/digest"
)

func sum(t *testing.T, code string) string {
	t.Helper()
	got, err := digest.Files{"a.rb": code}.Sum()
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestDigestsDoNotChangeWithTheParser(t *testing.T) {
	code, err := os.ReadFile("testdata/constructs.rb")
	if err != nil {
		t.Fatal(err)
	}
	const want = "549716cbdfc0529c9bdfacf5699f7262"
	if got := sum(t, string(code)); got != want {
		t.Errorf("the digest is %s, want %s. The digests in pkg/providers/internal/originals no longer match their modules: "+
			"have the encoder write what it did before, or print them all again", got, want)
	}
}

func TestCommentsAndLayoutDoNotCount(t *testing.T) {
	for _, pair := range [][2]string{
		{"a(1, 2)", "# A comment.\n\na 1, # Another.\n  2\n=begin\nb\n=end\n"},
		{"a\nb\n", "a\r\nb\r\n"},
		{"a { |x| x }", "a do |y|\n  y\nend"},
		{"a('b', c: 1)", `a("b", :c => 1)`},
		{"a if b", "if (b)\n  a\nend"},
		{"desc 'One.'; @doc = 'Two.'", "desc <<-DOC\n  Three.\nDOC\n@doc = 'Four.'"},
	} {
		if sum(t, pair[0]) != sum(t, pair[1]) {
			t.Errorf("%q and %q have different digests", pair[0], pair[1])
		}
	}
}

func TestCodeCounts(t *testing.T) {
	seen := map[string]string{}
	for _, code := range []string{
		"", "a", "a; a", "a 1", "a 1.0", "a '1'", "a :'1'", "a nil", "a 'x # y'", "a 'x # z'", "a 'x  # z'", "a(/x/)", "a(/x/i)",
		"a.b", "a&.b", "a if b", "a unless b", "a && b", "a || b", "(a + b) * c", "a + b * c", "a [1], 2", "a [1, 2]",
		"a { |x, y| x }", "a { |x, y| y }", "a { |x| x }", "a { |x,| x }", "def a(b: 1) end", "def a(c: 1) end",
		"desc 'x'", `desc "#{a}"`, `desc "#{b}"`, "a.desc 'x'", "a.desc 'y'", "@a = 'x'", "@a = 'y'", "@a ||= 'y'",
	} {
		got := sum(t, code)
		if other, found := seen[got]; found {
			t.Errorf("%q and %q have the same digest", code, other)
		}
		seen[got] = code
	}
}

func TestCodeThatIsNotReadInFullHasNoDigest(t *testing.T) {
	for _, code := range []string{"def a(", "END { a }"} {
		got, err := digest.Files{"a.rb": code}.Sum()
		if err == nil {
			t.Errorf("%q has the digest %s", code, got)
		}
	}
}

func TestReadFollowsTheLoadPath(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"one/a.rb", "two/a.rb", "two/b/c/d.rb", "two/b/notes.txt", "two/e.rb"} {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o700)
		if err != nil {
			t.Fatal(err)
		}
		err = os.WriteFile(path, []byte(name), 0o600)
		if err != nil {
			t.Fatal(err)
		}
	}
	got, err := digest.Read([]string{filepath.Join(dir, "one"), filepath.Join(dir, "two")}, []string{"a.rb", "b", "missing"})
	want := digest.Files{"a.rb": "one/a.rb", "b/c/d.rb": "two/b/c/d.rb"}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
