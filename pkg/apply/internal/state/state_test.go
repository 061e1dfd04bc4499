package state

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
)

// awkward has every character that the format itself uses, and a byte that is not UTF-8.
const awkward = "Exec[a\tb\n\"c\" \\ \xe9]"

func day(n int) time.Time { return time.Date(2026, time.January, 1+n, 12, 0, 0, 0, time.UTC) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func loadOwed(t *testing.T, path string, now time.Time) *Owed {
	t.Helper()
	owed, err := LoadOwed(path, now)
	check(t, err)
	t.Cleanup(func() { crash(owed) })
	return owed
}

// crash lets go of the journal as the end of a process would.
func crash(owed *Owed) {
	if owed.journal != nil {
		_ = owed.journal.Close()
	}
}

func wantOwed(t *testing.T, path string, now time.Time, want ...string) {
	t.Helper()
	got := slices.Sorted(maps.Keys(loadOwed(t, path, now).carried))
	if !slices.Equal(got, want) {
		t.Errorf("the next run would refresh %q, want %q", got, want)
	}
}

func TestDebtsOutlastACrashUntilTheyAreSettled(t *testing.T) {
	path := filepath.Join(t.TempDir(), "owed")
	first := loadOwed(t, path, day(0))
	check(t, first.Promise(awkward, "Service[a]"))
	check(t, first.Promise("Service[b]"))
	check(t, first.Settle("Service[a]"))
	crash(first)
	wantOwed(t, path, day(keptDays), awkward, "Service[b]")
	wantOwed(t, path, day(keptDays+1))

	second := loadOwed(t, path, day(1))
	check(t, second.Settle(awkward))
	check(t, second.Close())
	wantOwed(t, path, day(1), "Service[b]")
}

func TestAJournalCutAnywhereKeepsItsWholeRecordsAndTakesMore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "owed")
	first := loadOwed(t, path, day(0))
	check(t, first.Promise("Service[a]"))
	check(t, first.Promise("Service[b]"))
	crash(first)
	whole, err := os.ReadFile(path)
	check(t, err)

	for length := range len(whole) + 1 {
		check(t, os.WriteFile(path, whole[:length], 0o600))
		next := loadOwed(t, path, day(0))
		check(t, next.Promise("Service[c]"))
		crash(next)
		records := max(0, strings.Count(string(whole[:length]), "\n")-1)
		want := []string{"Service[a]", "Service[b]"}[:records]
		want = append(want, "Service[c]")
		wantOwed(t, path, day(0), want...)
	}
}

func TestAPromiseThatFailedIsWrittenWhenItIsMadeAgain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "missing")
	path := filepath.Join(dir, "owed")
	owed := loadOwed(t, path, day(0))
	if owed.Promise("Service[a]") == nil {
		t.Fatal("a promise succeeded with no folder to write it in")
	}
	check(t, os.Mkdir(dir, 0o700))
	check(t, owed.Promise("Service[a]"))
	wantOwed(t, path, day(0), "Service[a]")
}

func TestAnAppendThatFailedHalfwayCostsNoDebt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "owed")
	owed := loadOwed(t, path, day(0))
	check(t, owed.Promise("Service[a]"))
	// This leaves what a full disk does: a part of a record, and an error.
	_, err := owed.journal.WriteString(`"Servi`)
	check(t, err)
	check(t, owed.journal.Close())
	if owed.Promise("Service[b]") == nil {
		t.Fatal("a promise succeeded on a closed file")
	}

	check(t, owed.Promise("Service[c]"))
	wantOwed(t, path, day(0), "Service[a]", "Service[b]", "Service[c]")
}

func TestKnownValuesLastWhileTheyAreUsed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "known")
	used, unused, forgotten := Key{awkward, "content"}, Key{"File[a]", "mode"}, Key{"File[a]", "owner"}
	known, err := LoadKnown(path, day(0))
	check(t, err)
	for _, key := range []Key{used, unused, forgotten} {
		known.Set(key, awkward)
	}
	check(t, known.Save())

	known, err = LoadKnown(path, day(keptDays))
	check(t, err)
	known.Get(used)
	known.Get(forgotten)
	known.Forget(forgotten)
	check(t, known.Save())

	known, err = LoadKnown(path, day(keptDays+1))
	check(t, err)
	for key, want := range map[Key]string{used: awkward, unused: "", forgotten: ""} {
		if got, _ := known.Get(key); got != want {
			t.Errorf("%q has the value %q, want %q", key, got, want)
		}
	}
}

func TestADamagedKnownValueIsDroppedAndTheOthersStay(t *testing.T) {
	path := filepath.Join(t.TempDir(), "known")
	damaged, sound := Key{"File[a]", "mode"}, Key{"File[b]", "mode"}
	known, err := LoadKnown(path, day(0))
	check(t, err)
	known.Set(damaged, "0600")
	known.Set(sound, "0644")
	check(t, known.Save())
	text, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, []byte(strings.Replace(string(text), `00"`, "\x00\x00\x00", 1)), 0o600))

	known, err = LoadKnown(path, day(0))
	check(t, err)
	if got, found := known.Get(damaged); found {
		t.Errorf("the damaged value was read as %q", got)
	}
	if got, _ := known.Get(sound); got != "0644" {
		t.Errorf("the sound value was read as %q", got)
	}
}

func TestAFileStaysSecretUntilItIsGoneOrRemoved(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "secret-files")
	kept, gone, removed := filepath.Join(dir, " kept é"), filepath.Join(dir, "gone"), filepath.Join(dir, "removed")
	set, err := LoadSecretFiles(path)
	check(t, err)
	for _, file := range []string{kept, gone, removed} {
		check(t, os.WriteFile(file, nil, 0o600))
		set.Add(file)
	}
	check(t, set.Save())

	set, err = LoadSecretFiles(path)
	check(t, err)
	check(t, os.Remove(gone))
	set.Remove(removed)
	check(t, set.Save())

	set, err = LoadSecretFiles(path)
	check(t, err)
	for file, want := range map[string]bool{kept: true, gone: false, removed: false} {
		if set.Has(file) != want {
			t.Errorf("Has(%q) = %v", file, !want)
		}
	}
}

func TestFilesOfALaterReleaseAreRefused(t *testing.T) {
	later := func(format string) string {
		path := filepath.Join(t.TempDir(), format)
		check(t, os.WriteFile(path, []byte("bunraku "+format+" 2\n"), 0o600))
		return path
	}
	_, knownErr := LoadKnown(later("known"), day(0))
	_, owedErr := LoadOwed(later("owed"), day(0))
	_, secretErr := LoadSecretFiles(later("secret-files"))
	for _, err := range []error{knownErr, owedErr, secretErr} {
		if !errors.Is(err, formatversion.ErrNewer) {
			t.Errorf("got %v, want a refusal of the version", err)
		}
	}
}
