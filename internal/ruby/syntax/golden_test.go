package syntax_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

var update = flag.Bool("update", false, "rewrite the expected results in testdata")

// A file in testdata is a series of examples. Each is source, then a line that starts with resultMark, then an empty line.
const resultMark = "\n#=> "

type example struct{ source, want string }

func readExamples(tb testing.TB, path string) []example {
	tb.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		tb.Fatal(err)
	}
	var examples []example
	for rest := string(data); rest != ""; {
		var e example
		e.source, rest, _ = strings.Cut(rest, resultMark)
		e.want, rest, _ = strings.Cut(rest, "\n\n")
		e.want = strings.TrimSuffix(e.want, "\n")
		examples = append(examples, e)
	}
	return examples
}

func exampleFiles(tb testing.TB) []string {
	tb.Helper()
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		tb.Fatalf("found no examples: %v", err)
	}
	return paths
}

type parseFunc func(*diag.Source) (*syntax.Program, error)

// result returns the statements of a program, or its errors.
func result(parse parseFunc, text string) string {
	program, err := parse(&diag.Source{Name: "example", Text: text})
	if err != nil {
		return strings.ReplaceAll(err.Error(), "\n", " | ")
	}
	return dumpAll(program.Main.Body.(*syntax.Sequence).Body)
}

func TestExamples(t *testing.T) {
	for _, path := range exampleFiles(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			parse := syntax.Parse
			if strings.Contains(path, "template") {
				parse = syntax.ParseTemplate
			}
			var rewritten []string
			for _, e := range readExamples(t, path) {
				got := result(parse, e.source)
				rewritten = append(rewritten, e.source+resultMark+got+"\n")
				if got != e.want && !*update {
					t.Errorf("%s\n got %s\nwant %s", e.source, got, e.want)
				}
			}
			if !*update {
				return
			}
			err := os.WriteFile(path, []byte(strings.Join(rewritten, "\n")), 0o644)
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}
