//go:build unix

package agent

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestASurveyKeepsOnlyThePluginsThatAreWanted(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	root, err := os.OpenRoot(dir)
	bustest.Check(t, err)
	defer func() { _ = root.Close() }()
	for name, content := range map[string]string{
		"a/b/right": "code", "a/b/edited": "other", "a/program": "code", "a/stale": "code", "a/folder/x": "code", "file": "code", "gone/x": "code",
	} {
		bustest.Check(t, errors.Join(root.MkdirAll(filepath.Dir(name), 0o700), root.WriteFile(name, []byte(content), 0o600)))
	}
	bustest.Check(t, errors.Join(os.WriteFile(filepath.Join(outside, "x"), []byte("code"), 0o600), root.Symlink(outside, "linked"), root.Symlink("b/right", "a/link")))
	code := blob.Ref{SHA256: blob.Digest([]byte("code"))}
	wanted := map[string]api.Source{"a/program": {Content: code, Mode: 0o755}}
	for _, name := range []string{"a/b/right", "a/b/edited", "a/folder", "a/link", "file/x", "linked/x", "missing"} {
		wanted[name] = api.Source{Content: code, Mode: 0o644}
	}

	sound, err := surveyPlugins(root, wanted)
	bustest.Check(t, err)
	if want := map[string]bool{"a/b/right": true, "a/b/edited": false, "a/program": true}; !maps.Equal(sound, want) {
		t.Errorf("found %v", sound)
	}
	var left []string
	bustest.Check(t, fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		left = append(left, name)
		return err
	}))
	if !slices.Equal(left, []string{".", "a", "a/b", "a/b/edited", "a/b/right", "a/program"}) {
		t.Errorf("left %q", left)
	}
	if info, err := root.Stat("a/program"); err != nil || info.Mode() != 0o700 {
		t.Errorf("the program is %v (%v)", info, err)
	}
	if _, err := os.Stat(filepath.Join(outside, "x")); err != nil {
		t.Errorf("a link was followed: %v", err)
	}
}
