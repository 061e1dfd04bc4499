package lang

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bunraku-project/bunraku/internal/golden"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/eval"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
)

// standIns returns the native functions that one version of a module brings.
func standIns(t *testing.T, module, version string) []function.Function {
	t.Helper()
	dir, metadata := t.TempDir(), fmt.Sprintf(`{"name": "puppetlabs-%s", "version": %q}`, module, version)
	if err := os.CopyFS(dir, fstest.MapFS{module + "/metadata.json": {Data: []byte(metadata)}}); err != nil {
		t.Fatal(err)
	}
	env, err := environment.Open(environment.Settings{ModulePath: []string{dir}})
	if err != nil {
		t.Fatal(err)
	}
	functions, err := library(nil, nil).ModuleFunctions(env)
	if err != nil {
		t.Fatal(err)
	}
	return functions
}

func TestTheReferenceIsUpToDate(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Functions\n\nThis page is generated from the code by `task docs`. It lists the functions that need no Ruby.\n\n" +
		"In a signature, `?` marks what may be left out, `*` takes any number of arguments and `+` at least one.\n" +
		"`&block(1, 2)` is a lambda of one or two parameters.\n")
	listed := map[string]bool{}
	section := func(title string, functions []function.Function) {
		fmt.Fprintf(&page, "\n## %s\n\n| Function | Does | Takes |\n|---|---|---|\n", title)
		slices.SortFunc(functions, func(a, b function.Function) int { return strings.Compare(a.Name, b.Name) })
		for _, f := range functions {
			if err := function.NewDispatcher(f).Check(); err != nil || f.Doc == "" {
				t.Errorf("%s needs a Doc and valid signatures: %v", f.Name, err)
			}
			var forms []string
			for _, overload := range f.Overloads {
				forms = append(forms, "`("+overload.Signature+")`")
			}
			if cell := strings.NewReplacer("|", `\|`).Replace; !listed[f.Name] {
				fmt.Fprintf(&page, "| `%s` | %s | %s |\n", f.Name, cell(f.Doc), cell(strings.Join(forms, "<br>")))
			}
			listed[f.Name] = true
		}
	}
	section("Built in", append(eval.Functions(), library(nil, nil).Functions...))
	section("stdlib 9 and later", standIns(t, "stdlib", "9.7.0"))
	section("Only in stdlib 8 and earlier", standIns(t, "stdlib", "8.6.0"))
	section("inifile", standIns(t, "inifile", "5.4.0"))
	golden.Check(t, "../../docs/functions.md", page.String())
}
