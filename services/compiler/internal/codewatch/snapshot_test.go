//go:build unix

package codewatch

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const layout = `
mkdir -p r1/env/modules/m/manifests r1/env/modules/m/files r1/env/.git r2/env linked/manifests data logs
echo a > r1/env/modules/m/manifests/init.pp; echo a > linked/manifests/init.pp; echo a > data/common.yaml; echo a > logs/key
ln -s r1 current; ln -s "$PWD/linked" via; ln -s "$PWD/via" r1/env/modules/linked; ln -s . r1/env/loop
ln -s "$PWD/logs" r1/env/modules/m/files/logs; ln -s ../logs/key data/key; cp -p data/common.yaml stamp`

func TestChanges(t *testing.T) {
	for script, want := range map[string]bool{
		"true":                                    false,
		"cat current/env/modules/m/manifests/*":   false,
		"touch current/env/.git/index":            false,
		"touch logs/today data/other.txt unknown": false,

		"echo b > r1/env/modules/m/manifests/init.pp":                 true,
		"chmod +x r1/env/modules/m/manifests/init.pp":                 true,
		"touch r1/env/modules/m/files/x; rm r1/env/modules/m/files/x": true,
		"echo b > linked/manifests/init.pp":                           true,
		"rm via; ln -s r2 via":                                        true,
		"rm current; ln -s r2 current":                                true,
		"rm current; ln -s r2 current; rm current; ln -s r1 current":  true,
		"mv r1 r0; mv r2 r1":                                          true,
		"mkdir base":                                                  true,
		"echo b > data/common.yaml; touch -r stamp data/common.yaml":  true,
		"mkdir data/nodes; touch data/nodes/web.yaml":                 true,
		"echo b > logs/key":                                           true,
		"touch data/more.json":                                        true,
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			shell := func(script string) {
				command := exec.Command("sh", "-ec", script)
				command.Dir = dir
				if output, err := command.CombinedOutput(); err != nil {
					t.Fatalf("%s: %v", output, err)
				}
			}
			shell(layout)
			var snapshots [2]*Snapshot
			for i := range snapshots {
				s, err := Take([]string{filepath.Join(dir, "current/env"), filepath.Join(dir, "base")})
				if err != nil {
					t.Fatal(err)
				}
				defer s.Close()
				for _, name := range []string{"data/common.yaml", "data/nodes/web.yaml", "data/key"} {
					s.Include(filepath.Join(dir, name))
				}
				s.IncludeGlob(filepath.Join(dir, "data/*.json"))
				<-time.After(s.Newest.Unsettled(0)) // as every caller must
				snapshots[i] = s
			}
			snapshots[1].stopWatching(errors.ErrUnsupported)
			shell(script)
			for _, s := range snapshots {
				if got := s.Changed(); got != want {
					t.Errorf("changed: %t (blind: %v)", got, s.WatchError())
				}
			}
		})
	}
}

func TestAQuietTreeIsNotWalkedAgain(t *testing.T) {
	s, err := Take([]string{t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if err := s.WatchError(); err != nil {
		t.Skip(err)
	}
	if walked := s.walked; s.Changed() || !s.walked.Equal(walked) {
		t.Error("it walked")
	}
}
