//go:build unix

package e2e

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The second run replaces a file and fails, which leaves something in nearly every store.
const storedSite = `
class role($version) {
  file { '%[1]s/web/motd': content => "${version}\n", backup => 'central' }
  filebucket { 'central': path => false }
  @@host { "${trusted['certname']}.example.com": ip => '192.0.2.1' }
  if $version == 'v2' { exec { 'health': command => '/bin/false' } }
}
class { 'role': version => '%[2]s' }
`

// newInstallation describes a server in which nothing expires, and starts none.
func newInstallation(t *testing.T, top string) *single {
	s := &single{cluster: &cluster{t: t, top: top, clients: freeAddresses(t, 1), buses: map[string]*process{}}}
	s.configure("listen = " + s.clients[0])
	s.write("code/environments/production/manifests/site.pp", "")
	return s
}

func (s *single) configure(bus string) {
	s.write("bunraku.conf", fmt.Sprintf(`confdir = %[1]s/conf
[server]
datadir = %[1]s/a
content_dir = %[1]s/content
%[2]s
advertise = 127.0.0.1
codedir = %[1]s/code
console_listen = 127.0.0.1:0
deploy_settle = 10ms
ca_ttl = 27y
history_retention = 27y
bucket_max_age = 0
export_expiry = 0
[agent]
certname = web
external_dir = $confdir
vardir = %[1]s/web/var
`, s.top, bus))
}

func (s *single) runAgent(status int, args ...string) (output string) {
	s.t.Helper()
	out, errs := run(s.t, status, append([]string{"agent", "--config", s.path("bunraku.conf"), "--server", strings.Join(s.clients, ",")}, args...)...)
	return out + errs
}

// fill gives the running server the past that wantFilled looks for.
func (s *single) fill() {
	check(s.t, os.MkdirAll(s.path("web"), 0o755))
	_, token, _ := strings.Cut(s.server.await(s.server.stdout, "bunraku agent "), "--token ")
	s.write("code/environments/production/manifests/site.pp", fmt.Sprintf(storedSite, s.top, "v1"))
	s.runAgent(2, "--test", "--token", token)
	s.write("code/environments/production/manifests/site.pp", fmt.Sprintf(storedSite, s.top, "v2"))
	s.runAgent(6, "--test")
	printed, _ := s.operate(0, "ca", "token", "create")
	_, token, _ = strings.Cut(strings.TrimSpace(printed), "--token ")
	s.runAgent(0, "--onetime", "--tags", "none", "--token", token, "--certname", "leaver", "--vardir", s.path("leaver"))
	s.operate(0, "ca", "revoke", "leaver")
	s.operate(0, "pause", "moving house")
	s.wantFilled()
}

func (s *single) wantFilled() {
	s.t.Helper()
	for command, wanted := range map[string][]string{
		"ca list --all --json":                     {`"web"`, `"leaver"`, `"revoked"`},
		"nodes --class role --fact clientcert=web": {"web production", "failed"},
		"stores":                             {"No store is damaged"},
		"exports":                            {"Host[web.example.com]"},
		"reports --since 27y":                {"failed", "changed"},
		"reports failures --since 27y":       {"Exec[health]"},
		"alerts":                             {"web"},
		"bucket list --node web":             {"/web/motd"},
		"bucket get --node web 2d27fbdf4e8c": {"v1"},
	} {
		// Alerts and the history follow the record, a little behind.
		for ctx := deadline(s.t); len(wanted) > 0; {
			out, _ := s.operate(0, strings.Fields(command)...)
			if strings.Contains(oneLine(out), wanted[0]) {
				wanted = wanted[1:]
			} else if ctx.Err() != nil || command[0] != 'a' && command[0] != 'r' {
				s.t.Fatalf("%s printed\n%s\nwant %q", command, out, wanted[0])
			}
		}
	}
	if out, errs := s.operate(3, "run", "web", "--wait", "1ms", "--expires", "1s"); !strings.Contains(out+errs, "moving house") {
		s.t.Errorf("the pause is lost: %s", out+errs)
	}
}

func (s *single) maintain(status int, verb, file string) (output string) {
	s.t.Helper()
	out, errs := run(s.t, status, "server", verb, file, "--config", s.path("bunraku.conf"))
	return out + errs
}

func TestAnInstallationMovesByBackupAndRestore(t *testing.T) {
	t.Parallel()
	old := newInstallation(t, t.TempDir())
	old.startServer()
	old.fill()
	const large = "content/sha256/0000000000000000000000000000000000000000000000000000000000000000/copy"
	old.write(large, "large")
	old.maintain(0, "backup", old.path("running.zip"))
	old.server.interrupt()
	old.maintain(0, "backup", old.path("stopped.zip"))
	if info, err := os.Stat(old.path("stopped.zip")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %v, %v", info, err)
	}
	arrive := func(s *single) {
		if read(s.t, s.path(large)) != "large" {
			s.t.Error("large content is lost")
		}
		s.startServer()
		s.wantFilled()
		s.operate(0, "resume")
		check(s.t, os.CopyFS(s.path("web"), os.DirFS(old.path("web"))))
		s.runAgent(0, "--test")
	}

	t.Run("to an empty folder", func(t *testing.T) {
		s := newInstallation(t, t.TempDir())
		s.maintain(0, "restore", old.path("running.zip"))
		arrive(s)
		if refusal := s.maintain(1, "restore", old.path("running.zip")); !strings.Contains(refusal, "is not empty") {
			t.Errorf("a second restore said %s", refusal)
		}
	})

	t.Run("to a cluster", func(t *testing.T) {
		s := newInstallation(t, t.TempDir())
		addresses := freeAddresses(t, 6)
		s.clients, s.peers = addresses[:3], addresses[3:]
		s.configure("nats = " + strings.Join(s.clients, ","))
		s.startBuses(old.path("a"))
		s.maintain(0, "restore", old.path("stopped.zip"))
		s.buses["n2"].kill()
		s.clients = s.clients[:2]
		arrive(s)
		s.connect("auditor", strings.Join(s.clients, ","))
		wantReplicated(t, s.awaitRecord(0))
	})

	t.Run("refusals", func(t *testing.T) {
		whole := []byte(read(t, old.path("stopped.zip")))
		flipped := bytes.Clone(whole)
		flipped[bytes.Index(whole, []byte("streams/BUNRAKU_EVENTS"))+200]++
		for want, content := range map[string][]byte{
			"is damaged":                    flipped,
			"not a backup that can":         whole[:len(whole)/2],
			"it is in format 3":             withManifest(t, whole, `{"version":1`, `{"version":3`),
			"BUNRAKU_STORES is in format 2": withManifest(t, whole, `"bunraku.format":"1"`, `"bunraku.format":"2"`),
		} {
			s := newInstallation(t, t.TempDir())
			s.write("backup.zip", string(content))
			refusal := s.maintain(1, "restore", s.path("backup.zip"))
			if _, err := os.Stat(s.path("a")); err == nil || !strings.Contains(refusal, want) {
				t.Errorf("want %q and no data folder, got %s", want, refusal)
			}
		}
		s := newInstallation(t, t.TempDir())
		s.write("a/restore-unfinished", "")
		if _, refusal := run(t, 1, "server", "--config", s.path("bunraku.conf")); !strings.Contains(refusal, "has not finished") {
			t.Errorf("on half a restore the server said %s", refusal)
		}
	})
}

func withManifest(t *testing.T, backup []byte, old, replacement string) []byte {
	in, err := zip.NewReader(bytes.NewReader(backup), int64(len(backup)))
	check(t, err)
	var changed bytes.Buffer
	out := zip.NewWriter(&changed)
	for _, file := range in.File {
		if file.Name != "manifest.json" {
			check(t, out.Copy(file))
			continue
		}
		content, err := file.Open()
		check(t, err)
		text, err := io.ReadAll(content)
		check(t, err)
		entry, err := out.Create(file.Name)
		check(t, err)
		_, err = io.WriteString(entry, strings.ReplaceAll(string(text), old, replacement))
		check(t, err)
	}
	check(t, out.Close())
	return changed.Bytes()
}

// TestStoredFormats opens what earlier versions stored: see testdata/formats/README.md.
func TestStoredFormats(t *testing.T) {
	t.Parallel()
	if top := os.Getenv("RECORD_FORMATS"); top != "" {
		recordFormats(t, top)
		return
	}
	sets, err := filepath.Glob("testdata/formats/*/backup.zip")
	if err != nil || len(sets) == 0 {
		t.Fatalf("there are no fixtures: %v", err)
	}
	for _, backup := range sets {
		set := filepath.Dir(backup)
		t.Run(filepath.Base(set)+"/backup", func(t *testing.T) {
			s := newInstallation(t, t.TempDir())
			s.maintain(0, "restore", backup)
			s.startServer()
			s.wantFilled()
		})
		t.Run(filepath.Base(set)+"/folders", func(t *testing.T) {
			s := newInstallation(t, t.TempDir())
			folders, err := zip.OpenReader(filepath.Join(set, "folders.zip"))
			check(t, err)
			defer func() { _ = folders.Close() }()
			check(t, os.CopyFS(s.top, folders))
			check(t, os.Chmod(s.path("a", "ca"), 0o700))
			varDir := s.path("web", "var")
			for command, want := range map[string]string{"drift checksums": "/web/motd", "bucket get --local --config /dev/null 2d27fbdf4e8c": "v1"} {
				if out, _ := run(t, 0, append(strings.Fields(command), "--vardir", varDir)...); !strings.Contains(out, want) {
					t.Errorf("%s printed %q, want %q", command, out, want)
				}
			}
			if out := s.runAgent(1, "--onetime", "--noop", "--verbose"); !strings.Contains(out, "Exec[health]") {
				t.Errorf("the cached catalog was not used:\n%s", out)
			}
			s.startServer()
			s.wantFilled()
			s.operate(0, "resume")
			s.runAgent(0, "--test")
			for ctx := deadline(t); ; {
				out, _ := s.operate(0, "reports", "--noop", "--since", "27y")
				if strings.Count(out, "web") == 2 {
					break
				} else if ctx.Err() != nil {
					t.Fatalf("the spooled report did not arrive:\n%s", out)
				}
			}
		})
	}
}

func recordFormats(t *testing.T, top string) {
	s := newInstallation(t, top)
	s.write("bunraku.conf", read(t, s.path("bunraku.conf"))+"include_legacy_facts = false\n")
	s.write("conf/plain.txt", "path=/bin\nmountpoints=\npartitions=\ndisks=\ndmi=\nssh=\nprocessors=\nhypervisors=\nkernelrelease=6\n")
	check(t, os.Chmod(s.path("conf", "plain.txt"), 0o644))
	s.startServer()
	s.fill()
	s.server.interrupt()
	s.maintain(0, "backup", s.path("backup.zip"))
	s.runAgent(0, "--onetime", "--noop")
	var folders bytes.Buffer
	out := zip.NewWriter(&folders)
	kept := t.TempDir()
	for _, name := range []string{"a", "web", "content"} {
		check(t, os.CopyFS(filepath.Join(kept, name), os.DirFS(s.path(name))))
	}
	check(t, out.AddFS(os.DirFS(kept)))
	check(t, out.Close())
	check(t, os.WriteFile(s.path("folders.zip"), folders.Bytes(), 0o644))
}
