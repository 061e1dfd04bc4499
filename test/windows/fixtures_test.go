//go:build linux

package windows

import (
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/google/uuid"
)

// buildMSI makes testdata/product.wxs at a path on drive C, and returns its product code.
func buildMSI(t *testing.T, path, name, version string) string {
	t.Helper()
	needWine(t, "wixl")
	code := strings.ToUpper(uuid.NewString())
	build := exec.CommandContext(deadline(t), "wixl", "-a", "x64", "-D", "Name="+name, "-D", "Version="+version, "-D", "Code="+code, "-o", hostPath(path), "testdata/product.wxs")
	if output, err := finish(build); err != nil {
		t.Fatalf("wixl: %v\n%s", err, output)
	}
	return "{" + code + "}"
}

// buildInstaller makes testdata/setup.c at a path on drive C. Each run of it adds "setup" and its arguments to PATH.log.
func buildInstaller(t *testing.T, path, name, version string) {
	t.Helper()
	compile(t, path, "testdata/setup.c", "-DNAME="+strconv.Quote(name), "-DVERSION="+strconv.Quote(version), "-DLOG="+strconv.Quote(path+".log"))
}

// installService makes testdata/service.c at a path on drive C, and registers it for this test, stopped
// and to be started by hand. It adds "start" and "stop" to PATH.log.
func installService(t *testing.T, path, name string) {
	t.Helper()
	compile(t, path, "testdata/service.c", "-DLOG="+strconv.Quote(path+".log"))
	wine(t, 0, "sc", "create", name, "binpath=", strings.ReplaceAll(path, "/", `\`))
	t.Cleanup(func() { wine(t, 0, "sc", "delete", name) })
}
