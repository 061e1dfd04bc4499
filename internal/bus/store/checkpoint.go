package store

import (
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
)

// purgeTime is longer than a purge can take, with room for clocks that differ.
const purgeTime = time.Minute

// checkpoint is what is known of one store, and is kept outside it.
//
// nats-server tells no client that it has lost messages. It drops a stream that it cannot recover, cuts a
// block short at the first bad byte, and takes a missing block for an empty one. Only a comparison shows that.
type checkpoint struct {
	// LastSequence never goes down in a sound stream.
	LastSequence uint64 `json:"last_sequence,omitempty"`
	// Count is how many messages the stream holds at least, until CountEnds if that is set, and while it has this MaxAge.
	Count     uint64        `json:"count,omitempty"`
	CountEnds time.Time     `json:"count_ends,omitzero"`
	MaxAge    time.Duration `json:"max_age,omitempty"`
	// Bytes is the size of those messages.
	Bytes uint64 `json:"bytes,omitempty"`
	// PurgeEnds is when the last purge is surely over. No count is taken before then.
	PurgeEnds time.Time `json:"purge_ends,omitzero"`
	// Gaps is how many messages are missing from the middle of a log, and LastSkipped is the last that could not be read.
	Gaps        int    `json:"gaps,omitempty"`
	LastSkipped uint64 `json:"last_skipped,omitempty"`

	// Loss says how the store has lost data, until that is mended or accepted.
	Loss string `json:"loss,omitempty"`
	// LossID tells the last loss from all others. It stays when the loss has ended.
	LossID string `json:"loss_id,omitempty"`
	// Unreadable has the revision of each row that cannot be read, or 0 if the bus does not give the row at all.
	Unreadable map[string]uint64 `json:"unreadable,omitempty"`
}

// findLoss says what a stream lacks that it once had, or returns "".
func (w checkpoint) findLoss(info *jetstream.StreamInfo) string {
	state := info.State
	mayHaveExpired := info.Config.MaxAge != w.MaxAge || w.MaxAge > 0 && info.TimeStamp.After(w.CountEnds)
	isCounted := w.Count > 0 && keepsEveryKey(info.Config) && !mayHaveExpired
	switch {
	case state.LastSeq < w.LastSequence:
		return fmt.Sprintf("its last %d writes are gone", w.LastSequence-state.LastSeq)
	case isCounted && state.Msgs < w.Count:
		return fmt.Sprintf("it had %d entries, and has %d", w.Count, state.Msgs)
	// A block that is cut short brings back the rows that its end had replaced, and so may leave the count as it was.
	case isCounted && !isReplicated(info) && state.LastSeq == w.LastSequence && state.Bytes != w.Bytes:
		return "some of its rows have gone back to earlier values"
	case isLog(info.Config) && state.NumDeleted > w.Gaps:
		return fmt.Sprintf("%d of its entries are gone", state.NumDeleted-w.Gaps)
	}
	return ""
}

// advance takes a stream's state as the one to compare with, and reports whether that is news.
func (w *checkpoint) advance(info *jetstream.StreamInfo) bool {
	before := *w
	w.LastSequence = info.State.LastSeq
	w.Count, w.CountEnds, w.MaxAge = 0, time.Time{}, info.Config.MaxAge
	if isLog(info.Config) {
		w.Gaps = info.State.NumDeleted
	}
	if keepsEveryKey(info.Config) && info.State.Msgs > 0 && info.TimeStamp.After(w.PurgeEnds) {
		w.Count, w.Bytes = info.State.Msgs, info.State.Bytes
		if info.Config.MaxAge > 0 {
			w.CountEnds = info.State.FirstTime.Add(info.Config.MaxAge - time.Minute)
		}
	}
	return w.LastSequence != before.LastSequence || w.Count != before.Count || w.Bytes != before.Bytes || w.Gaps != before.Gaps || w.MaxAge != before.MaxAge
}

func (w *checkpoint) noteLoss(how string) {
	w.Loss = how
	w.LossID = uuid.NewString()
}

func (w checkpoint) isDamaged() bool { return w.Loss != "" || len(w.Unreadable) > 0 }

// lossError returns nil unless a loss stands.
func (w checkpoint) lossError(stream string) error {
	if w.Loss == "" {
		return nil
	}
	return &LossError{Store: storeName(stream), How: w.Loss, ID: w.LossID}
}

func isBucket(cfg jetstream.StreamConfig) bool { return cfg.MaxMsgsPerSubject == 1 }

// keepsEveryKey reports whether only a purge or old age lowers a stream's count. A bucket keeps a message even for a deleted key.
func keepsEveryKey(cfg jetstream.StreamConfig) bool {
	return isBucket(cfg) && (cfg.Discard == jetstream.DiscardNew || cfg.MaxBytes <= 0)
}

// isLog reports whether a stream drops messages only from its start.
func isLog(cfg jetstream.StreamConfig) bool {
	return cfg.MaxMsgsPerSubject <= 0 && cfg.Retention == jetstream.LimitsPolicy
}
