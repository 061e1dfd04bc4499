//go:build linux

// Package windows tests bunraku.exe under Wine. The tests share one binary and
// one prefix, and run in a network namespace that has only a loopback interface.
package windows

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	moduleRoot = "../.."
	compiler   = "x86_64-w64-mingw32-gcc"
	// bunraku is where the prefix has the program.
	bunraku = `C:\bunraku.exe`
	// isolated is set once the tests are in their namespace.
	isolated = "BUNRAKU_TEST_ISOLATED"
	// keptPrefix names a folder in which to keep the prefix between runs, which saves making it.
	keptPrefix = "BUNRAKU_TEST_WINEPREFIX"
)

var (
	prefix string
	// whyNot says why the tests cannot run here.
	whyNot error
	// prepare makes the prefix, once.
	prepare = sync.OnceValue(makePrefix)
)

func TestMain(m *testing.M) {
	for _, tool := range []string{"wine", "wineserver", compiler} {
		if _, err := exec.LookPath(tool); err != nil {
			whyNot = err
		}
	}
	if whyNot == nil && os.Getenv(isolated) == "" {
		again := isolate()
		if whyNot = again.Start(); whyNot == nil {
			_ = again.Wait()
			os.Exit(again.ProcessState.ExitCode())
		}
		whyNot = fmt.Errorf("making a network namespace: %w", whyNot)
	}
	if whyNot == nil {
		if prefix = os.Getenv(keptPrefix); prefix == "" {
			dir, err := os.MkdirTemp("", "bunraku-wine-")
			if err != nil {
				panic(err)
			}
			defer func() { _ = os.RemoveAll(dir) }()
			prefix = dir
		}
		defer func() {
			_ = inPrefix(context.Background(), "wineserver", "-k").Run()
			_ = inPrefix(context.Background(), "wineserver", "-w").Run()
		}()
	}
	m.Run()
}

// isolate returns this program, to be run again in a network namespace.
func isolate() *exec.Cmd {
	again := exec.Command("/proc/self/exe", os.Args[1:]...)
	again.Env, again.Stdout, again.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
	again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	attributes := again.SysProcAttr
	if os.Geteuid() != 0 {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
		attributes.AmbientCaps = []uintptr{unix.CAP_NET_ADMIN}
	}
	return again
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err == nil {
		request.SetUint16(unix.IFF_UP)
		err = unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
	}
	return errors.Join(err, unix.Close(socket))
}

func makePrefix() error {
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	if err := errors.Join(raiseLoopback(), os.MkdirAll(hostPath(`C:\windows\system32`), 0o755)); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", hostPath(bunraku), moduleRoot+"/cmd/bunraku")
	build.Env = append(os.Environ(), "GOOS=windows", "GOARCH=amd64")
	for _, step := range []*exec.Cmd{
		build,
		inPrefix(ctx, "wineserver", "-p"), // Services then last from one command to the next.
		inPrefix(ctx, "wine", "wineboot"),
		exec.CommandContext(ctx, compiler, "-shared", "-o", hostPath(`C:\windows\system32\bcryptprimitives.dll`), "testdata/prng.c", "-ladvapi32"),
	} {
		if output, err := finish(step); err != nil {
			return fmt.Errorf("%s: %w\n%s", step, err, output)
		}
	}
	return nil
}

func inPrefix(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append(os.Environ(), "WINEPREFIX="+prefix, "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=", "LC_ALL=C.UTF-8", "DISPLAY=")
	return cmd
}

// finish runs a command and returns its output, through a file: Wine's daemons would hold a pipe open.
func finish(cmd *exec.Cmd) (string, error) {
	file, err := os.CreateTemp(prefix, "output-")
	if err != nil {
		return "", err
	}
	cmd.Stdout, cmd.Stderr = file, file
	err = cmd.Run()
	output, readErr := os.ReadFile(file.Name())
	return strings.ReplaceAll(string(output), "\r\n", "\n"), errors.Join(err, readErr, file.Close(), os.Remove(file.Name()))
}

// needWine skips a test that cannot run here, or that lacks some further tools, and otherwise readies the prefix.
func needWine(t *testing.T, tools ...string) {
	t.Helper()
	if whyNot != nil {
		t.Skipf("Wine cannot be used: %v", whyNot)
	}
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	check(t, prepare())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// deadline returns a context that ends after a generous time. It lasts through the test's cleanup.
func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// hostPath returns where Linux finds a path on drive C.
func hostPath(path string) string {
	return filepath.Join(prefix, "drive_c", strings.ReplaceAll(path[len("C:"):], `\`, "/"))
}

// winePath returns where Windows finds an absolute path of Linux.
func winePath(path string) string { return "Z:" + path }

// folder makes a folder on drive C for this test, with some files by their relative paths, and returns it as C:/NAME.
func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	needWine(t)
	dir, err := os.MkdirTemp(hostPath("C:"), "test")
	check(t, err)
	for name, text := range files {
		path := filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(path), fs.ModePerm))
		check(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return "C:/" + filepath.Base(dir)
}

// read returns what a file on drive C holds.
func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(hostPath(path))
	check(t, err)
	return string(content)
}

// compile builds a C program into a path on drive C.
func compile(t *testing.T, path, source string, flags ...string) {
	t.Helper()
	needWine(t)
	if output, err := finish(exec.CommandContext(deadline(t), compiler, append([]string{"-o", hostPath(path), source}, flags...)...)); err != nil {
		t.Fatalf("compiling %s: %v\n%s", source, err, output)
	}
}

// wine runs a Windows program, and returns all its output if it exits as it should. Linux sees a status modulo 256.
func wine(t *testing.T, wantStatus int, args ...string) string {
	t.Helper()
	needWine(t)
	cmd := inPrefix(deadline(t), "wine", args...)
	output, err := finish(cmd)
	if cmd.ProcessState.ExitCode() != wantStatus {
		t.Fatalf("%q: %v, want status %d\n%s", args, err, wantStatus, output)
	}
	return output
}

// apply applies some code, with a state folder of its own. The status is 0 for no changes, 2 for changes, 4 for failures, and 6 for both.
func apply(t *testing.T, wantStatus int, code string, flags ...string) string {
	t.Helper()
	dir := folder(t, map[string]string{"site.pp": code})
	return wine(t, wantStatus, append([]string{bunraku, "apply", "--detailed-exitcodes", "--vardir", dir + "/var", dir + "/site.pp"}, flags...)...)
}

// mentions fails unless the output has each of the texts.
func mentions(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("want %q in:\n%s", text, output)
		}
	}
}
