//go:build unix

package bootstrap

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The texts for Linux are run in test/packaging.
func TestPowerShellChecksTheDownloadAndPipesTheToken(t *testing.T) {
	if _, err := exec.LookPath("pwsh"); err != nil {
		t.Skip(err)
	}
	const msi = "not really an MSI"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, msi) }))
	defer server.Close()
	for content, want := range map[string]string{
		"another": "",
		msi: "/i|" + msi + "|/qn|/norestart|STARTUP=manual|\n" +
			"agent|configure|--token|-|--server|[::1]:1,b:2|--certname|it's ‘$x’|--startup|automatic|bk1.a.b\n",
	} {
		dir := t.TempDir()
		text, err := Text("powershell", Download{URL: server.URL + "/b.msi?'$(x)", SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(content)))})
		if err != nil {
			t.Fatal(err)
		}
		for name, text := range map[string]string{
			"log":                 "",
			"text.ps1":            text(Invitation{Server: "[::1]:1,b:2", Token: "bk1.a.b", Certname: "it's ‘$x’"}),
			"msiexec.exe":         "#!/bin/sh\necho \"$1|$(cat \"$2\")|$3|$4|$5|\" >>\"$HOME/log\"\n",
			"Bunraku/bunraku.exe": "#!/bin/sh\n{ printf '%s|' \"$@\"; cat; } >>\"$HOME/log\"\n",
		} {
			_ = os.Mkdir(filepath.Join(dir, filepath.Dir(name)), 0o700)
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		cmd := exec.CommandContext(t.Context(), "pwsh", "-NoProfile", "-NonInteractive", "-File", filepath.Join(dir, "text.ps1"))
		cmd.Env = []string{
			"PATH=" + dir + ":" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "ProgramW6432=" + dir, "LANG=C.UTF-8",
			"POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1",
		}
		output, err := cmd.CombinedOutput()
		if got, _ := os.ReadFile(filepath.Join(dir, "log")); string(got) != want || (err != nil) != (want == "") ||
			err != nil && !strings.Contains(string(output), "SHA-256") {
			t.Errorf("it ran (%v):\n%s\nwant:\n%s\noutput:\n%s", err, got, want, output)
		}
	}
}

func TestTextRefusesWhatItCannotFetchSafely(t *testing.T) {
	for _, c := range [][3]string{
		{"kickstart", "https://example.com/a\n%end", "plain ASCII"},
		{"preseed", "file:///bunraku", "not an http"},
		{"cloud-init", "https://example.com/a.MSI", "is for Linux"},
		{"powershell", "https://example.com/a.deb", "does not end in .msi"},
	} {
		if _, err := Text(c[0], Download{URL: c[1], SHA256: "00"}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q: %v", c, err)
		}
	}
}
