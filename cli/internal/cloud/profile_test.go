package cloud

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const profiles = `[server]
listen = 127.0.0.1:4222
[profile small]
provider = ec2
region = eu-west-1
image = ami-0abc
size = "t3.small"  # the least that works
network = subnet-0abc
security-groups = sg-01, sg-02
[profile lab]
provider = libvirt
image = debian-12.qcow2
size = 2GiB
network = bridge=br0
`

func readText(t *testing.T, text, name string) (Profile, error) {
	path := filepath.Join(t.TempDir(), "bunraku.conf")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadProfile(path, name)
}

func TestAProfileGivesItsDriver(t *testing.T) {
	for name, want := range map[string]Driver{
		"small": ec2{region: "eu-west-1", image: "ami-0abc", instanceType: "t3.small", subnet: "subnet-0abc", securityGroups: []string{"sg-01", "sg-02"}},
		"lab":   libvirt{uri: "qemu:///system", pool: "default", image: "debian-12.qcow2", network: "bridge=br0", cpus: "1", memory: 2 << 30, disk: 20 << 30},
	} {
		if got, err := readText(t, profiles, name); err != nil || !reflect.DeepEqual(got.Driver, want) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got.Driver, err, want)
		}
	}
}

func TestAWrongProfileIsRefusedWithItsLine(t *testing.T) {
	for _, c := range []struct{ name, old, changed, want string }{
		{"smal", "", "", "bunraku.conf has no section [profile smal]; did you mean 'small'?"},
		{"small", "ec2", "gce", `bunraku.conf:4: provider: expected ec2 or libvirt, not "gce"`},
		{"small", "region = eu-west-1\n", "", ":3: [profile small] needs 'region'"},
		{"small", "image =", "imag =", ":6: [profile small] has no setting 'imag'; did you mean 'image'?"},
		{"small", "image =", "Image =", ":6: [profile small] has no setting 'Image'; did you mean 'image'?"},
		{"small", "ami-0abc", "file:///etc/passwd", ":6: image: expected an image"},
		{"small", "\"t3.small\"", "", ":7: size: expected an instance type"},
		{"small", "\"t3.small\"", "\"t3.small", ":7: size: quotes must go around"},
		{"small", "sg-02", "--dry-run", ":9: security_groups: expected"},
		{"small", "security-groups", "region", ":9: region: it is already set on line 5"},
		{"small", "security-groups", "cpus", ":9: [profile small] has no setting 'cpus'"},
		{"small", "security-groups = sg-01, sg-02", "url = http://example.com/b.deb", ":9: 'url' and 'sha256' go together"},
		{"small", "[profile lab]", "[profile small]", ":10: the profile small is already on line 3"},
		{"lab", "debian-12.qcow2", "--help", ":12: image: expected"},
		{"lab", "2GiB", "2048", ":13: size: expected an amount of memory"},
	} {
		if _, err := readText(t, strings.Replace(profiles, c.old, c.changed, 1), c.name); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q: got %v, want %q", c.changed, err, c.want)
		}
	}
}
