//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestARevokedDaemonGivesUpItsCacheUntilItIsEnrolledAgain(t *testing.T) {
	t.Parallel()
	s, token := startForOneNode(t)
	s.write(siteFile, fmt.Sprintf(`file { '%s': content => 'x' }`, s.path("managed")))
	s.runAgent(2, "--test", "--token", token)
	daemon := start(t, "agent", "--config", s.path("bunraku.conf"), "--runinterval", "never")
	s.operate(0, "run", "web", "--wait", "0")
	s.operate(0, "ca", "clean", "web")
	daemon.await(daemon.stderr, "so it applies nothing")
	daemon.terminate()

	s.server.terminate()
	check(t, os.Remove(s.path("managed")))
	wantText(t, s.runAgent(1, "--onetime"), "cannot use the cached catalog")

	s.startServer()
	printed, _ := s.operate(0, "ca", "token", "create")
	_, token, _ = strings.Cut(strings.TrimSpace(printed), "--token ")
	s.runAgent(2, "--test", "--token", token)
	s.server.terminate()
	wantText(t, s.runAgent(0, "--onetime"), "applying the cached catalog")
}
