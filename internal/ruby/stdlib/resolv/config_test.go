package resolv

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func TestSettingsAreReadFromAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "resolv.conf")
	const text = "; comment\nnameserver 192.0.2.1 # first\n nameserver 2001:db8::1\ndomain old\nsearch a.test b.test.\nsearch\noptions rotate ndots:2\n"
	err := os.WriteFile(path, []byte(text), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	m := vm.New(vm.NewLibrary(), vm.Options{})
	got, err := m.Run(func() vm.Value {
		c := readConfig(m, vm.NewString(path))
		return fmt.Sprint(c.servers, c.usualTimeouts(), c.candidates(readName("x.y", vm.UTF8)), c.candidates(readName("x.y.z", vm.UTF8)))
	})
	const want = "[192.0.2.1:53 [2001:db8::1]:53] [5s 5s 10s 20s] [x.y.a.test. x.y.b.test. x.y.] [x.y.z. x.y.z.a.test. x.y.z.b.test.]"
	if err != nil || got != want {
		t.Errorf("got %v %v", got, err)
	}
}
