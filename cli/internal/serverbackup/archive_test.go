package serverbackup

import (
	"bytes"
	"context"
	"database/sql"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func placesIn(dir string) Places {
	return Places{
		CA:           filepath.Join(dir, "ca"),
		History:      filepath.Join(dir, "history.db"),
		Content:      filepath.Join(dir, "content"),
		FunctionData: filepath.Join(dir, "data"),
	}
}

// writeTree makes a folder with files, which are given by their slashed paths.
func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	bustest.Check(t, os.Mkdir(filepath.Join(dir, "content"), 0o700))
	for name, text := range files {
		path := filepath.Join(dir, name)
		bustest.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		bustest.Check(t, os.WriteFile(path, []byte(text), 0o600))
	}
	return dir
}

func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	bustest.Check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		files[filepath.ToSlash(path[len(dir)+1:])] = string(text)
		return err
	}))
	return files
}

func backUp(t *testing.T, b *bustest.Bus, dir string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup.zip")
	_, err := Write(b.Ctx, path, b.Connect("backup"), placesIn(dir))
	bustest.Check(t, err)
	return path
}

func open(t *testing.T, path string) *Archive {
	t.Helper()
	archive, err := Open(t.Context(), path)
	bustest.Check(t, err)
	t.Cleanup(archive.Close)
	return archive
}

func restoreFiles(t *testing.T, archive *Archive) string {
	t.Helper()
	dir := t.TempDir()
	bustest.Check(t, archive.RestoreFiles(t.Context(), placesIn(dir)))
	return dir
}

func TestFilesComeBackAsTheyWere(t *testing.T) {
	files := map[string]string{"ca/key.pem": "key", "ca/signed/empty": "", "content/sha256/ab/cd": "\x00\xff", "data/mysql/password": "secret"}
	if runtime.GOOS == "linux" {
		// A function may name its file in any encoding.
		files["data/caf\xe9"] = "Latin-1"
	}
	archive := open(t, backUp(t, bustest.Start(t), writeTree(t, files)))
	if got := readTree(t, restoreFiles(t, archive)); !maps.Equal(got, files) {
		t.Errorf("restored %q, want %q", got, files)
	}
}

func TestTheHistoryIsSavedWithWritesThatAreStillInItsLog(t *testing.T) {
	name := "a #1 100%"
	if runtime.GOOS != "windows" {
		name += "?"
	}
	tree := writeTree(t, map[string]string{"ca/key.pem": "key"})
	live, err := sql.Open("sqlite", placesIn(tree).History)
	bustest.Check(t, err)
	defer func() { bustest.Check(t, live.Close()) }()
	_, err = live.ExecContext(t.Context(), "PRAGMA journal_mode = wal; CREATE TABLE runs (node); INSERT INTO runs VALUES ('web1')")
	bustest.Check(t, err)
	// The backup reaches the folder by a name with characters that mean something in SQLite's addresses.
	link := filepath.Join(t.TempDir(), name)
	if err := os.Symlink(tree, link); err != nil {
		t.Skipf("this user may make no links: %v", err)
	}

	restored := restoreFiles(t, open(t, backUp(t, bustest.Start(t), link)))
	saved, err := sql.Open("sqlite", placesIn(restored).History)
	bustest.Check(t, err)
	defer func() { bustest.Check(t, saved.Close()) }()
	var node string
	err = saved.QueryRowContext(t.Context(), "SELECT node FROM runs").Scan(&node)
	if err != nil || node != "web1" {
		t.Errorf("the restored history has %q, error %v", node, err)
	}
}

func TestAStreamComesBackWithItsConsumerButNeverOverAnother(t *testing.T) {
	source := bustest.Start(t)
	js, err := jetstream.New(source.Connect("test"))
	bustest.Check(t, err)
	config := jetstream.StreamConfig{Name: "BUNRAKU_TEST", Subjects: []string{"test"}, Metadata: map[string]string{"bunraku.format": "1"}}
	stream, err := js.CreateStream(source.Ctx, config)
	bustest.Check(t, err)
	for _, message := range []string{"read", "unread"} {
		_, err := js.Publish(source.Ctx, "test", []byte(message))
		bustest.Check(t, err)
	}
	consumer, err := stream.CreateConsumer(source.Ctx, jetstream.ConsumerConfig{Durable: "reader"})
	bustest.Check(t, err)
	msg, err := consumer.Next()
	bustest.Check(t, err)
	bustest.Check(t, msg.DoubleAck(source.Ctx))
	archive := open(t, backUp(t, source, writeTree(t, map[string]string{"ca/key.pem": "key"})))

	target := bustest.Start(t)
	conn := target.Connect("restore")
	bustest.Check(t, archive.RestoreStreams(target.Ctx, conn))
	if err := archive.RestoreStreams(target.Ctx, conn); err == nil || !strings.Contains(err.Error(), "already has the stream") {
		t.Errorf("a second restore returned %v, want a refusal", err)
	}
	js, err = jetstream.New(conn)
	bustest.Check(t, err)
	consumer, err = js.Consumer(target.Ctx, config.Name, "reader")
	bustest.Check(t, err)
	msg, err = consumer.Next()
	bustest.Check(t, err)
	if string(msg.Data()) != "unread" {
		t.Errorf("the restored consumer went on at %q", msg.Data())
	}
}

func TestARestoreReplacesNoFile(t *testing.T) {
	archive := open(t, backUp(t, bustest.Start(t), writeTree(t, map[string]string{"ca/key.pem": "old"})))
	inUse := map[string]string{"ca/key.pem": "in use"}
	dir := writeTree(t, inUse)
	err := archive.RestoreFiles(t.Context(), placesIn(dir))
	if got := readTree(t, dir); err == nil || !maps.Equal(got, inUse) {
		t.Errorf("the restore returned %v and left %q", err, got)
	}
}

func TestAFailedBackupLeavesTheLastOneAndNothingElse(t *testing.T) {
	b := bustest.Start(t)
	dir := writeTree(t, map[string]string{"ca/key.pem": "key"})
	path := backUp(t, b, dir)
	before := readTree(t, filepath.Dir(path))
	cancelled, cancel := context.WithCancel(b.Ctx)
	cancel()

	if _, err := Write(cancelled, path, b.Connect("backup"), placesIn(dir)); err == nil {
		t.Error("a cancelled backup succeeded")
	}
	if _, err := Write(b.Ctx, path, b.Connect("backup"), placesIn(t.TempDir())); err == nil {
		t.Error("a backup with no CA succeeded")
	}
	if after := readTree(t, filepath.Dir(path)); !maps.Equal(after, before) {
		t.Errorf("the folder of backups changed, and has %d files", len(after))
	}
}

func TestAnArchiveCutOrDamagedAnywhereIsRefusedOrStillWhole(t *testing.T) {
	files := map[string]string{"ca/key.pem": "key", "data/password": "secret"}
	path := backUp(t, bustest.Start(t), writeTree(t, files))
	whole, err := os.ReadFile(path)
	bustest.Check(t, err)

	for at := range whole {
		bustest.Check(t, os.WriteFile(path, whole[:at], 0o600))
		if archive, err := Open(t.Context(), path); err == nil {
			archive.Close()
			t.Errorf("an archive cut at byte %d of %d was accepted", at, len(whole))
		}

		damaged := bytes.Clone(whole)
		damaged[at] ^= 1
		bustest.Check(t, os.WriteFile(path, damaged, 0o600))
		archive, err := Open(t.Context(), path)
		if err != nil {
			continue
		}
		got := readTree(t, restoreFiles(t, archive))
		archive.Close()
		if !maps.Equal(got, files) {
			t.Errorf("damage at byte %d was not noticed, and %q was restored", at, got)
		}
	}
}
