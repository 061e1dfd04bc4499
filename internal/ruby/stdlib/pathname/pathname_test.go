package pathname_test

import (
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func library() *vm.Library {
	return vm.NewLibrary(slices.Concat(core.Definitions(), stdlib.Definitions())...)
}

func TestRecorded(t *testing.T) { rubytest.CheckRecorded(t, library()) }

func TestPathsAgreeWithRuby(t *testing.T) {
	const lines = `
Pathname("PATH") + "PATH"
Pathname("PATH") + "PATH"
Pathname("PATH").join("PATH", "PATH")
Pathname("PATH").then { |p| [p.parent, p.cleanpath, p.dirname, p.basename, p.root?, p.absolute?, p.split] }
Pathname("PATH").then { |p| [p.ascend.to_a, p.descend.to_a, p.each_filename.to_a] }
Pathname("PATH").relative_path_from("PATH")
[Pathname("PATH") <=> Pathname("PATH"), Pathname("PATH").sub_ext(".x")]
[File.join("PATH", "PATH"), File.join("PATH", ["PATH", "PATH"]), File.split("PATH"), File.extname("PATH")]
[File.basename("PATH", ".*"), File.basename("PATH", ".rb"), File.basename("PATH", "NAME"), File.dirname("PATH", 2)]
File.expand_path("PATH", "/NAME/PATH")`
	choices := map[string][]string{
		"PATH": {"", "/", "NAME", "/NAME", "NAME/", "NAME/MORE", "/NAME/MORE", "NAME/MORE"},
		"MORE": {"NAME", "NAME/", "/NAME", "NAME/MORE"},
		"NAME": {"a", "b", ".", "..", "..", "c.rb", ".d", "e.", "é.f.g", "..h"},
	}
	rubytest.Compare(t, library(), rubytest.Fill(lines, choices, 300), 0.1)
}
