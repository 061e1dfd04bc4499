//go:build unix

package compiler

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func writeTree(t testing.TB, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		bustest.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			bustest.Check(t, os.Symlink(target, path))
		} else {
			bustest.Check(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
	return dir
}

func TestSourcesStayInTheirModule(t *testing.T) {
	dir := writeTree(t, map[string]string{
		"secret":               "outside the module",
		"m/manifests/init.pp":  "outside its files",
		"m/files/a b":          "1",
		"m/files/unmentioned":  "not asked for",
		"m/files/tree/leaf":    "22",
		"m/files/tree/inside":  "-> leaf",
		"m/files/tree/outside": "-> ../../../secret",
		"m/files/tree/loop":    "-> .",
		"m/files/up":           "-> ../..",
	})
	bustest.Check(t, syscall.Mkfifo(filepath.Join(dir, "m/files/tree/fifo"), 0o600))
	var addresses value.Array
	for _, address := range []string{
		"puppet://server/modules/m/a b", "puppet:///modules/m/tree/", "puppet:///modules/m/missing", "puppet:///modules/none/x",
		"puppet:///modules/m/../manifests/init.pp", "puppet:///modules/m/../../../secret", "puppet:///modules/m/up/secret",
		filepath.Join(dir, "secret"),
	} {
		addresses = append(addresses, value.String(address))
	}
	c := &catalog.Catalog{Resources: []*catalog.Resource{{Kind: catalog.KindNative, Parameters: value.NewHash(1).Put("source", addresses)}}}
	d := &deployment{modules: map[string]string{"m": filepath.Join(dir, "m")}}
	s, err := d.sources(t.Context(), &Config{}, newDigests(), c)
	bustest.Check(t, err)

	var got strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.found)) {
		source := s.found[name]
		fmt.Fprintf(&got, "%s: %d %q %v %q\n", name, source.Content.Size, source.Link, source.Entries, source.Error)
	}
	want := `modules/m/a b: 1 "" [] ""
modules/m/tree: 0 "" [fifo inside leaf loop outside] ""
modules/m/tree/fifo: 0 "" [] "it is not a file, a folder or a link"
modules/m/tree/inside: 2 "leaf" [] ""
modules/m/tree/leaf: 2 "" [] ""
modules/m/tree/loop: 0 "." [] "the link leads back to a folder that holds it"
modules/m/tree/outside: 0 "../../../secret" [] "path escapes from parent"
modules/m/up/secret: 0 "" [] "path escapes from parent"
secret: 0 "" [] "'secret' is not served: fileserver.conf has no such mount"
`
	if got.String() != want || len(s.origins) != 2 {
		t.Errorf("%d files to publish; got:\n%swant:\n%s", len(s.origins), &got, want)
	}
}
