package core

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/value"
)

func TestRecordedMachines(t *testing.T) {
	for want, files := range map[string]map[string]string{
		"Debian Debian amd64 11.7 11 bullseye web01.example.com 5.10.0": {
			"os-release": "ID=debian\nVERSION_ID=\"11\"\nVERSION_CODENAME=bullseye", "debian_version": "11.7\n",
			"hosts": "127.0.1.1 web01.example.com web01 # this one", "resolv.conf": "domain other.test",
		},
		"Ubuntu Debian amd64 20.04 20.04 focal web01.example.com 5.10.0": {
			"os-release": "ID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"20.04\"\nVERSION_CODENAME=focal", "debian_version": "bullseye/sid",
			"resolv.conf": "search example.com. other.test",
		},
		"RedHat RedHat x86_64 8.8 8 Ootpa web01 5.10.0": {
			"os-release": "ID=\"rhel\"\nID_LIKE=\"fedora\"\nVERSION_ID=\"8.8\"", "redhat-release": "Red Hat Enterprise Linux release 8.8 (Ootpa)",
			"resolv.conf": "search .",
		},
	} {
		m := &machine{root: t.TempDir(), kernel: "Linux", release: "5.10.0-23-amd64", hardware: "x86_64", hostname: "web01"}
		if err := os.Mkdir(filepath.Join(m.root, "etc"), 0o755); err != nil {
			t.Fatal(err)
		}
		for name, content := range files {
			if err := os.WriteFile(filepath.Join(m.root, "etc", name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		facts := value.NewHash(0)
		resolveOS(t.Context(), m, facts)
		resolveNetworking(t.Context(), m, facts)
		resolveKernel(t.Context(), m, facts)
		AddLegacy(facts)
		var got []string
		for path := range strings.FieldsSeq("os.name osfamily architecture os.release.full os.release.major lsbdistcodename fqdn kernelversion") {
			got = append(got, Dig(facts, path).String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
