//go:build unix

package agent

import (
	"errors"
	"syscall"
	"testing"

	"github.com/bunraku-project/bunraku/internal/bus/bustest"
	"github.com/bunraku-project/bunraku/services/agent/internal/stored"
)

func TestAShortageOfDescriptorsIsNotTakenForADamagedState(t *testing.T) {
	h := home(t.TempDir())
	var limit syscall.Rlimit
	bustest.Check(t, errors.Join(stored.Write(h.path(stateFile), state{Paused: "freeze"}), syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)))
	bustest.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	s, err := h.readState()
	bustest.Check(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if !errors.Is(err, syscall.EMFILE) {
		t.Errorf("got %+v and %v", s, err)
	}
}
