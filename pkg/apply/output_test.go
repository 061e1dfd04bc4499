//go:build unix

package apply_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/pkg/apply"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/testkit/applytest"
)

// listen applies an exec that prints only once it counts as slow, and returns the lines that stay and those that may leave.
func listen(t *testing.T, script, attributes string) (local, shared []string) {
	site := applytest.New(t)
	site.Must(syscall.Mkfifo(site.Path("gate"), 0o600))
	site.Options.SlowAfter = time.Millisecond
	gate, err := os.OpenFile(site.Path("gate"), os.O_RDWR, 0)
	site.Must(err)
	site.Options.Observer = apply.Observer{
		Started:      func(catalog.Ref) { _, _ = gate.WriteString("\n") },
		Output:       func(_ catalog.Ref, line string) { local = append(local, line) },
		SharedOutput: func(_ catalog.Ref, line string) { shared = append(shared, line) },
	}
	_, err = site.Run(t.Context(), fmt.Sprintf(`exec { 'x': command => 'read go <%s; %s', provider => shell, %s }`, site.Path("gate"), script, attributes))
	site.Must(err)
	site.Must(gate.Close())
	return local, shared
}

func TestOutputLeavesTheNodeOnlyIfItIsToBeLogged(t *testing.T) {
	for attributes, want := range map[string]string{
		"":                   "[said] []",
		"logoutput => true":  "[said] [said]",
		"logoutput => false": "[] []",
	} {
		local, shared := listen(t, "echo said", attributes)
		if got := fmt.Sprint(local, shared); got != want {
			t.Errorf("with %q the lines are %s", attributes, got)
		}
	}
}

func TestAFloodOfOutputIsCutAndMarked(t *testing.T) {
	const printed = 200_000
	_, shared := listen(t, fmt.Sprintf("head -c 50000 /dev/zero; echo; seq %d", printed), "logoutput => true")
	if !strings.HasSuffix(shared[0], "[the rest of the line is left out]") {
		t.Errorf("the long line has %d bytes, and no mark", len(shared[0]))
	}
	accounted, mark := 0, regexp.MustCompile(`^\[(\d+) lines are left out\]$`)
	for _, line := range shared[1:] {
		count := 1
		if match := mark.FindStringSubmatch(line); match != nil {
			_, _ = fmt.Sscan(match[1], &count)
		}
		accounted += count
	}
	if accounted != printed || len(shared) > printed/10 {
		t.Errorf("%d lines were passed on, which account for %d", len(shared), accounted)
	}
}
