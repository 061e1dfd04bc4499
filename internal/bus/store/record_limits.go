package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/blob"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

const (
	reportsStream = "KV_" + blob.ReportsBucket
	// maxSizeKey holds [RecordLimits.MaxSize] in the record's metadata. A limit of the stream's own would not cover the
	// large reports, would drop events before any alert, and would be refused on a bus that cannot promise that much room.
	maxSizeKey = "bunraku.max_size"
	// [Stores.DropOldest] drops one in dropDivisor of the events.
	dropDivisor = 100
	// sparedAge is the age up to which events are not dropped to make room for lists.
	sparedAge = time.Hour
)

// RecordLimits bound the record, together with the large reports and the lists that its events point to.
type RecordLimits struct {
	MaxAge time.Duration
	// MaxSize is in bytes, before compression. It is zero for a record that has never been given one.
	MaxSize int64
}

// RecordUsage is how much the record holds.
type RecordUsage struct {
	Limits RecordLimits
	Size   int64
	// Age is that of the oldest event.
	Age time.Duration
}

// MeasureRecord returns the record's size and limits. The bucket [Reports] must exist.
func (s *Stores) MeasureRecord(ctx context.Context) (RecordUsage, error) {
	record, reports, err := s.recordStreams(ctx)
	if err != nil {
		return RecordUsage{}, err
	}
	info := record.CachedInfo()
	usage := RecordUsage{Size: int64(info.State.Bytes + reports.CachedInfo().State.Bytes)}
	usage.Limits.MaxAge = info.Config.MaxAge
	if text := info.Config.Metadata[maxSizeKey]; text != "" {
		if usage.Limits.MaxSize, err = strconv.ParseInt(text, 10, 64); err != nil {
			return RecordUsage{}, fmt.Errorf("the record's %s: %w", maxSizeKey, err)
		}
	}
	if info.State.Msgs > 0 {
		usage.Age = info.TimeStamp.Sub(info.State.FirstTime)
	}
	return usage, nil
}

func (s *Stores) recordStreams(ctx context.Context) (record, reports jetstream.Stream, err error) {
	if record, err = s.JetStream.Stream(ctx, events.StreamRecord); err != nil {
		return nil, nil, err
	}
	reports, err = s.JetStream.Stream(ctx, reportsStream)
	return record, reports, err
}

// LimitRecord stores the limits for the whole fleet. The bus at once drops the events that are too old. The caller must
// enforce the size, with [Stores.DropOldest].
func (s *Stores) LimitRecord(ctx context.Context, limits RecordLimits) error {
	record, reports, err := s.recordStreams(ctx)
	if err != nil {
		return err
	}
	cfg := reports.CachedInfo().Config
	if age := limits.MaxAge + reportsExtraAge; cfg.MaxAge != age {
		cfg.MaxAge = age
		if err := s.updateStream(ctx, cfg); err != nil {
			return err
		}
	}
	cfg = record.CachedInfo().Config
	size := strconv.FormatInt(limits.MaxSize, 10)
	if cfg.MaxAge == limits.MaxAge && cfg.Metadata[maxSizeKey] == size {
		return nil
	}
	cfg.MaxAge = limits.MaxAge
	cfg.Metadata[maxSizeKey] = size
	return s.updateStream(ctx, cfg)
}

func (s *Stores) updateStream(ctx context.Context, cfg jetstream.StreamConfig) error {
	err := retry.JetStream(ctx, func(ctx context.Context) error {
		_, err := s.JetStream.UpdateStream(ctx, cfg)
		return err
	})
	if err != nil {
		return fmt.Errorf("changing the limits of the stream %s: %w", cfg.Name, err)
	}
	return nil
}

// IsCrowdedByLists reports whether lists of resources are filling the record. That is so if the record has only recent events, and those
// events and their large reports take less than half of its size. The rest is then lists that are too new to be dropped. Dropping more
// events would free little, and would lose each event before the rules or any consumer had read it.
func (s *Stores) IsCrowdedByLists(ctx context.Context, usage RecordUsage) (bool, error) {
	if usage.Age > sparedAge {
		return false, nil
	}
	record, reports, err := s.recordStreams(ctx)
	if err != nil {
		return false, err
	}
	chunks, err := listSubjects(ctx, reports, keyPrefix(reportsStream)+"chunk.>")
	if err != nil {
		return false, err
	}
	atMost := int64(record.CachedInfo().State.Bytes) + int64(len(chunks.State.Subjects))*blob.ChunkSize
	return atMost < usage.Limits.MaxSize/2, nil
}

// DropOldest drops the oldest hundredth of the record's events, with the large reports and the lists that only those events
// can point to. It keeps the newest event, and reports false if there was no other.
func (s *Stores) DropOldest(ctx context.Context) (bool, error) {
	return s.dropOldest(ctx, listsExtraAge)
}

// dropOldest is [Stores.DropOldest] with a margin: it keeps the lists that were written less than listMargin before the last dropped event.
func (s *Stores) dropOldest(ctx context.Context, listMargin time.Duration) (bool, error) {
	record, reports, err := s.recordStreams(ctx)
	if err != nil {
		return false, err
	}
	state := record.CachedInfo().State
	if state.Msgs < 2 {
		return false, nil
	}
	lastToDrop := state.FirstSeq + (state.Msgs-1)/dropDivisor
	last, err := nextMessage(ctx, record, lastToDrop)
	if err != nil {
		return false, err
	}
	if err := record.Purge(ctx, jetstream.WithPurgeSequence(last.Sequence+1)); err != nil {
		return false, err
	}
	return true, errors.Join(
		purgeUpTo(ctx, reports, "content.>", last.Time),
		purgeUpTo(ctx, reports, "chunk.>", last.Time),
		purgeUpTo(ctx, reports, blob.ListPrefix+">", last.Time.Add(-listMargin)),
	)
}

// purgeUpTo removes from a bucket's stream the keys that match a pattern, and were last written no later than a moment.
func purgeUpTo(ctx context.Context, stream jetstream.Stream, pattern string, moment time.Time) error {
	info := stream.CachedInfo()
	keep, err := firstAfter(ctx, stream, moment)
	// A purge up to sequence 0 would take everything.
	if err != nil || keep <= info.State.FirstSeq || info.State.Msgs == 0 {
		return err
	}
	subject := keyPrefix(info.Config.Name) + pattern
	return stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(keep))
}

// firstAfter finds, by binary search, the sequence from which a stream's messages were stored after a moment.
func firstAfter(ctx context.Context, stream jetstream.Stream, moment time.Time) (uint64, error) {
	state := stream.CachedInfo().State
	low := state.FirstSeq
	high := state.LastSeq + 1
	for low < high {
		middle := low + (high-low)/2
		msg, err := nextMessage(ctx, stream, middle)
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound):
			high = middle
		case err != nil:
			return 0, err
		case msg.Time.After(moment):
			high = middle
		default:
			low = middle + 1
		}
	}
	return low, nil
}

// nextMessage returns the first message at a sequence or after it.
func nextMessage(ctx context.Context, stream jetstream.Stream, sequence uint64) (*jetstream.RawStreamMsg, error) {
	return stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(">"))
}
