//go:build unix

package agent_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const motd = "puppet:///modules/site/motd"

func TestWithTheServerAwayTheLastRealCatalogIsApplied(t *testing.T) {
	s := startServer(t)
	s.serve(s.file("a", "content", "kept"), s.file("motd", "source", motd))
	s.once()

	// None of these may replace the cache: a noop run, a trial of another environment, a refused catalog.
	ordinary := s.cfg
	s.change(func() { s.plugin = "two" })
	s.serve(s.file("a", "content", "tried"))
	s.cfg.Noop = true
	s.once()
	s.cfg.Noop, s.cfg.KeepCache = false, true
	s.change(func() { s.environment = "trial" })
	s.once()
	s.change(func() { s.environment = "test" })
	s.cfg = ordinary
	s.serve(s.file("a", "content", "refused", "require", "File[/nowhere]"))
	if result := s.once(); result.Error == nil || s.holds("a") != "tried" {
		t.Fatalf("got %+v, and %q", result, s.holds("a"))
	}

	var plugin value.Value
	s.cfg.Facts = func(ctx context.Context, plugins *lang.Environment) (*value.Hash, error) {
		facts, err := ordinary.Facts(ctx, plugins)
		plugin, _ = facts.Lookup("plugin")
		return facts, err
	}
	back := s.away()
	if result := s.once(); !result.Cached || !result.Spooled || result.Status != events.StatusChanged || s.holds("a") != "kept" || plugin.String() != "one" {
		t.Errorf("got %+v, %q and the plugin %v", result, s.holds("a"), plugin)
	}
	bustest.Check(t, os.Remove(s.path("motd")))
	if result := s.once(); result.Counts.Failed != 1 || result.Counts.Unchanged != 1 {
		t.Errorf("with a source to fetch: %+v", result)
	}
	s.cfg.Environment = "other"
	if result := s.once(); result.Cached || result.Error == nil {
		t.Errorf("for another environment: %+v", result)
	}

	back()
	var started []events.RunStarted
	intercept(s, func(batch []events.Event) error {
		for _, e := range batch {
			payload, _ := e.Payload()
			if e.Type == events.TypeRunStarted {
				started = append(started, payload.(events.RunStarted))
			}
		}
		return nil
	})
	s.daemon()
	var got []string
	for range 7 {
		report := next(s, s.reports)
		got = append(got, fmt.Sprint(report.Status, " ", report.Cached && logged(report, "applying the cached catalog")))
	}
	if want := "changed false,changed false,changed false,failed false,changed true,failed true,failed false"; strings.Join(got, ",") != want {
		t.Errorf("the reports are %v", got)
	}
	s.change(func() {
		if len(started) != 2 || !started[0].Cached {
			t.Errorf("the spooled runs started as %+v", started)
		}
	})
}

func TestACompileErrorFailsTheRunWhateverIsApplied(t *testing.T) {
	s := startServer(t)
	s.serve(declare("exec", "/bin/echo kept >"+s.path("a"), "provider", "shell"))
	s.once()
	s.change(func() { s.reply = api.CatalogReply{Error: &events.Problem{Message: "oops", Line: 3}} })
	for useCache, want := range map[bool]string{true: "kept\n", false: "drifted"} {
		bustest.Check(t, os.WriteFile(s.path("a"), []byte("drifted"), 0o644))
		s.cfg.UseCache = useCache
		if result := s.once(); result.Status != events.StatusFailed || result.Error.Line != 3 || result.Cached != useCache || s.holds("a") != want {
			t.Errorf("with the cache %v: %+v, and %q", useCache, result, s.holds("a"))
		}
	}
}

func TestOnlyTheOwnerCanReadASecret(t *testing.T) {
	s := startServer(t)
	marked := s.file("marked", "mode", "0600")
	marked.Parameters.Put("content", value.NewSensitive(value.String("hunter2")))
	s.cfg.ShowDiff = true
	s.serve(marked, s.file("plain", "content", "swordfish", "mode", "0600"))
	s.once()
	s.away()
	bustest.Check(t, errors.Join(os.WriteFile(s.path("marked"), []byte("old"), 0), os.WriteFile(s.path("plain"), []byte("old"), 0)))
	s.once()

	var holders []string
	bustest.Check(t, filepath.WalkDir(s.cfg.VarDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		data, _ := os.ReadFile(path)
		name := strings.TrimPrefix(path, s.cfg.VarDir)
		if bytes.Contains(data, []byte("hunter2")) {
			holders = append(holders, name)
		}
		info, err := entry.Info()
		if (strings.HasPrefix(name, "/agent") || strings.HasPrefix(name, "/drift") || bytes.Contains(data, []byte("swordfish"))) && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", name, info.Mode())
		}
		return err
	}))
	if fmt.Sprint(holders) != "[/agent/cache/catalog /drift/content/"+ledger.Sum([]byte("hunter2"))+"]" {
		t.Errorf("the secret is in %v", holders)
	}
}

func TestADeployDuringARunMakesItSyncAgain(t *testing.T) {
	s := startServer(t)
	s.serve()
	var facts []string
	deploys := 1
	intercept(s, func(request api.CatalogRequest) error {
		if facts = append(facts, string(request.Facts)); len(facts) <= deploys {
			s.plugin += "+"
		}
		return nil
	})
	result := s.once()
	s.change(func() {
		if result.Error != nil || len(facts) != 2 || !strings.Contains(facts[1], `"one+"`) {
			t.Errorf("got %+v after %v", result, facts)
		}
		deploys = 100
	})
	if result := s.once(); result.Error == nil || !strings.Contains(result.Error.Message, "4 times in a row") {
		t.Errorf("with endless deploys: %+v", result)
	}
}

func TestContentIsRetriedButAnOutageIsWaitedOutOnlyOnce(t *testing.T) {
	s := startServer(t)
	s.serve()
	s.once()
	var files []*catalog.Resource
	for i := range 50 {
		files = append(files, s.file(fmt.Sprint(i), "source", motd))
	}
	s.serve(files...)
	reads, failing := 0, 1000
	intercept(s, func(api.ReadRequest) error {
		reads++
		if reads <= failing {
			return errors.New("no leader")
		}
		return nil
	})
	result := s.once()
	s.change(func() {
		if result.Counts.Failed != 50 || reads > 2 {
			t.Errorf("%d reads for %+v", reads, result)
		}
		reads, failing = 0, 2
	})
	s.cfg.RetryTimeout = time.Minute
	if result := s.once(); result.Counts.Changed != 50 || s.holds("0") != "hello" {
		t.Errorf("over a failover: %+v", result)
	}
}
