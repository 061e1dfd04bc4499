//go:build unix

package agent

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/services/agent/internal/spool"
	"github.com/bunraku-project/bunraku/services/agent/internal/stored"
)

// inShortage does something while the process can open no file.
func inShortage(t *testing.T, do func()) {
	t.Helper()
	var limit syscall.Rlimit
	bustest.Check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	bustest.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { bustest.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	do()
}

func nodeWithoutBus(t *testing.T) *node {
	n := &node{cfg: Config{VarDir: t.TempDir(), Log: bustest.Logger(t)}, changed: newSignal()}
	var err error
	n.home, err = openHome(n.cfg.VarDir)
	bustest.Check(t, err)
	n.spoolSender = newSpoolSender(n)
	return n
}

// spooledAfterATurn returns the kinds of what waits for delivery once the node has had the run lock.
func spooledAfterATurn(t *testing.T, n *node) string {
	t.Helper()
	unlock, err := n.lockRuns(t.Context())
	bustest.Check(t, err)
	defer unlock()
	bustest.Check(t, n.spoolSender.spoolFromMemory())
	items, err := n.spoolSender.spool.List()
	bustest.Check(t, err)
	var kinds []string
	for _, item := range items {
		kinds = append(kinds, string(item.Kind))
	}
	return strings.Join(kinds, " ")
}

func TestAShortageOfDescriptorsIsNotTakenForADamagedState(t *testing.T) {
	h := home(t.TempDir())
	bustest.Check(t, stored.Write(h.path(stateFile), state{Paused: "freeze"}))
	inShortage(t, func() {
		if s, err := h.readState(); !errors.Is(err, syscall.EMFILE) {
			t.Errorf("got %+v and %v", s, err)
		}
	})
}

func TestRunsThatEndInAShortageAreNotLaterReportedAsAbandoned(t *testing.T) {
	n := nodeWithoutBus(t)
	first, second := events.Report{RunID: uuid.NewString()}, events.Report{RunID: uuid.NewString()}
	n.update(func(s *state) { s.Running = &first })
	inShortage(t, func() {
		n.finishRun(first, events.NodeChanged)
		n.finishRun(second, events.NodeChanged)
	})
	if got, want := spooledAfterATurn(t, n), string(spool.Report+" "+spool.Report); got != want {
		t.Errorf("spooled %q, want %q", got, want)
	}
}

func TestAPauseHoldsThroughAShortage(t *testing.T) {
	n := nodeWithoutBus(t)
	for _, heard := range []string{"freeze", ""} {
		inShortage(t, func() { n.notePause(heard) })
		if got := n.paused(); got != heard {
			t.Errorf("heard %q in a shortage, and then knew %q", heard, got)
		}
		n.notePause(heard)
		if s, err := n.home.readState(); err != nil || s.Paused != heard {
			t.Errorf("heard %q again, and saved %q, %v", heard, s.Paused, err)
		}
	}
	n.notePause("freeze")
	inShortage(t, func() {
		if n.paused() == "" {
			t.Error("a pause that could not be read was taken for none")
		}
	})
}

func TestBackupsWaitOutAShortage(t *testing.T) {
	n := nodeWithoutBus(t)
	kept := pendingBackup{Entry: backupindex.Entry{Path: "/etc/motd", SHA256: strings.Repeat("ab", 32)}}
	bustest.Check(t, n.journalBackup(kept))
	inShortage(t, func() {
		if err := n.forwardJournalledBackups(); err == nil {
			t.Error("notes that could not be read were taken for none")
		}
		if err := n.forward(t.Context(), kept); err == nil || rpc.IsRefusal(err) {
			t.Errorf("forwarding gave %v, want an error that is tried again", err)
		}
	})
	if got := spooledAfterATurn(t, n); got != string(spool.Backups) {
		t.Errorf("spooled %q", got)
	}
	if err := n.forward(t.Context(), kept); !rpc.IsRefusal(err) {
		t.Errorf("forwarding content that is gone gave %v, want a refusal", err)
	}
}
