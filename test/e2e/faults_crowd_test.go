//go:build linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/bunraku-project/bunraku/internal/testkit/crowd"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	// Each node of the crowd exports a file to the first node of its group.
	groupSize = 20
	crowdRule = "crowd-failed"
	// noneSick is the digit that ends no node's number.
	noneSick = -1
)

// Each deploy replaces a small file on every node, which is backed up to the server, and changes its export. The
// nodes whose number ends in the deploy's digit fail.
const crowdSite = `
node /^node(\d+)\.crowd$/ {
  $number = Integer($1, 10)
  $first = $number - $number %% %[2]d
  [$round, $sick] = file('app/crowd').split(',')
  file { "%[1]s/${trusted['certname']}/version": content => "${round} on ${number}", backup => 'central' }
  @@file { "%[1]s/node${first}.crowd/from-${number}": content => $round, backup => false, tag => "group${first}" }
  if $number == $first {
    File <<| tag == "group${first}" |>>
  }
  if $number %% 10 == Integer($sick) {
    file { "%[1]s/no/such/folder": content => '' }
  }
}
`

const crowdRules = `
actions:
  receiver: {type: webhook, url: '%s', secret_file: '%s'}
rules:
  - {name: %s, when: run-failed, nodes: '*.crowd', actions: [receiver]}
`

// struckCrowd is the many agents that $FAULTS_CROWD adds to a fleet. They apply real files, in folders of their own.
type struckCrowd struct {
	names []string
	homes string
	// log has the agents' warnings.
	log string

	mu sync.Mutex
	// received has the bodies that the action has delivered, in order.
	received [][]byte
}

// newCrowd writes the settings that a crowd needs. It returns nil if none is asked for.
func newCrowd(c *cluster) *struckCrowd {
	text := os.Getenv("FAULTS_CROWD")
	if text == "" {
		return nil
	}
	size, err := strconv.Atoi(text)
	if err != nil || size < groupSize {
		c.t.Fatalf("FAULTS_CROWD must be a number of at least %d, not %q", groupSize, text)
	}
	s := &struckCrowd{log: filepath.Join(c.t.ArtifactDir(), "crowd.log")}
	for number := range size {
		s.names = append(s.names, crowdName(number))
	}
	// Each node has a disk of its own, so the agents must not wait for the servers'.
	s.homes, err = os.MkdirTemp("/dev/shm", "bunraku-crowd")
	check(c.t, err)
	c.t.Cleanup(func() { _ = os.RemoveAll(s.homes) })

	receiver := httptest.NewServer(http.HandlerFunc(s.receive))
	c.t.Cleanup(receiver.Close)
	c.write("hook.secret", "the secret of the receiver")
	c.write("rules.yaml", fmt.Sprintf(crowdRules, receiver.URL, c.path("hook.secret"), crowdRule))
	c.serverSettings = "autosign = true\nenrol_rate = 10000\nrules = " + c.path("rules.yaml")
	return s
}

func crowdName(number int) string { return fmt.Sprintf("node%d.crowd", number) }

func (s *struckCrowd) receive(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.received = append(s.received, body)
}

func (s *struckCrowd) deliveries() [][]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func (s *struckCrowd) site() string { return fmt.Sprintf(crowdSite, s.homes, groupSize) }

func (s *struckCrowd) start(c *cluster) {
	log, err := os.Create(s.log)
	check(c.t, err)
	c.t.Cleanup(func() { _ = log.Close() })
	pin, _ := run(c.t, 0, "ca", "fingerprint", "--datadir", c.path("a"))
	agents := crowd.Agents{Servers: c.clients, Pin: strings.TrimSpace(pin), Homes: s.homes, Facts: value.NewHash(0), Warn: true}
	began := time.Now()
	agents.StartProcesses(c.t, s.names, log)
	c.t.Logf("%d agents have enrolled in %.0f s", len(s.names), time.Since(began).Seconds())
}

// deploy starts a round, in which the nodes fail whose number ends in a digit.
func (s *struckCrowd) deploy(c *cluster, round, sickDigit int) {
	c.write("crowd", fmt.Sprintf("%d,%d", round, sickDigit))
	check(c.t, os.Rename(c.path("crowd"), c.path("code/environments/production/modules/app/files/crowd")))
}

// content returns what one of a node's files holds, or "" if it is not there.
func (s *struckCrowd) content(number int, file string) string {
	text, _ := os.ReadFile(filepath.Join(s.homes, crowdName(number), file))
	return string(text)
}

// awaitBusy returns once a fifth of the crowd has a round's file, so that a fault finds nodes at every stage of a run.
func (s *struckCrowd) awaitBusy(c *cluster, round int) {
	for ctx := deadline(c.t); ; {
		reached := 0
		for number := range s.names {
			if s.content(number, "version") == crowdVersion(round, number) {
				reached++
			}
		}
		if reached >= len(s.names)/5 {
			return
		}
		select {
		case <-ctx.Done():
			c.t.Fatalf("only %d nodes of the crowd have come to round %d", reached, round)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func crowdVersion(round, number int) string { return fmt.Sprintf("%d on %d", round, number) }

// moves returns how often the agents have lost their server, and how often that was because they found it silent.
func (s *struckCrowd) moves(c *cluster) (all, forSilence int) {
	for line := range strings.Lines(read(c.t, s.log)) {
		if strings.Contains(line, "lost the bus") {
			all++
			if strings.Contains(line, "the server is silent") {
				forSilence++
			}
		}
	}
	return all, forSilence
}
