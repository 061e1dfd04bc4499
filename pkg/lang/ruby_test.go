package lang_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestAFaultInRubyCostsOneCompile(t *testing.T) {
	needRuby(t)
	options := layOut(t, t.TempDir(), `notice(site::act($trusted['certname'], Integer))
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
	options.RealRuby = true
	env := must(lang.OpenEnvironment(options))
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
		{"die", "site::act() failed in real Ruby: the Ruby worker ended", true},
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

func TestAChangeToAKeptValueIsFollowedOrRefused(t *testing.T) {
	needRuby(t)
	options := layOut(t, t.TempDir(), `$list = ['a']
site::keep($list)
site::keep(if $trusted['certname'] == 'late' { 'b' } else { ['b'] })
notify { 'n': message => $list }
-- modules/site/lib/puppet/functions/site/keep.rb --
Puppet::Functions.create_function(:'site::keep') do
  def keep(given)
    given.is_a?(Array) ? @kept = given : @kept << given
    nil
  end
end
`)
	for _, options.RealRuby = range []bool{false, true} {
		env := must(lang.OpenEnvironment(options))
		defer env.Close()
		compiled, err := env.Compile(t.Context(), lang.Node{Name: "late"})
		switch {
		case options.RealRuby && (err == nil || !strings.Contains(err.Error(), "one of these did so: the function site::keep()")):
			t.Errorf("the worker gave %v", err)
		case !options.RealRuby && !strings.Contains(string(must(compiled.MarshalJSON())), `["a","b"]`):
			t.Errorf("the interpreter gave %s", must(compiled.MarshalJSON()))
		}
		if _, err := env.Compile(t.Context(), lang.Node{Name: "harmless"}); err != nil {
			t.Errorf("a value that was only kept gave %v", err)
		}
	}
}

// logOf compiles, and returns the messages of one level.
func logOf(t *testing.T, env *lang.Environment, node, level string) ([]string, error) {
	t.Helper()
	var texts []string
	facts := value.NewHash(1).Put("list", value.Strings("b", "a"))
	_, err := env.Compile(t.Context(), lang.Node{Name: node, Facts: facts, ExplainRuby: true, Log: func(m lang.Message) {
		if m.Level == level {
			texts = append(texts, m.Text)
		}
	}})
	return texts, err
}

// function gives the file of the function m::f. Its body starts on line 3.
func function(body string) string {
	return "\n-- modules/m/lib/puppet/functions/m/f.rb --\nPuppet::Functions.create_function(:'m::f') do\ndef f(*args)\n" + body + "\nend\nend\n"
}

// Only real Ruby has the constant RubyVM, so naming it is a sure way to be refused.
func TestARefusalGoesToTheWorkerWithNothingDoneTwice(t *testing.T) {
	needRuby(t)
	marks := filepath.Join(t.TempDir(), "marks")
	env := open(t, `notice([m::f(false), m::f(false), m::f(true), m::f(false)])`+function(`
@calls = (@calls || 0) + 1
Puppet::Util::Execution.execute(['/bin/sh', '-c', "printf #{@calls} >> `+marks+`"])
call_function('create_resources', 'notify', { "n#{@calls}" => {} })
Puppet.notice("call #{@calls}")
RubyVM if args.first
@calls`))
	defer env.Close()
	notices, err := logOf(t, env, "first", "notice")
	if want := []string{"call 1", "call 2", "call 3", "call 4", "[1, 2, 3, 4]"}; err != nil || !slices.Equal(notices, want) {
		t.Errorf("got %q and %v, want %q", notices, err, want)
	}
	if got := string(must(os.ReadFile(marks))); got != "1234" {
		t.Errorf("the commands wrote %q", got)
	}
	explained := must(logOf(t, env, "second", "ruby"))
	remembered := regexp.MustCompile(`^the function m::f\(\) ran 4 times in a Ruby worker, for [\d.]+ ms: .* the constant RubyVM \(line 8 of .*f.rb\)$`)
	if len(explained) != 1 || !remembered.MatchString(explained[0]) {
		t.Errorf("the next compile says %q", explained)
	}
}

func TestStateOnTheCatalogFollowsToTheWorkerAndReachesNoOtherNode(t *testing.T) {
	needRuby(t)
	env := open(t, `notice([m::f(), m::f()])`+function(`
made = call_function('m::store')
RubyVM
made.equal?(closure_scope.catalog.store) && (closure_scope.catalog.store.names << closure_scope['trusted']['certname']).join('+')`)+`
-- modules/m/lib/puppet/functions/m/store.rb --
Puppet::Functions.create_function(:'m::store') do
  def store
    catalog = closure_scope.catalog
    unless catalog.respond_to?(:store)
      catalog.instance_variable_set(:@store, Struct.new(:names).new([]))
      catalog.define_singleton_method(:store) { @store }
    end
    catalog.store
  end
end
`)
	defer env.Close()
	for _, node := range []string{"first", "second", "third"} {
		notices, err := logOf(t, env, node, "notice")
		if want := "[" + node + ", " + node + "+" + node + "]"; err != nil || !slices.Equal(notices, []string{want}) {
			t.Errorf("got %q and %v, want %q", notices, err, want)
		}
	}
}

func TestALegacyFunctionIsFoundInAHiddenModule(t *testing.T) {
	options := layOut(t, t.TempDir(), `notice(old_function())
-- modules/m/manifests/init.pp --
class m {}
-- base/m/lib/puppet/parser/functions/old_function.rb --
Puppet::Parser::Functions.newfunction(:old_function, type: :rvalue) { |_| 'found' }
`)
	options.BaseModulePath = []string{filepath.Join(options.Dir, "base")}
	env := must(lang.OpenEnvironment(options))
	defer env.Close()
	if notices, err := logOf(t, env, "n", "notice"); err != nil || !slices.Equal(notices, []string{"found"}) {
		t.Errorf("got %q and %v", notices, err)
	}
}

func TestATemplateThatIsRefusedWritesItsFileOnce(t *testing.T) {
	needRuby(t)
	marks := filepath.Join(t.TempDir(), "marks")
	env := open(t, `$l = [b, a] notice(inline_template('<% @l << "c"; File.open("`+marks+`", "a") { |f| f << "x" }; RubyVM %><%= @l.join %>'), $l)`)
	defer env.Close()
	notices, err := logOf(t, env, "n", "notice")
	if err != nil || !slices.Equal(notices, []string{"bac [b, a, c]"}) || string(must(os.ReadFile(marks))) != "x" {
		t.Errorf("got %q and %v", notices, err)
	}
}

func TestWithoutRubyARefusalSaysWhatAndWhere(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := logOf(t, open(t, `m::f()`+function("begin; RubyVM; rescue Exception; end")), "n", "")
	want := regexp.MustCompile(`f.rb:3:\d+: the built-in Ruby interpreter does not support the constant RubyVM, and no ruby is on the PATH`)
	if err == nil || !want.MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestWhatTheAPILacksFailsByNameAndCannotBeRescued(t *testing.T) {
	for code, name := range map[string]string{
		"Puppet::Transaction":          "Puppet::Transaction",
		"Puppet::Settings::ConfigFile": "Puppet::Settings::ConfigFile",
		"s = closure_scope; s.catalog.add_resource(Puppet::Parser::Resource.new('class', 'c', scope: s))": "add_resource",
		"Puppet::Util.daemonize":        "daemonize",
		"closure_scope.catalog.to_ral":  "to_ral",
		"closure_scope.ephemeral_level": "ephemeral_level",
	} {
		env := open(t, `m::f()`+function("begin; "+code+"; rescue StandardError; 'made up'; end"))
		if _, err := logOf(t, env, "n", ""); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(diag.Render(err), "f.rb:3") {
			t.Errorf("%s gave %v", code, err)
		}
		env.Close()
	}
}

func TestChangesInPlaceNeverReachAnotherNode(t *testing.T) {
	const code = `$data = lookup('data') $own = m::list()
inline_template('<% @data["list"].sort!; @own << "x"; @list.reverse! rescue @own << $!.class.name %>')
m::f($data)
notice($data, $own, $list, lookup('data'))
-- hiera.yaml --
version: 5
-- data/common.yaml --
data: {list: [b, a]}
-- modules/m/functions/list.pp --
function m::list() { [one] }`
	for _, realRuby := range []bool{false, true} {
		t.Run(fmt.Sprintf("real Ruby: %t", realRuby), func(t *testing.T) {
			if realRuby {
				needRuby(t)
			}
			options := layOut(t, t.TempDir(), code+function(`args.first['list'] << (@calls = (@calls || 0) + 1)`))
			options.RealRuby = realRuby
			env := must(lang.OpenEnvironment(options))
			defer env.Close()
			for _, node := range []string{"first", "second"} {
				notices, err := logOf(t, env, node, "notice")
				if want := "{list => [a, b, 1]} [one, x, FrozenError] [b, a] {list => [b, a]}"; err != nil || !slices.Equal(notices, []string{want}) {
					t.Errorf("%s got %q and %v, want %q", node, notices, err, want)
				}
			}
		})
	}
}

func TestAStringChangesForAllThatHoldItInOneCompile(t *testing.T) {
	const code = `$text = lookup('text'); $same = $text; $all = [$text]; $copy = "${text}"
inline_template('<% @all[0] << "!" %>')
m::f($same)
notice($text, $same, $all, $copy)
-- hiera.yaml --
version: 5
-- data/common.yaml --
text: a`
	for _, realRuby := range []bool{false, true} {
		t.Run(fmt.Sprintf("real Ruby: %t", realRuby), func(t *testing.T) {
			if realRuby {
				needRuby(t)
			}
			options := layOut(t, t.TempDir(), code+function(`args.first << '?'`))
			options.RealRuby = realRuby
			env := must(lang.OpenEnvironment(options))
			defer env.Close()
			for _, node := range []string{"first", "second"} {
				notices, err := logOf(t, env, node, "notice")
				if want := "a!? a!? [a!?] a"; err != nil || !slices.Equal(notices, []string{want}) {
					t.Errorf("%s got %q and %v, want %q", node, notices, err, want)
				}
			}
		})
	}
}

func TestRunawayRubyMeetsALimitThatItCannotRescue(t *testing.T) {
	for _, code := range []string{
		"loop {}", "'a' * 10 ** 12", "[1] * 10 ** 12", "(1..10 ** 12).to_a",
		"a = []; a[10 ** 12] = 1", "s = +'a'; loop { s << s }", "a = [1]; 99.times { a = [a, a] }; a.flatten",
	} {
		t.Run(fmt.Sprintf("%.20s", code), func(t *testing.T) {
			t.Parallel()
			env := open(t, `m::f()`+function("begin; "+code+"; rescue Exception; end"))
			defer env.Close()
			_, err := logOf(t, env, "n", "")
			if located, ok := errors.AsType[*diag.Error](err); !ok || located.Line == 0 || !strings.Contains(located.Message, "limit") {
				t.Errorf("got %.300v", err)
			}
		})
	}
}

func TestEndlessRecursionInRubyIsAnError(t *testing.T) {
	for _, code := range []string{"def g; g; end; g", "call_function('m::f')", "a = []; a << a; a"} {
		env := open(t, `m::f()`+function(code))
		_, err := logOf(t, env, "n", "")
		if located, ok := errors.AsType[*diag.Error](err); !ok || located.Line == 0 || strings.Contains(located.Message, "fault in") {
			t.Errorf("%s gave %.300v", code, err)
		}
		env.Close()
	}
}

func TestDataInAFormerVardirStopsTheCompileUntilItIsCopied(t *testing.T) {
	former, vardir := t.TempDir(), t.TempDir()
	stored := fstest.MapFS{"passwords/db": {Data: []byte("old")}}
	if err := os.CopyFS(former, stored); err != nil {
		t.Fatal(err)
	}
	options := layOut(t, t.TempDir(), `notice(m::f())`+function(`File.read(File.join(Puppet[:vardir], 'passwords/db')) rescue 'new'`))
	options.Settings = value.NewHash(1).Put("vardir", value.String(vardir))
	options.FormerVardirs = []string{filepath.Join(former, "absent"), former}
	env := must(lang.OpenEnvironment(options))
	defer env.Close()
	if _, err := logOf(t, env, "n", ""); err == nil || !strings.Contains(err.Error(), "copy it to "+filepath.Join(vardir, "passwords")) {
		t.Errorf("got %v", err)
	}
	if err := os.CopyFS(vardir, stored); err != nil {
		t.Fatal(err)
	}
	if notices, err := logOf(t, env, "n", "notice"); err != nil || !slices.Equal(notices, []string{"old"}) {
		t.Errorf("after the copy, got %q and %v", notices, err)
	}
}

func TestACommandRunsAsTheUserThatAFunctionNames(t *testing.T) {
	nobody, err := user.Lookup("nobody")
	if os.Geteuid() != 0 || err != nil {
		t.Skip("needs root, and the user nobody")
	}
	env := open(t, `notice(m::f())`+function(`Puppet::Util::Execution.execute('id -u; id -G', uid: 'nobody', gid: `+nobody.Gid+`, cwd: '/').split`))
	notices, err := logOf(t, env, "n", "notice")
	if want := fmt.Sprintf("[%s, %s]", nobody.Uid, nobody.Gid); err != nil || !slices.Equal(notices, []string{want}) {
		t.Errorf("got %q and %v, want %s", notices, err, want)
	}
}

func TestValidateFindsEachMistakeInATemplateAndWarnsOfWhatNeedsRuby(t *testing.T) {
	validate := func(text string) ([]lang.Message, error) {
		path := filepath.Join(t.TempDir(), "t.erb")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return lang.Validate(path, lang.Options{})
	}
	_, err := validate("<% if 1 1 %>\n<% end %>\n<%= [1 %>\n")
	if errs := diag.Split(err); len(errs) != 2 || !strings.Contains(errs[0].Error(), "t.erb:1:9:") || !strings.Contains(errs[1].Error(), "t.erb:3:") {
		t.Errorf("the errors are %v", err)
	}
	warnings, err := validate("<%= JSON %>\n<%= RubyVM %><%= RubyVM %>")
	if err != nil || len(warnings) != 1 || warnings[0].Line != 2 || !strings.HasSuffix(warnings[0].Text, "the constant RubyVM") {
		t.Errorf("got %v and the warnings %v", err, warnings)
	}
}

func TestValuesComeBackFromRubyAsTheyWent(t *testing.T) {
	const code = `[undef, default, 1.0, -9223372036854775807, "é\n", Binary('AP8='), { '__ptype' => 'Sensitive' }, { 1 => true }, File['/a'], /a/, Integer[1]].each |$v| {
  if m::f($v) != [$v] or type(m::f($v)) != type([$v]) { fail("${v} came back as ${m::f($v)}") }
}
notice(m::f(Sensitive('s'))[0].unwrap)`
	needRuby(t)
	for _, realRuby := range []bool{false, true} {
		options := layOut(t, t.TempDir(), code+function("args.map(&:itself)"))
		options.RealRuby = realRuby
		env := must(lang.OpenEnvironment(options))
		if notices, err := logOf(t, env, "n", "notice"); err != nil || !slices.Equal(notices, []string{"s"}) {
			t.Errorf("with real Ruby: %t, got %q and %v", realRuby, notices, err)
		}
		env.Close()
	}
}
