package lang

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/golden"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/eval"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
)

func TestTheReferenceIsUpToDate(t *testing.T) {
	var page strings.Builder
	page.WriteString("# Functions\n\nThis page is generated from the code by `task docs`. It lists Puppet's own functions. Those of modules, stdlib among them,\n" +
		"run from their own source: see [Ruby](../guides/ruby.md).\n\n" +
		"In a signature, `?` marks what may be left out, `*` takes any number of arguments and `+` at least one.\n" +
		"`&block(1, 2)` is a lambda of one or two parameters.\n")
	page.WriteString("\n| Function | Does | Takes |\n|---|---|---|\n")
	functions := append(eval.Functions(), library(nil, nil).Functions...)
	slices.SortFunc(functions, func(a, b function.Function) int { return strings.Compare(a.Name, b.Name) })
	cell := strings.NewReplacer("|", `\|`).Replace
	for _, f := range functions {
		if err := function.NewDispatcher(f).Check(); err != nil || f.Doc == "" {
			t.Errorf("%s needs a Doc and valid signatures: %v", f.Name, err)
		}
		var forms []string
		for _, overload := range f.Overloads {
			forms = append(forms, "`("+overload.Signature+")`")
		}
		fmt.Fprintf(&page, "| `%s` | %s | %s |\n", f.Name, cell(f.Doc), cell(strings.Join(forms, "<br>")))
	}
	golden.Check(t, "../../docs/reference/functions.md", page.String())
}
