package filebucket

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/node/backupindex"
)

func TestTheListOfPathsHasEachOnceAfterPruning(t *testing.T) {
	b := Bucket(t.TempDir())
	var want, contents string
	for round := range 2 {
		for i := range 4 {
			path := fmt.Sprint("/", i, strings.Repeat("x", recentPaths/3))
			_, contents = store(t, b, path, "")
			if round == 0 {
				want += path + "\n"
			}
		}
	}
	_, err := b.Prune(t.Context(), backupindex.Retention{MaxVersions: 1}, nil, false)
	check(t, err)
	got, err := os.ReadFile(filepath.Join(filepath.Dir(contents), pathsFile))
	if err != nil || string(got) != want {
		t.Errorf("the list has %d lines, %v", strings.Count(string(got), "\n"), err)
	}
}

// The time of one backup must not grow with their number, which -benchtime sets.
func BenchmarkBackupsOfEqualFiles(b *testing.B) {
	bucket := Bucket(b.TempDir())
	for i := 0; b.Loop(); i++ {
		if _, err := bucket.Add(b.Context(), backupindex.Entry{Path: fmt.Sprint("/var/spool/empty/", i)}, strings.NewReader("")); err != nil {
			b.Fatal(err)
		}
	}
}
