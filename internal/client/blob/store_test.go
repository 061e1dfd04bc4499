package blob_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/testkit/bustest"
)

// fixture is a store in a bucket of a real bus.
type fixture struct {
	*bustest.Bus
	t     *testing.T
	js    jetstream.JetStream
	kv    jetstream.KeyValue
	store *blob.Store
}

func start(t *testing.T) *fixture {
	f := &fixture{Bus: bustest.Start(t), t: t}
	f.connect()
	return f
}

func (f *fixture) connect() {
	var err error
	f.js, err = jetstream.New(f.Connect("test"))
	bustest.Check(f.t, err)
	f.kv, err = f.js.CreateKeyValue(f.Ctx, jetstream.KeyValueConfig{Bucket: "CONTENT"})
	bustest.Check(f.t, err)
	f.store = blob.NewStore(f.kv)
}

func (f *fixture) put(data []byte) string {
	f.t.Helper()
	ref, err := f.store.Put(f.Ctx, bytes.NewReader(data))
	bustest.Check(f.t, err)
	if want := (blob.Ref{SHA256: blob.Digest(data), Size: int64(len(data))}); ref != want {
		f.t.Fatalf("Put returned %v, want %v", ref, want)
	}
	return ref.SHA256
}

func (f *fixture) overwrite(key string, value []byte) {
	f.t.Helper()
	_, err := f.kv.Put(f.Ctx, key, value)
	bustest.Check(f.t, err)
}

func (f *fixture) wantWhole(data []byte) {
	f.t.Helper()
	got, err := f.store.Get(f.Ctx, blob.Digest(data))
	if err != nil || !bytes.Equal(got, data) {
		f.t.Errorf("content of %d bytes came back as %d bytes, error %v", len(data), len(got), err)
	}
}

func (f *fixture) wantAbsent(data []byte) {
	f.t.Helper()
	if has, err := f.store.Has(f.Ctx, blob.Digest(data)); has || err != nil {
		f.t.Errorf("content of %d bytes: Has = %v, %v", len(data), has, err)
	}
}

// chunks returns content with a full chunk of each letter.
func chunks(letters string) []byte {
	var data []byte
	for _, letter := range []byte(letters) {
		data = append(data, bytes.Repeat([]byte{letter}, blob.ChunkSize)...)
	}
	return data
}

func TestContentOfEveryLengthOutlastsARestart(t *testing.T) {
	f := start(t)
	data := chunks("abc")
	sizes := []int{0, 1, blob.ChunkSize - 1, blob.ChunkSize, blob.ChunkSize + 1, len(data)}
	for _, size := range sizes {
		f.put(data[:size])
	}
	f.Stop()
	f.Resume()
	f.connect()
	for _, size := range sizes {
		f.wantWhole(data[:size])
	}
}

func TestAnInterruptedPutShowsNothingAndHarmsNothing(t *testing.T) {
	f := start(t)
	f.put(chunks("ab"))

	_, err := f.store.Put(f.Ctx, io.MultiReader(bytes.NewReader(chunks("ac")), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("Put returned %v, want the reader's error", err)
	}
	f.wantAbsent(chunks("a"))
	f.wantAbsent(chunks("ac"))
	f.wantWhole(chunks("ab"))
}

func TestDamageIsReportedAndAnotherPutMendsIt(t *testing.T) {
	data := chunks("ab")
	first, second := blob.Digest(chunks("a")), blob.Digest(chunks("b"))
	listKey := "content." + blob.Digest(data)
	list := func(size, quotedChunks string) []byte {
		return []byte(`{"version":1,"size":` + size + `,"chunks":["` + quotedChunks + `"]}`)
	}
	for name, damage := range map[string]func(*fixture){
		"a changed chunk":     func(f *fixture) { f.overwrite("chunk."+second, chunks("x")) },
		"a short chunk":       func(f *fixture) { f.overwrite("chunk."+second, []byte("b")) },
		"a lost chunk":        func(f *fixture) { bustest.Check(f.t, f.kv.Purge(f.Ctx, "chunk."+first)) },
		"a truncated list":    func(f *fixture) { f.overwrite(listKey, []byte(`{"version":1,"si`)) },
		"an empty list":       func(f *fixture) { f.overwrite(listKey, []byte(`{}`)) },
		"chunks out of order": func(f *fixture) { f.overwrite(listKey, list("1048576", second+`","`+first)) },
		"a size too small":    func(f *fixture) { f.overwrite(listKey, list("524288", first+`","`+second)) },
		"a negative size":     func(f *fixture) { f.overwrite(listKey, list("-1", first+`","`+second)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t)
			digest := f.put(data)
			damage(f)
			if _, err := f.store.Get(f.Ctx, digest); !errors.Is(err, blob.ErrCorrupt) {
				t.Errorf("Get returned %v, want ErrCorrupt", err)
			}
			f.put(data)
			f.wantWhole(data)
		})
	}
}

func TestJoinWithholdsTheEndOfWrongContent(t *testing.T) {
	ref := blob.Ref{SHA256: blob.Digest(chunks("ab")), Size: 2 * blob.ChunkSize}
	got, err := io.ReadAll(blob.Join(ref, func(int) ([]byte, error) { return chunks("a"), nil }))
	if !errors.Is(err, blob.ErrCorrupt) || len(got) != blob.ChunkSize {
		t.Errorf("read %d bytes and error %v, want one chunk and ErrCorrupt", len(got), err)
	}
}

func TestCollectionKeepsWhatIsNeededOrWrittenMeanwhile(t *testing.T) {
	f := start(t)
	kept := f.put(chunks("ab"))
	f.put(chunks("ac"))
	f.put(chunks("d"))
	f.put(chunks("ef"))
	collection, err := f.store.BeginCollection(f.Ctx, f.js)
	bustest.Check(t, err)
	f.put(chunks("d"))
	f.put(chunks("eg"))

	keptChunk := blob.Digest(chunks("f"))
	bustest.Check(t, collection.Finish(f.Ctx, map[string]bool{kept: true}, map[string]bool{keptChunk: true}))
	for _, letters := range []string{"ab", "d", "eg"} {
		f.wantWhole(chunks(letters))
	}
	f.wantAbsent(chunks("ac"))
	f.wantAbsent(chunks("ef"))
	if _, err := f.kv.Get(f.Ctx, "chunk."+keptChunk); err != nil {
		t.Errorf("the chunk that was to be kept: %v", err)
	}
	if _, err := f.kv.Get(f.Ctx, "chunk."+blob.Digest(chunks("c"))); !errors.Is(err, jetstream.ErrKeyNotFound) {
		t.Errorf("the chunk that nothing needs: %v, want it gone", err)
	}
}

func TestCollectionLeavesTheChunksOfALaterFormat(t *testing.T) {
	f := start(t)
	digest := f.put([]byte("content"))
	f.overwrite("content."+digest, []byte(`{"version":2}`))
	collection, err := f.store.BeginCollection(f.Ctx, f.js)
	bustest.Check(t, err)

	err = collection.Finish(f.Ctx, map[string]bool{digest: true}, nil)
	if err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("Finish returned %v, want a refusal of the format", err)
	}
	if _, err := f.kv.Get(f.Ctx, "chunk."+digest); err != nil {
		t.Errorf("the chunk: %v", err)
	}
}
