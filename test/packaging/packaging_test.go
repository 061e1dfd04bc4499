//go:build linux

// Package packaging tests the ways in which Bunraku gets onto a machine: the packages, `go install`, `bunraku bootstrap`,
// `bunraku machine` and netboot.
//
// The scripts in testdata run in the throwaway root of test/root, which has no network but loopback.
// The MSI's test is in test/windows.
package packaging

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	moduleRoot = "../.."
	searchPath = "/usr/sbin:/usr/bin:/sbin:/bin"
)

// binary builds bunraku once, and packages makes a folder with its release.
var binary, packages func() (string, error)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "bunraku-packaging-")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = sync.OnceValues(func() (string, error) {
		// Go caches a result until a file that the test looked at changes.
		for _, name := range []string{"cli", "cmd", "examples", "internal", "packaging", "pkg", "services"} {
			if err := fs.WalkDir(os.DirFS(moduleRoot), name, func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
				return "", err
			}
		}
		path := filepath.Join(dir, "bunraku")
		return path, finish(exec.Command("go", "build", "-buildvcs=false", "-ldflags", "-s -w -X github.com/bunraku-project/bunraku/cli.release=v1.2.3-rc1", "-o", path, moduleRoot+"/cmd/bunraku"))
	})
	packages = sync.OnceValues(func() (string, error) {
		path, err := binary()
		if err != nil {
			return "", err
		}
		out := filepath.Join(dir, "dist")
		return out, finish(exec.Command(moduleRoot+"/packaging/release", "--version", "1.2.3-rc1", "--out", out, "linux/"+runtime.GOARCH+"="+path))
	})
	m.Run()
}

func finish(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

func must[T any](t *testing.T, get func() (T, error)) T {
	t.Helper()
	got, err := get()
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(must(t, func() ([]byte, error) { return os.ReadFile(path) }))
}

// need skips the test unless it can make namespaces, and has the programs.
func need(t *testing.T, programs ...string) {
	t.Helper()
	if err := finish(exec.Command("unshare", "--mount", "--net", "true")); err != nil {
		t.Skipf("only root can make a throwaway root: %v", err)
	}
	for _, program := range append(programs, "ip") {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
	t.Parallel()
}

// isolated returns bash with a script, in namespaces of its own. All that it starts ends with it.
func isolated(t *testing.T, script string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, "unshare", append([]string{
		"--mount", "--pid", "--net", "--uts", "--ipc", "--fork", "--kill-child", "bash", "-c", script, "bash",
	}, args...)...)
}

// scenario runs a script in a throwaway root, with a copy of a folder in /srv/dist.
func scenario(t *testing.T, name, dist string) {
	t.Helper()
	runScript(t, read(t, "testdata/"+name), dist)
}

func runScript(t *testing.T, script, dist string) {
	t.Helper()
	cmd := isolated(t, read(t, "../root/testdata/enter.sh"), t.TempDir(), must(t, binary), read(t, "testdata/prelude.sh")+script)
	cmd.Env = []string{"PATH=" + searchPath, "HOME=/root", "LANG=C.UTF-8", "arch=" + runtime.GOARCH}
	cmd.Stdin = bytes.NewReader(must(t, exec.Command("tar", "-c", "-C", dist, ".").Output))
	if err := finish(cmd); err != nil {
		t.Fatal(err)
	}
}

func TestThePackagesInstallAndRunTheQuickstart(t *testing.T) {
	need(t, "nfpm", "dpkg", "rpm", "systemd-analyze", "setpriv")
	scenario(t, "packages.sh", must(t, packages))
}

func TestTheAgentIsStoppedAndRestartedUnderSystemd(t *testing.T) {
	need(t, "nfpm", "apt-get", "/lib/systemd/systemd", "journalctl", "nsenter", "setpriv", "pgrep")
	// The text before the first of those scenarios defines how systemd is booted.
	boot, _, _ := strings.Cut(read(t, "../root/testdata/systemd.cases"), "\n=== ")
	script := strings.Replace(read(t, "testdata/restarts.sh"), "# BOOT\n", boot+"\n", 1)
	runScript(t, script, must(t, packages))
}

func TestBootstrapEnrolsOverSSH(t *testing.T) {
	need(t, "sshd", "ssh", "sudo", "systemctl")
	scenario(t, "ssh.sh", t.TempDir())
}

func TestThePrintedTextsEnrolAMachine(t *testing.T) {
	need(t, "nfpm", "dpkg", "curl", "ruby", "python3", "debconf-set-selections", "systemctl")
	scenario(t, "texts.sh", must(t, packages))
}

func TestGoInstallFromGitRunsTheQuickstart(t *testing.T) {
	need(t, "git")
	must(t, binary) // which fills the caches
	cmd := isolated(t, read(t, "testdata/goinstall.sh"), must(t, func() (string, error) { return filepath.Abs(moduleRoot) }), t.TempDir())
	output, err := cmd.CombinedOutput()
	if want := "bunraku TAG linux/" + runtime.GOARCH; err != nil || !strings.Contains(string(output), want) {
		t.Fatalf("%v; want %q in:\n%s", err, want, output)
	}
}
