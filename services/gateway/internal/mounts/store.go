package mounts

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/sys/memo"
)

const (
	// lifetime is how long a listing that nobody uses is kept.
	lifetime = 7 * 24 * time.Hour
	// renewAfter is how old a listing must be before it is written again to keep it from expiring. It spares most runs a write.
	renewAfter = 24 * time.Hour
	// maxDecoded is how many listings an instance keeps in memory.
	maxDecoded = 128
)

// Store keeps listings under keys. Identical listings are stored only once. It is safe for concurrent use.
type Store struct {
	keys    store.Table[listingRef]
	content *blob.Store
	decoded *lru.Cache[string, *Listing]
}

// listingRef is the stored reference to a listing. The format version of its row covers the listing too.
type listingRef struct {
	SHA256  string    `json:"sha256"`
	Written time.Time `json:"written"`
}

// Open opens the store that all instances share.
func Open(ctx context.Context, js jetstream.JetStream) (*Store, error) {
	// A listing is written before the reference to it, and must outlive the reference.
	contentBucket := store.NewBucket("BUNRAKU_GATEWAY_LISTINGS", "gateway: listings of module files, by digest", lifetime+time.Hour)
	content, err := contentBucket.Open(ctx, js)
	if err != nil {
		return nil, err
	}
	keysBucket := store.NewBucket("BUNRAKU_GATEWAY_FILES", "gateway: the listings that each node may read", lifetime)
	keys, err := store.OpenTable[listingRef](ctx, js, keysBucket)
	return &Store{keys: keys, content: blob.NewStore(content), decoded: memo.NewCache[string, *Listing](maxDecoded)}, err
}

// Put replaces a key's listing.
func (s *Store) Put(ctx context.Context, key string, l *Listing) error {
	packed, err := l.pack()
	if err != nil {
		return err
	}
	stored, _, err := s.keys.Get(ctx, key)
	if err != nil {
		return err
	}
	if stored.SHA256 == blob.Digest(packed) && time.Since(stored.Written) < renewAfter {
		return nil
	}
	ref, err := s.content.Put(ctx, bytes.NewReader(packed))
	if err == nil {
		_, err = s.keys.Put(ctx, key, listingRef{SHA256: ref.SHA256, Written: time.Now().UTC()})
	}
	return err
}

// pack returns the listing as compressed JSON.
func (l *Listing) pack() ([]byte, error) {
	encoded, err := json.Marshal(l.files)
	return s2.Encode(nil, encoded), err
}

// Get returns a key's listing, or nil if it has none. Reading a listing keeps it from expiring.
func (s *Store) Get(ctx context.Context, key string) (*Listing, error) {
	ref, revision, err := s.keys.Get(ctx, key)
	if err != nil || revision == 0 {
		return nil, err
	}
	needsRenewal := time.Since(ref.Written) > renewAfter
	if l, ok := s.decoded.Get(ref.SHA256); ok && !needsRenewal {
		return l, nil
	}
	packed, err := s.content.Get(ctx, ref.SHA256)
	if err == nil && needsRenewal {
		if _, err = s.content.Put(ctx, bytes.NewReader(packed)); err == nil {
			_, err = s.keys.Swap(ctx, key, listingRef{SHA256: ref.SHA256, Written: time.Now().UTC()}, revision)
		}
	}
	if err != nil {
		return nil, err
	}
	encoded, err := s2.Decode(nil, packed)
	if err != nil {
		return nil, err
	}
	l := &Listing{}
	if err := json.Unmarshal(encoded, &l.files); err != nil {
		return nil, err
	}
	s.decoded.Add(ref.SHA256, l)
	return l, nil
}
