//go:build linux

package selinux

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/pkg/support/safefs"
)

const debianContexts = "/etc/selinux/default/contexts/files/file_contexts"

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// debianPolicy loads a copy of Debian's table, with local rules and aliases added. It returns the path of the copy too.
func debianPolicy(t testing.TB) (*fileContexts, string) {
	main := filepath.Join(t.TempDir(), "file_contexts")
	for _, suffix := range []string{"", ".homedirs", ".subs_dist"} {
		text, err := os.ReadFile(debianContexts + suffix)
		if err != nil {
			t.Skipf("selinux-policy-default is not installed: %v", err)
		}
		check(t, os.WriteFile(main+suffix, text, 0o600))
	}
	check(t, os.WriteFile(main+".local", []byte(`# A comment.
/srv/site(/.*)?               u:r:site_t:s0
/srv/site/cache(/.*)?         <<none>>
/srv/site/(?!public).*\.key   -- u:r:key_t:s0:c1,c2
/srv/site/logs?               -d u:r:log_t:s0
/srv/site/v\d                 u:r:numbered_t:s0
/srv/one|/two                 u:r:either_t:s0
/etc/shadow.*                 u:r:late_t:s0
/etc/hosts                    u:r:plain_t:s0
`), 0o600))
	check(t, os.WriteFile(main+".subs", []byte("/web /srv\n/web /srv/site\n/jail /\n"), 0o600))
	contexts, err := loadFileContexts(main)
	check(t, err)
	return contexts, main
}

// samplePaths returns paths that come near every rule, and those of some real files.
func samplePaths(t testing.TB, contexts *fileContexts) []string {
	paths := strings.Fields(`/ /srv/site/a /srv/site/cache/a /srv/site/a.key /srv/site/public.key /srv/site/log /srv/site/logs /srv/site/v1
		/srv/one/a /srv/a/two /opt/two /web /web/log /website /jail /jail/etc/passwd /jail/lib64/a.so /etc/shadow- /etc/hosts /home/ann/.ssh/id /srv/é`)
	simplify := strings.NewReplacer("(/.*)?", "/a/b", "[^/]+", "ann", "[^/]*", "x", ".*", "a", ".+", "a", "[0-9]", "1", `\`, "", "(", "", ")", "", "?", "", "*", "", "+", "")
	for _, rules := range contexts.byDirectory {
		for _, r := range rules {
			paths = append(paths, filepath.Clean("/"+r.prefix), filepath.Clean("/"+simplify.Replace(r.source)))
		}
	}
	check(t, filepath.WalkDir("/etc", func(path string, _ fs.DirEntry, _ error) error {
		paths = append(paths, path)
		return nil
	}))
	slices.Sort(paths)
	// matchpathcon resolves links, which is the job of the caller here.
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		return safefs.Resolve(path, true) != path || strings.HasPrefix(path, "/proc/") || strings.ContainsAny(path, "\t\n")
	})
}

func TestDefaultsAreThoseOfMatchpathcon(t *testing.T) {
	const program = "/usr/sbin/matchpathcon"
	if _, err := os.Stat(program); err != nil {
		t.Skip("selinux-utils is not installed")
	}
	contexts, main := debianPolicy(t)
	paths := samplePaths(t, contexts)
	if len(paths) < 5000 {
		t.Fatalf("there are only %d paths", len(paths))
	}
	for mode, kind := range map[string]safefs.Kind{"file": safefs.File, "dir": safefs.Directory, "lnk_file": safefs.Link, "sock_file": safefs.Socket} {
		output, err := exec.Command(program, append([]string{"-n", "-f", main, "-m", mode}, paths...)...).Output()
		check(t, err)
		answers := strings.Fields(string(output))
		if len(answers) != len(paths) {
			t.Fatalf("%d paths got %d answers", len(paths), len(answers))
		}
		for i, path := range paths {
			label, err := contexts.lookUp(path, kind)
			check(t, err)
			got := label.String()
			if label.IsEmpty() {
				got = "<<none>>"
			}
			if got != answers[i] {
				t.Errorf("the %s %s gets %s, want %s", kind, path, got, answers[i])
			}
		}
	}
	t.Logf("%d paths were compared", len(paths))
}

func TestALookUpCompilesFewPatterns(t *testing.T) {
	contexts, _ := debianPolicy(t)
	for _, path := range []string{"/etc/ssh/sshd_config", "/usr/lib/app/a.so", "/var/www/html/index.html", "/home/ann/.profile"} {
		_, err := contexts.lookUp(path, safefs.File)
		check(t, err)
	}
	compiled := 0
	for _, rules := range contexts.byDirectory {
		for _, r := range rules {
			if r.match != nil {
				compiled++
			}
		}
	}
	// Most of them are the rules for home directories, whose prefixes all end before the user's name.
	if compiled > 500 {
		t.Errorf("four paths compiled %d patterns", compiled)
	}
}

func TestABrokenTableIsAnError(t *testing.T) {
	for text, want := range map[string]string{"/a": "has no label", "/a -x u:r:t": "unknown kind -x", "/a( u:r:t": "cannot be used"} {
		main := filepath.Join(t.TempDir(), "file_contexts")
		check(t, os.WriteFile(main, []byte(text), 0o600))
		contexts, err := loadFileContexts(main)
		if err == nil {
			_, err = contexts.lookUp("/a", safefs.File)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestOnlySomeFileSystemsHaveLabels(t *testing.T) {
	all := parseMounts(`rootfs / rootfs rw 0 0
/dev/a / xfs rw,seclabel 0 0
server:/a /my\040share nfs4 rw 0 0
/dev/b /fixed ext4 rw,context=u:r:t:s0 0 0
/dev/c /fixed/own ext4 rw,rootcontext=u:r:t:s0,seclabel 0 0
`)
	for path, want := range map[string]bool{"/etc/a": true, "/my share": false, "/my share/a": false, "/fixed/a": false, "/fixed/own/a": true} {
		if all.haveLabels(path) != want {
			t.Errorf("%s has labels: %v", path, !want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	_, main := debianPolicy(b)
	for b.Loop() {
		_, err := loadFileContexts(main)
		check(b, err)
	}
}

func BenchmarkLookUp(b *testing.B) {
	contexts, _ := debianPolicy(b)
	for b.Loop() {
		_, err := contexts.lookUp("/etc/ssh/sshd_config.d/site.conf", safefs.File)
		check(b, err)
	}
}
