package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/client/retry"
	"github.com/bunraku-project/bunraku/internal/model/formatversion"
)

const (
	// FormatVersion is the version of everything kept in JetStream. Each stream
	// and bucket carries it, as does each JSON value in a bucket.
	FormatVersion = 1
	formatKey     = "bunraku.format"

	// Retention is how long jobs and deliveries are kept, and the record unless it is given another age.
	Retention = 30 * 24 * time.Hour
	// ProgressAge is how long progress is kept.
	ProgressAge = 10 * time.Minute
	// ListRenewal is the age at which a list of resources must be written again, before another report may point to it.
	ListRenewal = 2 * time.Hour
	// MaxEventSize is the largest message that an agent may send as one event.
	MaxEventSize = 64 << 10

	clusterReplicas = 3

	// reportsExtraAge is how much longer a large report or a list is kept than an event, since they are written first.
	reportsExtraAge = 24 * time.Hour
	// listsExtraAge is how much longer a list is kept than an event when the record is full. It allows for clocks that differ.
	listsExtraAge = ListRenewal + time.Hour

	// maxProgress is the memory for progress on a bus that has enough, and minProgress is the smallest useful amount.
	maxProgress = 256 << 20
	minProgress = 4 << 20
)

// Bucket is a key-value bucket. Only the service named in its description writes to it.
type Bucket struct {
	name, description string
	ttl               time.Duration
	inMemory          bool
}

// ErrNoMemory means that the bus has no memory left for a bucket that is not on disk.
var ErrNoMemory = errors.New("the bus has no memory to spare")

// The buckets.
var (
	Content    = Bucket{name: "BUNRAKU_CONTENT", description: "bucket: backups and module files, by digest", ttl: 0}
	Backups    = Bucket{name: "BUNRAKU_BACKUPS", description: "bucket: the index of backups", ttl: 0}
	TicketKeys = Bucket{name: "BUNRAKU_TICKET_KEYS", description: "bucket: the key that signs tickets for content", ttl: 0}
	Reports    = Bucket{
		name:        blob.ReportsBucket,
		description: "reporter: reports too large for one message, and lists of resources",
		ttl:         Retention + reportsExtraAge,
	}
	RecentRuns = Bucket{name: "BUNRAKU_REPORTED", description: "reporter: each node's latest runs whose report is stored", ttl: 24 * time.Hour}
	LastHeard  = Bucket{name: "BUNRAKU_HEARD", description: "dispatcher: the time of each agent's last heartbeat", inMemory: true}

	Staging = Bucket{
		name:        "BUNRAKU_STAGING",
		description: "any service: large bodies on their way to or from a caller",
		ttl:         15 * time.Minute,
	}
)

// NewBucket declares a bucket. The description starts with the one service that
// writes to it. Values older than ttl are dropped, unless it is zero.
func NewBucket(name, description string, ttl time.Duration) Bucket {
	return Bucket{name: name, description: description, ttl: ttl}
}

// Name returns the name that JetStream knows the bucket by.
func (b Bucket) Name() string { return b.name }

// Open returns the bucket, which it creates if need be. It leaves the settings
// of an existing one as they are.
func (b Bucket) Open(ctx context.Context, js jetstream.JetStream) (jetstream.KeyValue, error) {
	// The client's own way to make a bucket lets replicas answer reads, and they may be behind.
	cfg := jetstream.StreamConfig{
		Name:              "KV_" + b.name,
		Description:       b.description,
		Subjects:          []string{"$KV." + b.name + ".>"},
		MaxMsgsPerSubject: 1,
		MaxAge:            b.ttl,
		Discard:           jetstream.DiscardNew,
		AllowRollup:       true,
		DenyDelete:        true,
		RePublish:         &jetstream.RePublish{Source: "$KV." + b.name + ".>", Destination: changeSubjects(b.name), HeadersOnly: true},
	}
	if b.inMemory {
		cfg.Storage = jetstream.MemoryStorage
		// Nothing follows such a bucket.
		cfg.RePublish = nil
	}
	err := OpenStream(ctx, js, cfg)
	if b.inMemory && isOverLimit(err) {
		return nil, fmt.Errorf("%w: %w", ErrNoMemory, err)
	}
	if err != nil {
		return nil, err
	}
	kv, err := js.KeyValue(ctx, b.name)
	if err != nil {
		return nil, fmt.Errorf("opening the bucket %s: %w", b.name, err)
	}
	return retryingKV{KeyValue: kv, conn: js.Conn()}, nil
}

// OpenProgress creates the stream of live progress if need be. Nodes publish straight into it, so it sends no
// acknowledgements, and limits the messages of each node. If the bus has too little memory, the stream is made
// smaller.
func OpenProgress(ctx context.Context, js jetstream.JetStream) (err error) {
	for size := int64(maxProgress); size >= minProgress; size /= 2 {
		if err = openProgress(ctx, js, size); !isOverLimit(err) {
			return err
		}
	}
	return fmt.Errorf("%w; live progress needs at least %d MiB", err, minProgress>>20)
}

func openProgress(ctx context.Context, js jetstream.JetStream, size int64) error {
	const roomForHeaders = 1024
	return OpenStream(ctx, js, jetstream.StreamConfig{
		Name:              events.StreamProgress,
		Description:       "every event of recent runs",
		Subjects:          []string{events.SubjectAllProgress},
		Storage:           jetstream.MemoryStorage,
		NoAck:             true,
		MaxAge:            ProgressAge,
		MaxMsgsPerSubject: 10_000,
		MaxMsgSize:        MaxEventSize + roomForHeaders,
		MaxBytes:          size,
	})
}

func openRecord(ctx context.Context, js jetstream.JetStream) error {
	return OpenStream(ctx, js, jetstream.StreamConfig{
		Name:         events.StreamRecord,
		Description:  "the record: runs, changes, failures, reports and alerts",
		Subjects:     []string{events.SubjectAllRecords},
		Storage:      jetstream.FileStorage,
		Compression:  jetstream.S2Compression,
		MaxAge:       Retention,
		MaxConsumers: 10_000,
	})
}

// OpenStream creates a stream if need be, with three replicas on a cluster, and checks its format.
func OpenStream(ctx context.Context, js jetstream.JetStream, cfg jetstream.StreamConfig) error {
	cfg.Metadata = formatMetadata()
	cfg.Replicas = Replicas(js.Conn())
	if !MayCompress(cfg.Replicas) {
		cfg.Compression = jetstream.NoCompression
	}
	if err := guardStream(ctx, js, cfg); err != nil {
		return err
	}
	var stream jetstream.Stream
	err := retry.JetStream(ctx, func(ctx context.Context) (err error) {
		if stream, err = js.Stream(ctx, cfg.Name); errors.Is(err, jetstream.ErrStreamNotFound) {
			stream, err = createStream(ctx, js, cfg)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("opening the stream %s: %w", cfg.Name, explainLimit(err))
	}
	return CheckFormat(cfg.Name, stream.CachedInfo().Config.Metadata)
}

// MayCompress reports whether a stream with so many replicas can safely be compressed. After a crash, nats-server
// 2.15.3 cuts a replica back to its last snapshot, and may compress the last block and then append to it, which ruins it.
func MayCompress(replicas int) bool { return replicas == 1 }

// Replicas is how many copies a new stream has on this bus.
func Replicas(conn *nats.Conn) int {
	if conn.ConnectedClusterName() != "" {
		return clusterReplicas
	}
	return 1
}

// HasStream reports whether a stream exists. It waits for a cluster that has no leader.
func HasStream(ctx context.Context, js jetstream.JetStream, name string) (found bool, err error) {
	err = retry.JetStream(ctx, func(ctx context.Context) error {
		_, err := js.Stream(ctx, name)
		found = err == nil
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			return nil
		}
		return err
	})
	return found, err
}

// IsInMemory reports whether one of Bunraku's streams is kept only in memory.
func IsInMemory(stream string) bool {
	return stream == events.StreamProgress || stream == "KV_"+LastHeard.name
}

// IsOwnStream reports whether Bunraku made a stream.
func IsOwnStream(cfg jetstream.StreamConfig) bool { return cfg.Metadata[formatKey] != "" }

func formatMetadata() map[string]string {
	return map[string]string{formatKey: strconv.Itoa(FormatVersion)}
}

// CheckFormat refuses, by its metadata, a stream that a later version made.
func CheckFormat(name string, metadata map[string]string) error {
	version, err := strconv.Atoi(metadata[formatKey])
	if err != nil {
		return fmt.Errorf("%s was not made by Bunraku: its metadata has no %s", name, formatKey)
	}
	return formatversion.Check(name, version, FormatVersion)
}
