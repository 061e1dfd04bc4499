package mounts

import (
	"io/fs"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
)

func TestAPluginThatCannotBeReadFailsItsMount(t *testing.T) {
	for _, name := range []string{"modules/m/lib", "modules/m/lib/a.rb"} {
		plugins := map[string]api.Source{"modules/m/lib": {Mode: fs.ModeDir}}
		plugins[name] = api.Source{Error: "too many open files"}
		if _, err := Merged("plugins", plugins); err == nil {
			t.Errorf("%s is left out, so an agent would remove it", name)
		}
		if _, err := Merged("pluginfacts", plugins); err != nil {
			t.Errorf("%s fails another mount: %v", name, err)
		}
		plugins[name] = api.Source{Link: "../../gone", Error: "path escapes from parent"}
		if _, err := Merged("plugins", plugins); err != nil {
			t.Errorf("the link %s fails the mount: %v", name, err)
		}
	}
}
