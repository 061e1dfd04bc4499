//go:build unix

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The function of examples/extend runs in the server's compiler, and its resource type in the agent.
func TestAnExtendedServerAndAgentWorkTogether(t *testing.T) {
	t.Parallel()
	const example = moduleRoot + "/examples/extend"
	program := filepath.Join(t.TempDir(), "extend")

	check(t, lookAtAllCode())
	check(t, goTool("-C", example, "build", "-buildvcs=false", "-o", program, "."))

	data := environment(t, map[string]string{"environments/production/manifests/site.pp": read(t, example+"/site/manifests/site.pp")})
	serverCommand := exec.CommandContext(deadline(t), program, serverArgs(data, "--listen", "127.0.0.1:0", "--console-listen", "127.0.0.1:0")...)
	server := launch(t, serverCommand)
	join := strings.Fields(server.await(server.stdout, "bunraku agent "))

	home := t.TempDir()
	args := []string{
		"agent", "--onetime", "--config", os.DevNull, "--confdir", home, "--external-dir", t.TempDir(),
		"--vardir", filepath.Join(home, "var"), "--certname", "web01",
	}
	agent := exec.CommandContext(deadline(t), program, append(args, join...)...)
	agent.Env = append(os.Environ(), "FACTER_dev_root="+home)
	if output, err := agent.CombinedOutput(); err != nil {
		t.Fatalf("the agent failed: %v\n%s", err, output)
	}
	if got, want := read(t, filepath.Join(home, "motd")), "Welcome to web01\n================\n"; got != want {
		t.Errorf("the banner is %q, want %q", got, want)
	}
}
