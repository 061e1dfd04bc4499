package core

import (
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
)

// What the functions do is tested against Puppet's answers, by the cases in pkg/lang/testdata.
func TestDeclarations(t *testing.T) {
	seen := map[string]bool{}
	for _, f := range Functions() {
		if err := function.NewDispatcher(f).Check(); err != nil {
			t.Error(err)
		}
		if seen[f.Name] || !strings.HasSuffix(f.Doc, ".") {
			t.Errorf("%s is declared twice, or has no sentence of documentation", f.Name)
		}
		seen[f.Name] = true
	}
}
