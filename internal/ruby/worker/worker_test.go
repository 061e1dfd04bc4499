package worker

import (
	"context"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func start(t *testing.T, options Options) *Worker {
	t.Helper()
	worker, err := Start(options)
	if errors.Is(err, ErrNoRuby) {
		t.Skip("needs ruby")
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(worker.Stop)
	return worker
}

// run has a worker call a function whose body is on the second line of plugin.rb.
func run(ctx context.Context, t *testing.T, limit time.Duration, body string, handler Handler, args ...value.Value) (*Worker, value.Value, error) {
	t.Helper()
	lib := t.TempDir()
	path := filepath.Join(lib, "plugin.rb")
	text := "Puppet::Functions.create_function(:plugin) { def plugin(*args)\n" + body + "\nend }\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	worker := start(t, Options{LibDirs: []string{lib}, Limit: limit})
	result, err := worker.Call(ctx, handler, "call_function",
		value.String("plugin"), value.String(path), value.Integer(0), append(value.Array{}, args...), value.Undef{})
	return worker, result, err
}

func TestFaults(t *testing.T) {
	for _, c := range []struct {
		name, body string
		limit      time.Duration
		want       string
		broken     bool
	}{
		{"raises", "raise 'no luck'", time.Minute, "plugin.rb:2", false},
		{"exits", "exit 1", time.Minute, "it called exit", false},
		{"overflows", "plugin", time.Minute, "plugin.rb:2", false},
		{"dies", "puts 'last words'; exit!(3)", time.Minute, "last words", true},
		{"hangs", "begin; Queue.new.pop; rescue StandardError; retry; end", time.Second, "plugin.rb:2", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			worker, _, err := run(t.Context(), t, c.limit, c.body, nil)
			if err == nil || !strings.Contains(err.Error(), c.want) || worker.Broken() != c.broken {
				t.Fatalf("got %v, broken: %t; want %q, broken: %t", err, worker.Broken(), c.want, c.broken)
			}
			if _, err := worker.Call(t.Context(), nil, "reset"); (err != nil) != c.broken {
				t.Errorf("the next call gave %v", err)
			}
		})
	}
}

func TestCancellingStopsAWorkerThatCannotBeInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	worker, _, err := run(ctx, t, time.Hour, "Thread.handle_interrupt(Object => :never) { Puppet.notice('stuck'); loop {} }",
		func(string, value.Array) (value.Value, error) { cancel(); return value.Undef{}, nil })
	if !errors.Is(err, context.Canceled) || !worker.Broken() || worker.process.ProcessState == nil {
		t.Errorf("got %v, and the process is %v", err, worker.process.ProcessState)
	}
}

func TestValuesComeBackAsTheyWent(t *testing.T) {
	sent := value.Array{
		value.Undef{}, value.Default{}, value.Float(1), value.Integer(-1 << 63), value.String("é\n\xff"), value.Binary("\x00\xff"),
		value.NewHash(2).Put(tag, value.String("Sensitive")), value.NewHash(1).Put("\xff", value.Boolean(true)),
		value.NewSensitive(value.String("secret")), value.NewReference("File", "/a"), value.Float(math.Inf(-1)), value.Float(math.NaN()),
	}
	_, got, err := run(t.Context(), t, time.Minute, "args", nil, sent...)
	if err != nil {
		t.Fatal(err)
	}
	for i, v := range got.(value.Array) {
		if v.TypeName() != sent[i].TypeName() || v.String() != sent[i].String() {
			t.Errorf("%s %q came back as %s %q", sent[i].TypeName(), sent[i], v.TypeName(), v)
		}
	}
}

func TestAnErrorDoesNotShowASensitiveValue(t *testing.T) {
	for _, body := range []string{"args.first.no_such_method", "raise args.inspect", "Integer(args.first)"} {
		_, _, err := run(t.Context(), t, time.Minute, body, nil, value.NewSensitive(value.String("hunter2")))
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", body, err)
		}
	}
}
