package localcontent

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func readText(t *testing.T, dir, text string) (Mounts, error) {
	t.Helper()
	file := filepath.Join(dir, "fileserver.conf")
	if err := os.WriteFile(file, []byte(strings.ReplaceAll(text, "DIR", dir)), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadMounts(file)
}

func TestAMountLeadsToTheNodesOwnFolder(t *testing.T) {
	dir := t.TempDir()
	for _, folder := range []string{"all files", "web1", "web1.example.com", "example.com", "100%/%x"} {
		if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	mounts, err := readText(t, dir, "\uFEFF# As saved on Windows.\r\n[all]\r\n  path DIR/all files # shared\r\n  allow *\r\n\r\n"+
		"[plugins]\nallow *\n[host]\npath DIR/%h\n[full]\npath DIR/%H\n[domain]\npath DIR/%d\n[odd]\npath DIR/100%%/%x\n[gone]\npath DIR/disk/%H")
	if err != nil {
		t.Fatal(err)
	}
	modules := func(name string) (string, bool) { return filepath.Join(dir, name), name == "ntp" }
	for _, c := range []struct{ name, certname, want string }{
		{"all", "web1.example.com", "all files ."},
		{"all/a/b", "web1.example.com", "all files a/b"},
		{"host/key", "web1.example.com", "web1 key"},
		{"full/key", "web1.example.com", "web1.example.com key"},
		{"domain/key", "web1.example.com", "example.com key"},
		{"domain/key", "web1", "web1 key"},
		{"odd/key", "web1", "100%/%x key"},
		{"modules/ntp/ntp.conf", "web1", "ntp files/ntp.conf"},
		{"scripts/ntp/sync.sh", "web1", "ntp scripts/sync.sh"},
		{"full/key", "db1.example.com", "absent"},
		{"unknown/key", "web1", "no such mount"},
		{"modules/none/x", "web1", "absent"},
		{"all/../web1/key", "web1", "absent"},
		{"gone/key", "web1", "is missing"},
		{"domain/key", "a...", "would lead out"},
		{"host/key", ".example.com", "would lead out"},
		{"plugins/facter/a.rb", "web1", "not implemented"},
	} {
		place, err := mounts.Locate(c.name, c.certname, modules)
		got := filepath.ToSlash(strings.TrimPrefix(place.Root, dir+string(filepath.Separator))) + " " + place.File
		if errors.Is(err, fs.ErrNotExist) {
			got = "absent"
		} else if err != nil && strings.Contains(err.Error(), c.want) {
			got = c.want
		}
		if got != c.want {
			t.Errorf("%s for %s gave %q and %v, want %q", c.name, c.certname, got, err, c.want)
		}
	}
}

func TestAMistakeInFileserverConfHasItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[a]\npath = /srv":              "conf:2: expected [NAME]",
		"[a]\npath /srv\nroot /x":       "conf:3: a mount has no setting 'root'",
		"# Old Mac\r[a]\rpath /srv":     "conf:1: lines end in a carriage return alone",
		"path /srv":                     "conf:1: this path comes before",
		"[a]\npath srv":                 "conf:2: the path of a mount must be absolute",
		"[a]\npath DIR\n[a]\npath DIR":  "conf:3: there is already a mount [a]",
		"[a]\nallow *\n[b]\npath DIR/b": "conf:1: the mount [a] has no path",
	} {
		_, err := readText(t, t.TempDir(), strings.ReplaceAll(text, "/srv", "DIR"))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestAnAddressKeepsItsServer(t *testing.T) {
	for text, want := range map[string]Address{
		"puppet:///modules/a/../b/c":    {Scheme: "puppet", Path: "/modules/b/c"},
		"PUPPET://Files.Example.com/x/": {Scheme: "puppet", Server: "files.example.com:8140", Path: "/x"},
		"puppet://files:8150/x":         {Scheme: "puppet", Server: "files:8150", Path: "/x"},
		"puppet://[::1]/x":              {Scheme: "puppet", Server: "[::1]:8140", Path: "/x"},
	} {
		if got := ParseAddress(text); got != want {
			t.Errorf("%s gave %+v", text, got)
		}
	}
}
