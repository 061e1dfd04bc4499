package core

import (
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// The answers were recorded from the real programs by testdata/record-os.
func TestOSIsAsFacterGivesIt(t *testing.T) {
	archive, err := txtar.ParseFile("testdata/systems.txtar")
	if err != nil {
		t.Fatal(err)
	}
	systems := fstest.MapFS{}
	for _, file := range archive.Files {
		systems[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	root := t.TempDir()
	if err := os.CopyFS(root, systems); err != nil {
		t.Fatal(err)
	}
	// These are the systems on which the two programs disagree, and OpenFact is followed. docs/reference/facts.md lists them too.
	changedSince := " almalinux-9 amazon-2023 amazon-2023-early arch arch-with-lsb azurelinux-3 fedora-41" +
		" gentoo-single-quotes manjaro mariner-2 oracle-9 sles-for-sap-12 "
	for _, recording := range []string{"facter-4.3", "openfact-6.0"} {
		answers, err := os.ReadFile("testdata/" + recording + ".txt")
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(answers)) {
			name, answer, _ := strings.Cut(line, " ")
			if recording == "facter-4.3" && strings.Contains(changedSince, " "+name+" ") {
				continue
			}
			m := &machine{root: root + "/" + name, kernel: "Linux", release: "6.1.0-23-amd64", hardware: "x86_64"}
			facts := value.NewHash(1)
			resolveOS(t.Context(), m, facts)
			got := plain(Dig(facts, "os")).(map[string]any)
			delete(got, "selinux")
			// A part that Facter gives as null is left out.
			var want map[string]any
			if err := json.Unmarshal([]byte(strings.ReplaceAll(answer, `,"minor":null`, "")), &want); err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("%s, as recorded from %s:\n got %v\nwant %v", name, recording, got, want)
			}
		}
	}
}

// plain turns a hash of texts into what encoding/json would make of it.
func plain(v value.Value) any {
	hash, isHash := v.(*value.Hash)
	if !isHash {
		return v.String()
	}
	result := map[string]any{}
	for key, element := range hash.All() {
		result[key.String()] = plain(element)
	}
	return result
}

func TestContainersAreRecognised(t *testing.T) {
	const (
		environ = "proc/1/environ"
		cgroup  = "proc/1/cgroup"
		// With cgroup v2 and a namespace for it, this is all that a container sees.
		unified = "0::/\n"
	)
	for _, c := range []struct {
		files map[string]string
		want  string
	}{
		{files: map[string]string{cgroup: "0::/init.scope\n", environ: "my_container=lxc\x00"}, want: "physical false"},
		{files: map[string]string{cgroup: "3:cpu:/docker/0a1b\n0::/\n"}, want: "docker true {docker => {id => 0a1b}}"},
		{files: map[string]string{cgroup: "0::/system.slice/docker-0a1b.scope\n"}, want: "docker true {docker => {id => 0a1b}}"},
		{files: map[string]string{cgroup: unified, ".dockerenv": ""}, want: "docker true {docker => {}}"},
		{files: map[string]string{cgroup: unified, environ: "container=docker\x00"}, want: "docker true {docker => {}}"},
		{files: map[string]string{cgroup: unified, "run/.containerenv": ""}, want: "podman true {podman => {}}"},
		{files: map[string]string{cgroup: unified, environ: "A=1\x00container=podman\x00"}, want: "podman true {podman => {}}"},
		{files: map[string]string{cgroup: unified, environ: "container=oci\x00"}, want: "oci true {oci => {}}"},
		{files: map[string]string{cgroup: unified, environ: "container=lxc\x00"}, want: "lxc true {lxc => {}}"},
		{files: map[string]string{cgroup: unified, "run/systemd/container": "lxc\n"}, want: "lxc true {lxc => {}}"},
		{files: map[string]string{cgroup: unified, environ: "container=new\x00"}, want: "container_other true {container_other => {}}"},
		{files: map[string]string{environ: "container=systemd-nspawn\x00", "etc/machine-id": "7\n"}, want: "systemd_nspawn true {systemd_nspawn => {id => 7}}"},
	} {
		m := &machine{root: t.TempDir()}
		files := fstest.MapFS{}
		for name, text := range c.files {
			files[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(m.root, files); err != nil {
			t.Fatal(err)
		}
		facts := value.NewHash(3)
		resolveVirtual(t.Context(), m, facts)
		got := Dig(facts, "virtual").String() + " " + Dig(facts, "is_virtual").String() + " " + Dig(facts, "hypervisors").String()
		if strings.TrimSpace(got) != c.want {
			t.Errorf("%q gave %q, want %q", c.files, got, c.want)
		}
	}
}
