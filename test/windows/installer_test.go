//go:build linux

package windows

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// It is not parallel, since the service and the settings are the prefix's only ones.
func TestTheMSIInstallsUpgradesAndUninstalls(t *testing.T) {
	needWine(t, "wixl", "msibuild", "msiinfo")
	dir := folder(t, nil)
	build := func(version string) string {
		output, err := finish(exec.CommandContext(deadline(t), moduleRoot+"/packaging/release",
			"--version", version, "--out", hostPath(dir), "windows/amd64="+hostPath(bunraku)))
		if err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return strings.ReplaceAll(dir, "/", `\`) + `\bunraku_` + version + "_windows_amd64.msi"
	}
	const (
		program = `C:\Program Files\Bunraku\bunraku.exe`
		data    = `C:\ProgramData\Bunraku`
		service = `HKLM\SYSTEM\CurrentControlSet\Services\bunraku`
		server  = "127.0.0.1:1"
	)
	token := "bk1." + strings.Repeat("ab", 32) + ".SECRET"
	check(t, os.RemoveAll(hostPath(data)))
	t.Cleanup(func() { check(t, os.RemoveAll(hostPath(data))) })
	wantService := func(start, state string) {
		t.Helper()
		mentions(t, wine(t, 0, "reg", "query", service, "/v", "Start"), start)
		if running := strings.Contains(wine(t, 0, "net", "start"), "Bunraku agent"); running != (state == "running") {
			t.Errorf("the service is not %s", state)
		}
	}
	wantSettings := func() {
		t.Helper()
		if got := read(t, data+`\etc\bunraku.conf`); got != "[agent]\nserver = "+server+"\ncertname = win01\n" {
			t.Errorf("the settings are %q", got)
		}
	}
	first, second := build("1.0.0"), build("1.1.0")

	// Wine's own log has no properties, so what hides them is looked for in the tables.
	for table, row := range map[string]string{"Property": "MsiHiddenProperties\tTOKEN;Configure", "CustomAction": "Configure\t11282\t"} {
		output, err := finish(exec.CommandContext(deadline(t), "msiinfo", "export", hostPath(first), table))
		check(t, err)
		mentions(t, output, row)
	}

	wine(t, 0, "msiexec", "/i", first, "/qn", "SERVER="+server, "TOKEN="+token, "CERTNAME=win01", "STARTUP=Disabled")
	wantService("0x4", "stopped")
	wantSettings()
	left, err := filepath.Glob(hostPath(data + `\*\ssl\token`))
	if err != nil || len(left) != 1 {
		t.Fatalf("the token is in %q, %v", left, err)
	}
	if got, err := os.ReadFile(left[0]); string(got) != token+"\n" {
		t.Errorf("the token is %q, %v", got, err)
	}

	wine(t, 0, "msiexec", "/i", second, "/qn")
	wantService("0x4", "stopped")
	wantSettings()
	listed := wine(t, 0, "reg", "query", `HKLM\Software\Microsoft\Windows\CurrentVersion\Uninstall`, "/s")
	if strings.Count(listed, "The Bunraku project") != 1 || !strings.Contains(listed, "1.1.0") {
		t.Errorf("after the upgrade, the programs are:\n%s", listed)
	}
	wine(t, 1603%256, "msiexec", "/i", first, "/qn")

	wine(t, 0, program, "agent", "configure", "--startup", "automatic")
	wantService("0x2", "running")

	wine(t, 0, "msiexec", "/x", second, "/qn")
	wine(t, 1, "reg", "query", service)
	if _, err := os.Stat(hostPath(program)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the program is still there: %v", err)
	}
	wantSettings()
}
