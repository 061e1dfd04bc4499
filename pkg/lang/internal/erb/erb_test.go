package erb_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// scope has variables and a budget. The cases in pkg/lang/testdata use a real compile.
type scope struct {
	function.Scope
	env       environment.Environment
	variables *value.Hash
	shared    map[reflect.Type]any
	steps     int
	logged    []string
}

func newScope() *scope {
	variables := value.NewHash(2).Put("list", value.Strings("b", "a")).Put("facts", value.NewHash(0))
	return &scope{variables: variables, shared: map[reflect.Type]any{}, steps: 1_000_000}
}

func (s *scope) Variable(name string) (value.Value, bool) { return s.variables.Lookup(name) }
func (s *scope) Shared() map[reflect.Type]any             { return s.shared }
func (s *scope) Environment() *environment.Environment    { return &s.env }
func (s *scope) Log(_ diag.Pos, _, message string)        { s.logged = append(s.logged, message) }

func (s *scope) ReplaceVariable(name string, v value.Value) { s.variables.Put(name, v) }

func (s *scope) Spend(steps int) error {
	if s.steps -= steps; s.steps < 0 {
		return errors.New("the steps are past the limit")
	}
	return nil
}

func lines(t testing.TB, path string) []string {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

func TestExpressionsGiveRubysAnswers(t *testing.T) {
	answers := lines(t, "testdata/answers.txt")
	for i, code := range lines(t, "testdata/expressions.txt") {
		got, err := erb.RenderText(newScope(), "<%= begin; ("+code+").inspect; rescue => error; error.class; end %>")
		if err != nil || got.Text != answers[i] {
			t.Errorf("%s gives %s (%v), but in Ruby %s", code, got.Text, err, answers[i])
		}
	}
}

func TestWhatTheEngineLacksIsLocatedAndCannotBeRescued(t *testing.T) {
	for _, code := range []string{
		"'a'.crypt('bb')", "[1].shuffle", "File.read('a')", "ENV", "defined?(Facter)", "require 'openssl'", "1.5.round(half: :even)",
		"'a'.upcase(:ascii)", "'a'.chars {}", "2 ** -1", "a = [1]; a.map { a.pop }", "$stdout", "scope.catalog.resources", "class A; end", "(1 / 0 rescue $!.message)",
	} {
		_, err := erb.RenderText(newScope(), "text\n<% begin; "+code+"; rescue Exception; end %>")
		if _, beyond := errors.AsType[*erb.UnsupportedError](err); !beyond || !strings.HasPrefix(err.Error(), "inline_template:2:") {
			t.Errorf("%s gives %v", code, err)
		}
	}
}

func TestLimitsCannotBeRescued(t *testing.T) {
	for _, code := range []string{
		"loop {}", "while true; end", "def f; f; end; f", "'a' * 10 ** 12", "[1] * 10 ** 12", "(1..10 ** 12).to_a", "9 ** 9 ** 9", "1 << 10 ** 12",
		"a = []; a << a; a.inspect", "a = []; a[10 ** 12] = 1", "s = 'a'; loop { s += s }", "a = [1]; 99.times { a = [a, a] }; a.flatten",
		"'a'.ljust(10 ** 12)", strings.Repeat("(", 5000), "1" + strings.Repeat("+1", 5000),
	} {
		_, err := erb.RenderText(newScope(), "<% begin; "+code+"; rescue Exception; end %>")
		if err == nil || !strings.Contains(err.Error(), "limit") || !strings.HasPrefix(err.Error(), "inline_template:1:") {
			t.Errorf("%.40s gives %v", code, err)
		}
	}
}

func TestALoopDoesNotKeepItsGarbage(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	s, before := newScope(), live()
	s.steps = 30_000_000
	// The loop makes 80 MB of text, and needs 80 kB of it. A constant lasts as long as the compile.
	if _, err := erb.RenderText(s, `<% s = ''; 2000.times { |i| [i].each { |j| t = s + 'x' * 40; s = t } }; KEPT = [s] %>`); err != nil {
		t.Fatal(err)
	}
	if grown := live() - before; grown > 30<<20 {
		t.Errorf("%d MiB are still in use", grown>>20)
	}
	runtime.KeepAlive(s)
}

func TestAChangeReachesTheVariableButNotTheSharedValue(t *testing.T) {
	s := newScope()
	original, _ := s.Variable("list")
	first, _ := erb.RenderText(s, "<% @list.sort! %>")
	second, _ := erb.RenderText(s, "<%= @list.join %> <%= (@facts[1] = 2) rescue $!.class %>")
	if now, _ := s.Variable("list"); now.String() != "[a, b]" || !first.SideEffects || second != (erb.Result{Text: "ab FrozenError"}) || original.String() != "[b, a]" || len(s.logged) != 1 {
		t.Errorf("got %v, then %v, with %s and the warnings %q", first, second, original, s.logged)
	}
}

func TestAnUnknownVariableIsWarnedOfOnce(t *testing.T) {
	s := newScope()
	s.env.Strict = environment.StrictWarning
	got, err := erb.RenderText(s, "<%= scope['gone'] %><%= scope.lookupvar('gone') %><%= @other %>")
	if err != nil || got.Text != "" || len(s.logged) != 1 || !strings.Contains(s.logged[0], "$gone") {
		t.Errorf("got %v (%v), with the warnings %q", got, err, s.logged)
	}
}

func TestValidateReportsEachMistakeAndWarnsOfWhatItLacks(t *testing.T) {
	_, err := erb.Validate(&diag.Source{Name: "t", Text: "<% if 1 1 %>\n<% end %>\n<%= [1 %>\n"})
	if errs := diag.Split(err); len(errs) != 2 || !strings.HasPrefix(errs[0].Error(), "t:1:9:") || !strings.HasPrefix(errs[1].Error(), "t:3:") {
		t.Errorf("the errors are %v", err)
	}
	warnings, err := erb.Validate(&diag.Source{Name: "t", Text: "<%= ENV %>"})
	if err != nil || len(warnings) != 1 || !strings.HasSuffix(warnings[0].Message, "the constant ENV") {
		t.Errorf("got %v and the warnings %v", err, warnings)
	}
}

func checkFailsCleanly(t *testing.T, text string) {
	s := newScope()
	s.steps = 20_000
	_, err := erb.RenderText(s, text)
	if located, ok := errors.AsType[*diag.Error](err); err != nil && (!ok || located.Line == 0 || strings.Contains(located.Message, "bug in Bunraku")) {
		t.Errorf("%q gives %v", text, err)
	}
}

func TestSplicedCodeFailsCleanly(t *testing.T) {
	random, codes := rand.New(rand.NewPCG(1, 2)), lines(t, "testdata/expressions.txt")
	for range 3000 {
		a, b := codes[random.IntN(len(codes))], codes[random.IntN(len(codes))]
		checkFailsCleanly(t, "<%= "+a[:random.IntN(len(a)+1)]+b[random.IntN(len(b)):]+" %>")
		if dot := strings.IndexByte(b, '.'); dot >= 0 {
			checkFailsCleanly(t, "<%= ("+a+")"+b[dot:]+" %>")
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("<%- a = <<~A\n  #{1}\nA\n-%>\r\n<%# b %><%% c")
	for _, code := range lines(f, "testdata/expressions.txt")[300:] {
		f.Add("<%= " + code + " %>")
	}
	f.Fuzz(func(t *testing.T, text string) {
		_, err := erb.Validate(&diag.Source{Name: "t", Text: text})
		if located, ok := errors.AsType[*diag.Error](err); err != nil && (!ok || located.Line == 0) {
			t.Errorf("%q gives %v", text, err)
		}
	})
}
