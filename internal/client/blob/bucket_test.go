package blob_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

const (
	maxInline = 100
	maxSize   = 4 * blob.ChunkSize
)

// noise returns bytes that do not compress.
func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func (f *fixture) openBucket(kv jetstream.KeyValue) *blob.Bucket {
	f.t.Helper()
	bucket, err := blob.OpenBucket(f.Ctx, f.js, kv)
	bustest.Check(f.t, err)
	return bucket
}

func (f *fixture) pack(group string, value []byte) (p blob.Packed, firstRevision uint64) {
	f.t.Helper()
	p, firstRevision, err := f.openBucket(f.kv).Pack(f.Ctx, group, value, maxInline)
	bustest.Check(f.t, err)
	return p, firstRevision
}

func (f *fixture) wantUnpacked(group string, p blob.Packed, want []byte) {
	f.t.Helper()
	got, err := f.openBucket(f.kv).Unpack(f.Ctx, group, p, maxSize)
	if err != nil || !bytes.Equal(got, want) {
		f.t.Errorf("a value of %d bytes came back as %d bytes, error %v", len(want), len(got), err)
	}
}

func (f *fixture) wantChunks(name string, want int) {
	f.t.Helper()
	if got, err := f.openBucket(f.kv).Count(f.Ctx, name); got != want || err != nil {
		f.t.Errorf("%s has %d chunks, want %d; error %v", name, got, want, err)
	}
}

// interruptedKV is a real bucket that calls interrupt before the second request for a key.
type interruptedKV struct {
	jetstream.KeyValue
	requests  int
	interrupt func() error
}

func (kv *interruptedKV) count() error {
	kv.requests++
	if kv.requests == 2 {
		return kv.interrupt()
	}
	return nil
}

func (kv *interruptedKV) Get(ctx context.Context, key string) (jetstream.KeyValueEntry, error) {
	if err := kv.count(); err != nil {
		return nil, err
	}
	return kv.KeyValue.Get(ctx, key)
}

func (kv *interruptedKV) Put(ctx context.Context, key string, value []byte) (uint64, error) {
	if err := kv.count(); err != nil {
		return 0, err
	}
	return kv.KeyValue.Put(ctx, key, value)
}

func TestAValueOfAnyLengthIsCutAndJoined(t *testing.T) {
	f := start(t)
	bucket := f.openBucket(f.kv)
	for size, count := range map[int]int{0: 0, 1: 1, blob.ChunkSize: 1, blob.ChunkSize + 1: 2, 2 * blob.ChunkSize: 2} {
		value := noise(0, size)
		ref, err := bucket.Write(f.Ctx, "web.a", bytes.NewReader(value))
		bustest.Check(t, err)
		f.wantChunks("web", count)
		for source, get := range map[string]func(int) ([]byte, error){
			"the bucket": func(index int) ([]byte, error) { return bucket.Chunk(f.Ctx, "web.a", index) },
			"a file":     func(index int) ([]byte, error) { return blob.ChunkAt(bytes.NewReader(value), index) },
		} {
			if got, err := io.ReadAll(blob.Join(ref, get)); err != nil || !bytes.Equal(got, value) {
				t.Errorf("%d bytes came back from %s as %d bytes, error %v", size, source, len(got), err)
			}
		}
		for _, index := range []int{-1, count, math.MaxInt} {
			if _, err := bucket.Chunk(f.Ctx, "web.a", index); !errors.Is(err, blob.ErrMissingChunk) {
				t.Errorf("chunk %d of %d in the bucket: %v", index, count, err)
			}
			if _, err := blob.ChunkAt(bytes.NewReader(value), index); !errors.Is(err, blob.ErrNotFound) {
				t.Errorf("chunk %d of %d in a file: %v", index, count, err)
			}
		}
		bustest.Check(t, bucket.Remove(f.Ctx, "web.a"))
	}
}

func TestAPackedValueOfAnyLengthComesBack(t *testing.T) {
	f := start(t)
	// Noise grows by a header, so this much of it compresses to exactly two chunks.
	twoChunks := 2*blob.ChunkSize - (len(s2.EncodeBetter(nil, noise(0, 2*blob.ChunkSize))) - 2*blob.ChunkSize)
	for size, parts := range map[int]int{0: 0, 1: 0, maxInline: 1, twoChunks: 2, twoChunks + 1: 3} {
		p, firstRevision := f.pack("web", noise(0, size))
		if p.Parts != parts || (firstRevision == 0) != (parts == 0) {
			t.Errorf("%d bytes took %d parts from revision %d, want %d parts", size, p.Parts, firstRevision, parts)
		}
		f.wantUnpacked("web", p, noise(0, size))
	}
}

// The keys and the JSON are written out here, because stores of earlier releases hold them.
func TestThePackedLayoutStays(t *testing.T) {
	f := start(t)
	digest := blob.Digest([]byte("hello"))
	f.overwrite("web.u.0", []byte("\x05\x10he"))
	f.overwrite("web.u.1", []byte("llo"))
	for _, row := range []string{
		`{"sha256":"` + digest + `","upload":"u","parts":2}`,
		`{"sha256":"` + digest + `","data":"BRBoZWxsbw=="}`,
	} {
		var p blob.Packed
		bustest.Check(t, json.Unmarshal([]byte(row), &p))
		f.wantUnpacked("web", p, []byte("hello"))
		if written, err := json.Marshal(p); string(written) != row {
			t.Errorf("%s is written as %s, error %v", row, written, err)
		}
	}
}

func TestADamagedPackedValueIsRefused(t *testing.T) {
	f := start(t)
	value := noise(0, 2*blob.ChunkSize)
	key := func(p *blob.Packed, index string) string { return "web." + p.Upload + "." + index }
	for name, damage := range map[string]func(*blob.Packed){
		"a missing chunk":   func(p *blob.Packed) { bustest.Check(t, f.kv.Purge(f.Ctx, key(p, "1"))) },
		"a changed chunk":   func(p *blob.Packed) { f.overwrite(key(p, "1"), chunks("x")) },
		"a short chunk":     func(p *blob.Packed) { f.overwrite(key(p, "1"), []byte("x")) },
		"a huge header":     func(p *blob.Packed) { f.overwrite(key(p, "0"), []byte("\xff\xff\xff\xff\x07")) },
		"too few parts":     func(p *blob.Packed) { p.Parts-- },
		"too many parts":    func(p *blob.Packed) { p.Parts++ },
		"no parts":          func(p *blob.Packed) { p.Parts = 0 },
		"an invalid upload": func(p *blob.Packed) { p.Upload = "not a key" },
		"another digest":    func(p *blob.Packed) { p.SHA256 = blob.Digest(nil) },
	} {
		p, _ := f.pack("web", value)
		damage(&p)
		if got, err := f.openBucket(f.kv).Unpack(f.Ctx, "web", p, maxSize); got != nil || !errors.Is(err, blob.ErrCorrupt) {
			t.Errorf("%s: got %d bytes and %v, want ErrCorrupt", name, len(got), err)
		}
	}
}

func TestAValueThatIsReplacedDuringAReadIsNeverMixedWithTheNext(t *testing.T) {
	f := start(t)
	oldValue := noise(0, blob.ChunkSize)
	newValue := noise(1, blob.ChunkSize)
	old, _ := f.pack("web", oldValue)
	var next blob.Packed
	reader := f.openBucket(&interruptedKV{KeyValue: f.kv, interrupt: func() error {
		var firstRevision uint64
		next, firstRevision = f.pack("web", newValue)
		return f.openBucket(f.kv).RemoveBefore(f.Ctx, "web", firstRevision)
	}})

	if got, err := reader.Unpack(f.Ctx, "web", old, maxSize); got != nil || !errors.Is(err, blob.ErrMissingChunk) {
		t.Errorf("got %d bytes and %v, want ErrMissingChunk", len(got), err)
	}
	f.wantUnpacked("web", next, newValue)
	f.wantChunks("web", next.Parts)
}

func TestAnOutageIsNotDamageAndAFailedPackLeavesNothing(t *testing.T) {
	f := start(t)
	value := noise(0, blob.ChunkSize)
	kept, _ := f.pack("web", value)
	outage := errors.New("the bus is away")
	failing := func() *blob.Bucket {
		return f.openBucket(&interruptedKV{KeyValue: f.kv, interrupt: func() error { return outage }})
	}

	if _, err := failing().Unpack(f.Ctx, "web", kept, maxSize); !errors.Is(err, outage) || errors.Is(err, blob.ErrCorrupt) {
		t.Errorf("Unpack returned %v, want only the outage", err)
	}
	if _, _, err := failing().Pack(f.Ctx, "web", value, maxInline); !errors.Is(err, outage) {
		t.Errorf("Pack returned %v, want the outage", err)
	}
	f.wantChunks("web", kept.Parts)
	f.wantUnpacked("web", kept, value)
}

func TestRemovalTakesOnlyWhatItNames(t *testing.T) {
	f := start(t)
	bucket := f.openBucket(f.kv)
	value := noise(0, 2*maxInline)
	first, _ := f.pack("web", value)
	second, _ := f.pack("web", value)
	inline, _ := f.pack("web", nil)
	neighbour, _ := f.pack("web2", value)
	if first.IsSameCopy(second) {
		t.Error("two uploads of one value count as the same copy")
	}

	bustest.Check(t, bucket.Discard(f.Ctx, "web", inline))
	bustest.Check(t, bucket.RemoveBefore(f.Ctx, "web", 0))
	f.wantChunks("web", 2)
	bustest.Check(t, bucket.Discard(f.Ctx, "web", first))
	f.wantChunks("web", 1)
	f.wantUnpacked("web", second, value)
	bustest.Check(t, bucket.Remove(f.Ctx, "web"))
	f.wantChunks("web", 0)
	f.wantUnpacked("web2", neighbour, value)
}
