package stdlib

import (
	"fmt"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
)

func TestEveryReleaseDeclaresEachFunctionOnceAndWell(t *testing.T) {
	for i := range 7 * 30 {
		r := release{4 + i/30, i % 30}
		seen := map[string]bool{}
		for _, f := range append(stdlibFunctions(r), inifileFunctions(r)...) {
			where := fmt.Sprintf("%s() of %d.%d", f.Name, r.major, r.minor)
			if seen[f.Name] || f.Doc == "" {
				t.Fatalf("%s is declared twice, or has no Doc", where)
			}
			seen[f.Name] = true
			if err := function.NewDispatcher(f).Check(); err != nil {
				t.Fatalf("%s: %v", where, err)
			}
		}
	}
}

// BenchmarkTable measures what every cold compile pays.
func BenchmarkTable(b *testing.B) {
	for b.Loop() {
		stdlibFunctions(release{9, 7})
	}
}
