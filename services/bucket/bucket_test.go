package bucket

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

func noise(size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	return content
}

func TestBackupsAreKeptOnceAndAnnounced(t *testing.T) {
	b := bustest.Start(t)
	s, node, sub := startWith(t, b, Config{}), b.Node("web"), b.Subscribe()
	for _, content := range [][]byte{{}, noise(blob.ChunkSize), noise(2<<20 + 1)} {
		upload, err := api.StoreBackup.Upload(b.Ctx, node, bytes.NewReader(content))
		bustest.Check(t, err)
		request := api.BackupRequest{Run: api.Run{RunID: uuid.NewString()}, Path: "/etc/motd", Upload: upload}
		for range 2 {
			_, err = api.StoreBackup.Call(b.Ctx, node, request)
			bustest.Check(t, err)
		}
		var stored events.FileStored
		bustest.Check(t, b.Until(sub, events.TypeFileStored)[0].DataAs(&stored))
		kept, err := s.content.Get(b.Ctx, stored.SHA256)
		if err != nil || !bytes.Equal(kept, content) || stored.Path != "/etc/motd" {
			t.Errorf("%+v: kept %d of %d bytes, %v", stored, len(kept), len(content), err)
		}
	}
	index, err := store.Backups.Open(b.Ctx, s.bus.JetStream)
	bustest.Check(t, err)
	if keys, err := index.Keys(b.Ctx); err != nil || len(keys) != 3 {
		t.Errorf("the index holds %q, %v", keys, err)
	}
}

func TestContentUnderAFalseDigestIsRefused(t *testing.T) {
	b := bustest.Start(t)
	s, node := startWith(t, b, Config{}), b.Node("web")
	upload, err := api.StoreBackup.Upload(b.Ctx, node, bytes.NewReader([]byte("one")))
	bustest.Check(t, err)
	upload.SHA256 = blob.Digest([]byte("two"))
	_, err = api.StoreBackup.Call(b.Ctx, node, api.BackupRequest{Run: api.Run{RunID: uuid.NewString()}, Path: "/a", Upload: upload})
	if has, _ := s.content.Has(b.Ctx, upload.SHA256); has || !rpc.IsRefusal(err) {
		t.Errorf("stored: %t, error: %v", has, err)
	}
}

func TestReadingTakesATicketOfOnesOwn(t *testing.T) {
	b := bustest.Start(t)
	startWith(t, b, Config{})
	startWith(t, b, Config{}) // either instance honours the other's tickets
	compiler, content := b.Service("compiler").Caller(), noise(3<<20)
	request := api.GrantRequest{Node: "web", Digests: []string{blob.Digest(content)}}
	grant, err := api.GrantContent.Call(b.Ctx, compiler, request)
	if err != nil || !slices.Equal(grant.Missing, request.Digests) {
		t.Fatalf("missing %q, %v", grant.Missing, err)
	}
	upload, err := api.StoreContent.Upload(b.Ctx, compiler, bytes.NewReader(content))
	bustest.Check(t, err)
	_, err = api.StoreContent.Call(b.Ctx, compiler, upload)
	bustest.Check(t, err)

	read := func(node rpc.Caller) ([]byte, error) {
		return io.ReadAll(blob.Join(upload.Ref, func(index int) ([]byte, error) {
			return api.ReadContent.Call(b.Ctx, node, api.ReadRequest{SHA256: upload.SHA256, Ticket: grant.Tickets[upload.SHA256], Index: index})
		}))
	}
	if got, err := read(b.Node("web")); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
	if got, err := read(b.Node("db")); !rpc.IsRefusal(err) || len(got) > 0 {
		t.Errorf("another node read %d bytes, %v", len(got), err)
	}
}
