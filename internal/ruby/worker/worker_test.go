package worker

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/api"
	"github.com/bunraku-project/bunraku/pkg/diag"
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

// run has a worker render a template whose code is on the second line of plugin.rb.
func run(ctx context.Context, t *testing.T, limit time.Duration, body string, handler Handler) (*Worker, error) {
	t.Helper()
	var sources []*diag.Source
	for _, name := range api.WorkerFiles() {
		sources = append(sources, api.Source(name))
	}
	worker := start(t, Options{API: sources, Limit: limit})
	variables := value.NewHash(1).Put("secret", value.NewSensitive(value.String("hunter2")))
	_, err := worker.Call(ctx, handler, "render", value.String("\n<% "+body+" %>"), value.String("plugin.rb"), value.Undef{}, value.Undef{}, variables)
	return worker, err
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
		{"overflows", "def deeper() deeper end; deeper", time.Minute, "plugin.rb:2", false},
		{"dies", "puts 'last words'; exit!(3)", time.Minute, "last words", true},
		{"hangs", "begin; Queue.new.pop; rescue StandardError; retry; end", time.Second, "plugin.rb:2", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			worker, err := run(t.Context(), t, c.limit, c.body, nil)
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
	worker, err := run(ctx, t, time.Hour, "Thread.handle_interrupt(Object => :never) { Puppet.notice('stuck'); loop {} }",
		func(string, value.Array) (value.Value, error) { cancel(); return value.Undef{}, nil })
	if !errors.Is(err, context.Canceled) || !worker.Broken() || worker.process.ProcessState == nil {
		t.Errorf("got %v, and the process is %v", err, worker.process.ProcessState)
	}
}

func TestAnErrorDoesNotShowASensitiveValue(t *testing.T) {
	for _, body := range []string{"@secret.no_such_method", "raise [@secret].inspect", "Integer(@secret)"} {
		_, err := run(t.Context(), t, time.Minute, body, nil)
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", body, err)
		}
	}
}
