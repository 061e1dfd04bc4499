package bus

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/blob"
)

const (
	// FormatVersion is the version of everything kept in JetStream. Each stream
	// and bucket carries it, as does each JSON value in a bucket.
	FormatVersion = 1
	formatKey     = "bunraku.format"

	// Retention is how long the record is kept.
	Retention = 30 * 24 * time.Hour
	// MaxEventSize is the largest message that an agent may send as one event.
	MaxEventSize = 64 << 10
)

// Bucket is a key-value bucket. Only the service named in its description writes to it.
type Bucket struct {
	name, description string
	ttl               time.Duration
}

// The buckets.
var (
	PendingRuns = Bucket{"BUNRAKU_PENDING", "dispatcher: the runs that each node has yet to report", 0}
	Jobs        = Bucket{"BUNRAKU_JOBS", "dispatcher: accepted run requests", Retention}
	Content     = Bucket{"BUNRAKU_CONTENT", "bucket: backups and module files, by digest", 0}
	Backups     = Bucket{"BUNRAKU_BACKUPS", "bucket: the index of backups", 0}
	TicketKeys  = Bucket{"BUNRAKU_TICKET_KEYS", "bucket: the key that signs tickets for content", 0}
	// A large report is written before its event, and must outlive it.
	Reports    = Bucket{blob.ReportsBucket, "reporter: reports too large for one message", Retention + 24*time.Hour}
	RecentRuns = Bucket{"BUNRAKU_REPORTED", "reporter: the runs whose report is stored", 24 * time.Hour}

	staging = Bucket{"BUNRAKU_STAGING", "any service: large bodies on their way to or from a caller", 15 * time.Minute}
)

// Open returns the bucket, which it creates if need be. It leaves the settings
// of an existing one as they are.
func (b Bucket) Open(ctx context.Context, js jetstream.JetStream) (jetstream.KeyValue, error) {
	kv, err := js.KeyValue(ctx, b.name)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		kv, err = js.CreateKeyValue(ctx, jetstream.KeyValueConfig{
			Bucket: b.name, Description: b.description, TTL: b.ttl, Metadata: formatMetadata(),
		})
	}
	if err != nil {
		return nil, fmt.Errorf("opening the bucket %s: %w", b.name, err)
	}
	status, err := kv.Status(ctx)
	if err != nil {
		return nil, fmt.Errorf("opening the bucket %s: %w", b.name, err)
	}
	return kv, checkFormat(b.name, status.Metadata())
}

// OpenProgress makes sure that progress is kept. Nodes publish straight into
// this stream, so it answers nothing and one node can fill only its own share.
func OpenProgress(ctx context.Context, js jetstream.JetStream) error {
	return openStream(ctx, js, jetstream.StreamConfig{
		Name:              events.StreamProgress,
		Description:       "every event of recent runs",
		Subjects:          []string{events.SubjectAllProgress},
		Storage:           jetstream.MemoryStorage,
		NoAck:             true,
		MaxAge:            10 * time.Minute,
		MaxMsgsPerSubject: 10_000,
		MaxMsgSize:        MaxEventSize + 1024, // with headers
		MaxBytes:          256 << 20,
	})
}

func openRecord(ctx context.Context, js jetstream.JetStream) error {
	return openStream(ctx, js, jetstream.StreamConfig{
		Name:        events.StreamRecord,
		Description: "the record: runs, changes, failures, reports and alerts",
		Subjects:    []string{events.SubjectAllRecords},
		Storage:     jetstream.FileStorage,
		Compression: jetstream.S2Compression,
		MaxAge:      Retention,
	})
}

func openStream(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) error {
	stream, err := js.Stream(ctx, cfg.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		cfg.Metadata = formatMetadata()
		stream, err = js.CreateStream(ctx, cfg)
	}
	if err != nil {
		return fmt.Errorf("opening the stream %s: %w", cfg.Name, err)
	}
	return checkFormat(cfg.Name, stream.CachedInfo().Config.Metadata)
}

func formatMetadata() map[string]string {
	return map[string]string{formatKey: strconv.Itoa(FormatVersion)}
}

func checkFormat(name string, metadata map[string]string) error {
	version, err := strconv.Atoi(metadata[formatKey])
	if err != nil {
		return fmt.Errorf("%s was not made by Bunraku: its metadata has no %s", name, formatKey)
	}
	return checkVersion(name, version)
}

func checkVersion(what string, version int) error {
	if version > FormatVersion {
		return fmt.Errorf("%s is in format %d, and this version of Bunraku reads up to %d: upgrade it", what, version, FormatVersion)
	}
	return nil
}

type versioned[T any] struct {
	Version int `json:"version"`
	Value   T   `json:"value"`
}

// Table is a bucket of JSON values of one type, each stored with its format version.
type Table[T any] struct{ kv jetstream.KeyValue }

// OpenTable opens a bucket as a table.
func OpenTable[T any](ctx context.Context, js jetstream.JetStream, b Bucket) (Table[T], error) {
	kv, err := b.Open(ctx, js)
	return Table[T]{kv}, err
}

// Get returns a key's value and revision. A missing key has revision 0.
func (t Table[T]) Get(ctx context.Context, key string) (value T, revision uint64, err error) {
	entry, err := t.kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return value, 0, nil
	}
	if err != nil {
		return value, 0, err
	}
	where := key + " in " + t.kv.Bucket()
	var stored versioned[json.RawMessage]
	if err := json.Unmarshal(entry.Value(), &stored); err != nil {
		return value, 0, fmt.Errorf("%s: %w", where, err)
	}
	if err := checkVersion(where, stored.Version); err != nil {
		return value, 0, err
	}
	if err := json.Unmarshal(stored.Value, &value); err != nil {
		return value, 0, fmt.Errorf("%s: %w", where, err)
	}
	return value, entry.Revision(), nil
}

// Swap stores a value if the key is still at the revision that Get returned,
// and reports whether it was.
func (t Table[T]) Swap(ctx context.Context, key string, value T, revision uint64) (bool, error) {
	encoded, err := json.Marshal(versioned[T]{FormatVersion, value})
	if err != nil {
		return false, err
	}
	if revision == 0 {
		_, err = t.kv.Create(ctx, key, encoded)
	} else {
		_, err = t.kv.Update(ctx, key, encoded, revision)
	}
	if errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return false, nil
	}
	return err == nil, err
}

// Create stores a value unless the key has one.
func (t Table[T]) Create(ctx context.Context, key string, value T) error {
	_, err := t.Swap(ctx, key, value, 0)
	return err
}
