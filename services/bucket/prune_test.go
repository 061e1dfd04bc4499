package bucket

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/node/backupindex"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// site is a bucket that keeps one version of a path, and a node.
type site struct {
	*bustest.Bus
	*Service
	t    *testing.T
	node rpc.Caller
}

func inBothStores(t *testing.T, test func(site)) {
	for name, replicated := range map[string]int64{"jetstream": 0, "folder": 1} {
		t.Run(name, func(t *testing.T) {
			b := bustest.Start(t)
			cfg := Config{Dir: t.TempDir(), MaxReplicated: replicated, Retention: &backupindex.Retention{MaxVersions: 1}}
			test(site{b, startWith(t, b, cfg), t, b.Node("web")})
		})
	}
}

func (s site) store(content []byte) {
	s.t.Helper()
	bustest.Check(s.t, backUp(s.t, s.Bus, s.node, uuid.NewString(), content))
}

func (s site) pruneNow() backupindex.Pruning {
	pruning, err := s.prune(s.Ctx, "", api.PruneRequest{})
	if err != nil {
		s.t.Error(err)
	}
	return pruning
}

func (s site) readLatest() ([]byte, error) {
	entries, err := api.ListOwnBackups.Call(s.Ctx, s.node, backupindex.Query{})
	bustest.Check(s.t, err)
	e := entries[len(entries)-1]
	return io.ReadAll(blob.Join(blob.Ref{SHA256: e.SHA256, Size: e.Size}, func(index int) ([]byte, error) {
		return api.ReadOwnBackup.Call(s.Ctx, s.node, api.BackupReadRequest{Backup: e, Index: index})
	}))
}

func (s site) expectLatest(want []byte) {
	s.t.Helper()
	if got, err := s.readLatest(); err != nil || !bytes.Equal(got, want) {
		s.t.Fatalf("read %d of %d bytes, %v", len(got), len(want), err)
	}
}

// held counts the messages of content, deletion markers included, and the folder's contents.
func (s site) held() int {
	stream, err := s.bus.JetStream.Stream(s.Ctx, "KV_BUNRAKU_CONTENT")
	bustest.Check(s.t, err)
	return int(stream.CachedInfo().State.Msgs) + len(s.large.allCopies())
}

func TestPruningLeavesOnlyWhatIsNeeded(t *testing.T) {
	inBothStores(t, func(s site) {
		kept := noise(blob.ChunkSize + 10)
		s.store(kept)
		alone := s.held()
		s.store(noise(blob.ChunkSize + 20)) // It shares the first chunk.
		s.store(kept)
		if planned, err := s.prune(s.Ctx, "", api.PruneRequest{Noop: true}); err != nil || len(planned.Removed) != 2 || s.held() == alone {
			s.t.Errorf("with noop: %+v, %v", planned, err)
		}
		if pruning := s.pruneNow(); len(pruning.Removed) != 2 || pruning.Bytes != blob.ChunkSize+20 || s.held() != alone {
			s.t.Errorf("%+v left %d, not %d", pruning, s.held(), alone)
		}
		s.expectLatest(kept)
	})
}

func TestContentStoredAgainDuringItsCollectionStays(t *testing.T) {
	inBothStores(t, func(s site) {
		content := noise(blob.ChunkSize + 10)
		s.store(content)
		rows, err := s.backups.Snapshot(s.Ctx, ">")
		bustest.Check(s.t, err)
		bustest.Check(s.t, s.backups.Purge(s.Ctx, rows))
		finish, err := s.beginCollection(s.Ctx)
		bustest.Check(s.t, err)
		s.store(content)
		bustest.Check(s.t, finish())
		s.expectLatest(content)
	})
}

func TestBackupsRaceWithPruning(t *testing.T) {
	inBothStores(t, func(s site) {
		done := make(chan struct{})
		var pruners sync.WaitGroup
		defer pruners.Wait()
		defer close(done)
		for range 2 {
			pruners.Go(func() {
				for {
					select {
					case <-done:
						return
					default:
						s.pruneNow()
					}
				}
			})
		}
		for i := range 60 {
			content := fmt.Appendf(nil, "version %d", i%2)
			s.store(content)
			s.expectLatest(content)
		}
	})
}

func TestAClaimHoldsItsChunksUntilItIsAbandoned(t *testing.T) {
	inBothStores(t, func(s site) {
		chunk := blob.Digest([]byte("half"))
		kv, err := store.Content.Open(s.Ctx, s.bus.JetStream)
		bustest.Check(s.t, err)
		_, err = kv.Put(s.Ctx, "chunk."+chunk, []byte("half"))
		bustest.Check(s.t, err)
		row := backupRow{backupindex.Entry{Node: "web", Path: "/a", SHA256: blob.Digest(nil)}, claim{}.join([]string{chunk})}
		for _, want := range []int{1, 0} {
			_, err = s.backups.Put(s.Ctx, backupKey(row.Entry), row)
			bustest.Check(s.t, err)
			s.pruneNow()
			if listed, err := s.listBackups(s.Ctx, "", backupindex.Query{}); err != nil || len(listed) > 0 || s.held() != want {
				s.t.Errorf("listed %v, %v; holds %d, not %d", listed, err, s.held(), want)
			}
			row.Since = row.Since.Add(-2 * abandonedAfter)
		}
	})
}

func (s site) damage(content []byte) {
	digest := blob.Digest(content)
	for _, path := range s.large.copies(digest) {
		bustest.Check(s.t, os.WriteFile(path, bytes.ToUpper(content), 0o600))
	}
	kv, err := store.Content.Open(s.Ctx, s.bus.JetStream)
	bustest.Check(s.t, err)
	_, err = kv.Put(s.Ctx, "chunk."+digest, bytes.ToUpper(content))
	bustest.Check(s.t, err)
}

func TestDamageIsNamedAndMended(t *testing.T) {
	inBothStores(t, func(s site) {
		content := []byte("content")
		s.store(content)
		s.damage(content)
		if _, err := s.readLatest(); !rpc.IsRefusal(err) || !strings.Contains(err.Error(), blob.Digest(content)+" is damaged") {
			s.t.Errorf("got %v", err)
		}
		s.store(content)
		s.expectLatest(content)
	})
}

func TestModuleFilesStayWhileTheyAreGranted(t *testing.T) {
	inBothStores(t, func(s site) {
		content, compiler := []byte("a module file"), s.Bus.Service("compiler").Caller()
		digest := blob.Digest(content)
		upload := func() {
			staged, err := api.StoreContent.Upload(s.Ctx, compiler, bytes.NewReader(content))
			bustest.Check(s.t, err)
			_, err = api.StoreContent.Call(s.Ctx, compiler, staged)
			bustest.Check(s.t, err)
		}
		expectMissing := func(want int) {
			s.t.Helper()
			if reply, err := s.grant(s.Ctx, "", api.GrantRequest{Node: "web", Digests: []string{digest}}); err != nil || len(reply.Missing) != want {
				s.t.Fatalf("missing %v, %v", reply.Missing, err)
			}
		}
		growOld := func() {
			_, err := s.leases.Put(s.Ctx, digest, lease{Used: time.Now().Add(-2 * DefaultModuleFileAge)})
			bustest.Check(s.t, err)
			s.seen.Add(digest, time.Time{})
		}
		upload()
		s.store(content)
		s.store([]byte("which prunes the backup of the same content"))
		growOld()
		expectMissing(0)
		s.pruneNow()
		if got, err := s.chunk(s.Ctx, digest, 0); err != nil || !bytes.Equal(got, content) {
			s.t.Errorf("read %q, %v", got, err)
		}

		s.damage(content)
		_, _ = s.chunk(s.Ctx, digest, 0)
		expectMissing(1)
		upload()
		expectMissing(0)

		growOld()
		s.pruneNow()
		expectMissing(1)
		if got, err := s.chunk(s.Ctx, digest, 0); !rpc.IsRefusal(err) {
			s.t.Errorf("read %q, %v", got, err)
		}
	})
}
