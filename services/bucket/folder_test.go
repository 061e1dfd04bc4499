package bucket

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func startWith(t *testing.T, b *bustest.Bus, cfg Config) *Service {
	cfg.Conn, cfg.Log = b.Connect("bucket"), b.Log
	s, err := Start(b.Ctx, cfg)
	bustest.Check(t, err)
	t.Cleanup(s.Stop)
	return s
}

func backUp(t *testing.T, b *bustest.Bus, node rpc.Caller, run string, content []byte) error {
	upload, err := api.StoreBackup.Upload(b.Ctx, node, bytes.NewReader(content))
	bustest.Check(t, err)
	_, err = api.StoreBackup.Call(b.Ctx, node, api.BackupRequest{Run: api.Run{RunID: run}, Path: "/a", Upload: upload})
	return err
}

func TestInstancesShareTheFolder(t *testing.T) {
	b, cfg := bustest.Start(t), Config{Dir: t.TempDir(), MaxReplicated: 10}
	s := startWith(t, b, cfg)
	startWith(t, b, cfg)
	compiler, node, content := b.Service("compiler").Caller(), b.Node("web"), noise(6*blob.ChunkSize)
	for _, honest := range []bool{false, true} {
		upload, err := api.StoreLargeContent.UploadLarge(b.Ctx, compiler, bytes.NewReader(content))
		bustest.Check(t, err)
		if !honest {
			upload.SHA256 = blob.Digest(nil)
		}
		if _, err = api.StoreLargeContent.Call(b.Ctx, compiler, upload); rpc.IsRefusal(err) == honest || s.large.has(upload.SHA256) != honest {
			t.Errorf("with an honest digest (%t): %v", honest, err)
		}
	}
	ref := blob.Ref{SHA256: blob.Digest(content), Size: int64(len(content))}
	read := func(index int) ([]byte, error) {
		return api.ReadContent.Call(b.Ctx, node, api.ReadRequest{SHA256: ref.SHA256, Ticket: s.tickets.sign("web", ref.SHA256), Index: index})
	}
	if got, err := io.ReadAll(blob.Join(ref, read)); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
	for _, index := range []int{-1, 6, 1 << 30} {
		if _, err := read(index); !rpc.IsRefusal(err) {
			t.Errorf("chunk %d: %v", index, err)
		}
	}
	if left, _ := os.ReadDir(s.large.incoming("")); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestNoNodeReadsABackup(t *testing.T) {
	b := bustest.Start(t)
	s := startWith(t, b, Config{Dir: t.TempDir(), MaxReplicated: 10})
	web, other := b.Node("web"), b.Node("db")
	for _, content := range [][]byte{noise(10), noise(11)} {
		digest := blob.Digest(content)
		bustest.Check(t, backUp(t, b, web, uuid.NewString(), content))
		if s.large.has(digest) != (len(content) > 10) {
			t.Errorf("%d bytes went to the wrong store", len(content))
		}
		for _, ticket := range []string{"", digest, s.tickets.sign("web", digest), s.tickets.sign("db", blob.Digest(nil))} {
			if got, err := api.ReadContent.Call(b.Ctx, other, api.ReadRequest{SHA256: digest, Ticket: ticket}); !rpc.IsRefusal(err) || len(got) > 0 {
				t.Errorf("the ticket %q gave %d bytes, %v", ticket, len(got), err)
			}
		}
	}
	if got, err := api.ReadContent.Call(b.Ctx, other, api.ReadRequest{SHA256: "../format", Ticket: s.tickets.sign("db", "../format")}); !rpc.IsRefusal(err) {
		t.Errorf("a path for a digest gave %q, %v", got, err)
	}
}

func TestBackupsHaveLimits(t *testing.T) {
	b := bustest.Start(t)
	startWith(t, b, Config{MaxReplicated: 10, BackupQuota: 2 * minCharge})
	web, repeated := b.Node("web"), uuid.NewString()
	if err := backUp(t, b, web, repeated, noise(11)); !rpc.IsRefusal(err) || !strings.Contains(err.Error(), "--content-dir") {
		t.Errorf("with no folder: %v", err)
	}
	for _, run := range []string{repeated, repeated, uuid.NewString(), repeated} {
		bustest.Check(t, backUp(t, b, web, run, noise(1)))
	}
	if err := backUp(t, b, web, uuid.NewString(), noise(1)); !rpc.IsRefusal(err) || !strings.Contains(err.Error(), "quota") {
		t.Errorf("over the quota: %v", err)
	}
	bustest.Check(t, backUp(t, b, b.Node("db"), uuid.NewString(), noise(1)))
}

func TestTheFolderIsSweptAndVersioned(t *testing.T) {
	dir := t.TempDir()
	f, err := openFolder(dir)
	bustest.Check(t, err)
	abandoned, current := uuid.New(), uuid.New()
	bustest.Check(t, f.write(abandoned, 0, noise(1)))
	bustest.Check(t, f.write(current, 0, noise(1)))
	bustest.Check(t, os.Chtimes(f.incoming(abandoned.String()), time.Time{}, time.Now().Add(-2*abandonedAfter)))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	f.sweep(ended)
	if left, _ := os.ReadDir(f.incoming("")); len(left) != 1 || left[0].Name() != current.String() {
		t.Errorf("left %v", left)
	}
	bustest.Check(t, os.WriteFile(filepath.Join(dir, "format"), []byte("2\n"), 0o600))
	if _, err := openFolder(dir); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format: %v", err)
	}
}
