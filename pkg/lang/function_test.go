package lang_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func compileWithFunction(t *testing.T, code string, f lang.Function) error {
	t.Helper()
	env, err := lang.OpenEnvironment(lang.Options{Code: code, Functions: []lang.Function{f}})
	if err != nil {
		return err
	}
	defer env.Close()
	_, err = env.Compile(t.Context(), lang.Node{Name: "node1"})
	return err
}

func TestAFunctionInGo(t *testing.T) {
	yield := lang.Function{Name: "acme::yield", Signature: "Integer $n, &block(1)?"}
	yield.Run = func(_ context.Context, call lang.Call) (value.Value, error) {
		if call.Block == nil {
			return nil, nil
		}
		return call.Block(call.Arg(0))
	}
	for code, want := range map[string]string{
		`fail("got ${acme::yield(2) |$n| { $n * 3 }}")`: "got 6",
		`fail("got ${acme::yield(2) == undef}")`:        "got true",
		`acme::yield('two')`:                            "acme::yield() parameter $n",
		`acme::yield()`:                                 "takes 1 argument(s), and was given 0",
	} {
		if err := compileWithFunction(t, code, yield); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v, want %q", code, err, want)
		}
	}
}

func TestAFunctionsErrorIsTheCauseOfTheCompiles(t *testing.T) {
	broken := func(context.Context, lang.Call) (value.Value, error) { return nil, io.ErrClosedPipe }
	err := compileWithFunction(t, "broken()", lang.Function{Name: "broken", Run: broken})
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, which does not wrap the function's error", err)
	}
}

func TestMalformedFunctionsAreRefused(t *testing.T) {
	run := func(context.Context, lang.Call) (value.Value, error) { return value.Undef{}, nil }
	for complaint, functions := range map[string][]lang.Function{
		"lookup() is built in": {{Name: "lookup", Run: run}},
		"'Up' cannot name":     {{Name: "Up", Run: run}},
		"up() is given twice":  {{Name: "up", Run: run}, {Name: "up", Run: run}},
		"up() has no Run":      {{Name: "up"}},
		"of up() is malformed": {{Name: "up", Signature: "Strnig $text", Run: run}},
	} {
		_, err := lang.OpenEnvironment(lang.Options{Functions: functions})
		if !strings.Contains(fmt.Sprint(err), complaint) {
			t.Errorf("got %v, want %q", err, complaint)
		}
	}
}
