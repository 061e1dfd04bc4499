package filebucket

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func store(t *testing.T, b Bucket, path, content string) (digest, file string) {
	t.Helper()
	digest, err := b.Store(t.Context(), resource.Backup{Path: path, Content: strings.NewReader(content)})
	check(t, err)
	file, err = b.ContentPath(digest)
	check(t, err)
	return digest, file
}

func TestTheNextStoreMendsDamage(t *testing.T) {
	b := Bucket(t.TempDir())
	digest, file := store(t, b, "/a", "content")
	check(t, os.WriteFile(file, []byte("CONTENT"), 0o600))
	if err := b.Verify(digest); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), file) {
		t.Errorf("got %v", err)
	}
	store(t, b, "/b", "content")
	check(t, b.Verify(digest))
}

func TestTheIndexSurvivesACrashAndRefusesANewerFormat(t *testing.T) {
	b := Bucket(t.TempDir())
	check(t, os.WriteFile(b.path(indexFile), []byte("\n{\"version\":1,\"pa"), 0o600))
	store(t, b, "/not\xffutf8", "content")
	if entries, err := b.Entries(); err != nil || len(entries) != 1 || entries[0].File() != "/not\xffutf8" {
		t.Errorf("got %+v, %v", entries, err)
	}
	check(t, os.WriteFile(b.path(indexFile), []byte("\n{\"version\":2}"), 0o600))
	if _, err := b.Prune(t.Context(), backupindex.NodeRetention(), nil, false); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("got %v", err)
	}
}

func TestStoresRaceWithPruning(t *testing.T) {
	b, limits := Bucket(t.TempDir()), backupindex.Retention{MaxVersions: 1}
	var pruners sync.WaitGroup
	defer pruners.Wait()
	for i := range 40 {
		pruners.Go(func() {
			if _, err := b.Prune(t.Context(), limits, nil, false); err != nil {
				t.Error(err)
			}
		})
		digest, _ := store(t, b, "/a", fmt.Sprint(i%2))
		check(t, b.Verify(digest))
	}
	pruners.Wait()
	_, err := b.Prune(t.Context(), limits, nil, false)
	check(t, err)
	if entries, err := b.Entries(); err != nil || len(entries) != 2 || !entries[0].IsGap() || len(b.olderThan(-time.Hour, "?/?/?/?/?/?/?/?/*")) != 1 {
		t.Errorf("left %+v, %v", entries, err)
	}
}

func TestSweepTakesOnlyOldContentWithNoEntry(t *testing.T) {
	b := Bucket(t.TempDir())
	_, old := store(t, b, "/a", "old")
	_, recent := store(t, b, "/a", "recent")
	check(t, os.Remove(b.path(indexFile)))
	_, indexed := store(t, b, "/a", "indexed")
	unfinished := b.path(".incoming.1")
	check(t, os.WriteFile(unfinished, nil, 0o600))
	for _, file := range []string{old, indexed, unfinished} {
		check(t, os.Chtimes(file, time.Time{}, time.Now().Add(-48*time.Hour)))
	}
	check(t, b.Sweep(t.Context(), 24*time.Hour))
	for file, gone := range map[string]bool{old: true, unfinished: true, recent: false, indexed: false} {
		if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) != gone {
			t.Errorf("%s: %v", file, err)
		}
	}
}
