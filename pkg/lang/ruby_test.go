package lang_test

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/lang"
)

func TestAFaultInRubyCostsOneCompile(t *testing.T) {
	if _, err := exec.LookPath("ruby"); err != nil {
		t.Skip("needs ruby")
	}
	env := open(t, `notice(site::act($trusted['certname'], Integer))
-- modules/site/lib/puppet/functions/site/act.rb --
Puppet::Functions.create_function(:'site::act') do
  def act(how, type)
    raise 'no luck' if how == 'raise'
    exit!(3) if how == 'die'
    loop { Puppet.notice('stuck'); Queue.new.pop } if how == 'hang'
    $kept = type if how == 'keep'
    how == 'reuse' ? $kept : Process.pid
  end
end
`)
	defer env.Close()
	compile := func(how string) (logged string, err error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, err = env.Compile(ctx, lang.Node{Name: how, Log: func(m lang.Message) {
			if logged = m.Text; logged == "stuck" {
				cancel()
			}
		}})
		return logged, err
	}
	for _, c := range []struct {
		how, want string
		replaced  bool
	}{
		{"raise", "act.rb:3", false},
		{"reuse", "kept a value of an earlier compile", false},
		{"die", "act.rb), and failed: the Ruby worker ended", true},
		{"hang", "canceled", true},
	} {
		before := must(compile("keep"))
		if _, err := compile(c.how); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, want %q", c.how, err, c.want)
		}
		if after := must(compile("well")); (after != before) != c.replaced {
			t.Errorf("%s: the worker was process %s, and then %s", c.how, before, after)
		}
	}
}
