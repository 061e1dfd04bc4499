package serverbackup

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func TestOnlyAKilledBackupsPartsAreRemoved(t *testing.T) {
	parent := t.TempDir()
	atWork, removeAtWork, err := makeScratch(parent)
	bustest.Check(t, err)
	defer removeAtWork()
	killed, notOurs := filepath.Join(parent, ".bunraku-backup123"), filepath.Join(parent, ".bunraku-backups")
	for _, dir := range []string{killed, notOurs} {
		bustest.Check(t, os.Mkdir(dir, 0o700))
		bustest.Check(t, os.WriteFile(filepath.Join(dir, "archive"), []byte("secret"), 0o600))
	}

	_, remove, err := makeScratch(parent)
	bustest.Check(t, err)
	remove()
	left, err := filepath.Glob(filepath.Join(parent, "*"))
	if err != nil || !slices.Equal(left, []string{atWork, notOurs}) {
		t.Errorf("these are left: %q, %v", left, err)
	}
}
