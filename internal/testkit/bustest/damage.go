package bustest

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

// StreamDir returns the folder in which the bus keeps a stream.
func (b *Bus) StreamDir(stream string) string {
	b.t.Helper()
	found, err := filepath.Glob(filepath.Join(b.cfg.StoreDir, "jetstream", "*", "streams", stream))
	if err != nil || len(found) != 1 {
		b.t.Fatalf("the stream %s has the folders %q: %v", stream, found, err)
	}
	return found[0]
}

// DropIndex makes a stopped bus read a stream's blocks when it starts, as it does after a crash.
func (b *Bus) DropIndex(stream string) {
	b.t.Helper()
	Check(b.t, os.RemoveAll(filepath.Join(b.StreamDir(stream), "msgs", "index.db")))
}

// DamageBlock overwrites four bytes of a stopped bus's stream, just after the last occurrence of the given text.
func (b *Bus) DamageBlock(stream, text string) {
	b.t.Helper()
	path := filepath.Join(b.StreamDir(stream), "msgs", "1.blk")
	block, err := os.ReadFile(path)
	Check(b.t, err)
	at := bytes.LastIndex(block, []byte(text))
	if at < 0 {
		b.t.Fatalf("%s lacks %q", path, text)
	}
	// The four bytes right after a subject are a length that the bus's checksum leaves out, so the damage goes after them.
	copy(block[at+len(text)+4:], "ZZZZ")
	Check(b.t, os.WriteFile(path, block, 0o600))
}

// LoseRow restarts the bus with a bucket that is damaged at a key's last write. That write and all later ones are lost.
func (b *Bus) LoseRow(bucket, key string) {
	b.t.Helper()
	b.Stop()
	b.DropIndex("KV_" + bucket)
	b.DamageBlock("KV_"+bucket, "$KV."+bucket+"."+key)
	b.Resume()
}

// SpoilRow replaces a row with bytes that are not JSON.
func (b *Bus) SpoilRow(bucket, key string) {
	b.t.Helper()
	_, err := b.bucket(bucket).PutString(b.Ctx, key, "{spoilt")
	Check(b.t, err)
}

// KeepRewriting writes the rows that a bucket has now again and again, at random and as they are, until the test ends.
func (b *Bus) KeepRewriting(bucket string) {
	b.t.Helper()
	const writerCount = 4
	kv := b.bucket(bucket)
	keys, err := kv.Keys(b.Ctx)
	Check(b.t, err)
	ctx, cancel := context.WithCancel(b.Ctx)
	var writers sync.WaitGroup
	b.t.Cleanup(func() {
		cancel()
		writers.Wait()
	})
	for range writerCount {
		writers.Go(func() {
			for ctx.Err() == nil {
				if entry, err := kv.Get(ctx, keys[rand.N(len(keys))]); err == nil {
					// This fails if another writer was quicker, which does no harm.
					_, _ = kv.Update(ctx, entry.Key(), entry.Value(), entry.Revision())
				}
			}
		})
	}
}

func (b *Bus) bucket(name string) jetstream.KeyValue {
	b.t.Helper()
	js, err := jetstream.New(b.Connect("test"))
	Check(b.t, err)
	kv, err := js.KeyValue(b.Ctx, name)
	Check(b.t, err)
	return kv
}
