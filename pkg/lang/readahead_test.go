package lang_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/lang"
)

func TestAMistakeInAFileThatIsReadAheadCountsOnlyWhereItIsUsed(t *testing.T) {
	env := open(t, `if $trusted['certname'] == 'uses' { include m::broken notice(template('m/broken.erb'), m::broken()) }
Integer[0, 9999].each |$i| { }
-- modules/m/manifests/broken.pp --
class m::broken {
-- modules/m/templates/broken.erb --
<% if %>
-- modules/m/lib/puppet/functions/m/broken.rb --
def (
`)
	if _, err := env.Compile(t.Context(), lang.Node{Name: "other"}); err != nil {
		t.Errorf("a node that does not use the files fails: %v", err)
	}
	if _, err := env.Compile(t.Context(), lang.Node{Name: "uses"}); err == nil || !strings.Contains(err.Error(), "broken.pp") {
		t.Errorf("got %v, want the mistake in broken.pp", err)
	}
}

func TestNoFileIsReadAfterACompileHasEnded(t *testing.T) {
	var code strings.Builder
	code.WriteString("if false {\n")
	for i := range 100 {
		fmt.Fprintf(&code, "notice(template('m/%d.erb'))\n", i)
	}
	code.WriteString("}\nInteger[0, 9999].each |$i| { }\n-- modules/m/manifests/init.pp --\n")
	var reading atomic.Int32
	options := layOut(t, t.TempDir(), code.String())
	options.OnRead = func(string, bool) {
		reading.Add(1)
		// A slow disk keeps the reading ahead busy for longer than the compile.
		time.Sleep(10 * time.Millisecond)
		reading.Add(-1)
	}
	must(must(lang.OpenEnvironment(options)).Compile(t.Context(), lang.Node{Name: "n"}))
	if reading.Load() != 0 {
		t.Error("a file is still being read")
	}
}
