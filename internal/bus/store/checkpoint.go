package store

import (
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"
)

// purgeTime is longer than a purge can take, with room for clocks that differ.
const purgeTime = time.Minute

// checkpoint is the last known state of one store, such as its message count. It is kept outside that store.
//
// nats-server tells no client that it has lost messages. It drops a stream that it cannot recover, cuts a
// block short at the first bad byte, and takes a missing block for an empty one. Only a comparison shows that.
type checkpoint struct {
	// LastSequence never goes down in a sound stream.
	LastSequence uint64 `json:"last_sequence,omitempty"`
	// Count is the least number of messages that the stream must hold. It is valid only while the stream still has
	// this MaxAge, and until CountEnds if that is set, when the oldest message is about to expire.
	Count     uint64        `json:"count,omitempty"`
	CountEnds time.Time     `json:"count_ends,omitzero"`
	MaxAge    time.Duration `json:"max_age,omitempty"`
	// Bytes is the size of those messages.
	Bytes uint64 `json:"bytes,omitempty"`
	// PurgeEnds is when the last purge is surely over. No count is taken before then.
	PurgeEnds time.Time `json:"purge_ends,omitzero"`
	// Gaps is how many messages are missing from the middle of a log (see [isLog]). LastSkipped is the sequence of the
	// last message that could not be read.
	Gaps        int    `json:"gaps,omitempty"`
	LastSkipped uint64 `json:"last_skipped,omitempty"`

	// Loss says how the store has lost data, until that is mended or accepted.
	Loss string `json:"loss,omitempty"`
	// LossID identifies the latest loss. It stays when the loss has ended.
	LossID string `json:"loss_id,omitempty"`
	// Unreadable has the revision of each row that cannot be read, or 0 if the bus does not give the row at all.
	Unreadable map[string]uint64 `json:"unreadable,omitempty"`
}

// findLoss describes the data that a stream has lost since the checkpoint, or returns "" if it has lost none.
func (cp checkpoint) findLoss(info *jetstream.StreamInfo) string {
	state := info.State
	mayHaveExpired := info.Config.MaxAge != cp.MaxAge || (cp.MaxAge > 0 && info.TimeStamp.After(cp.CountEnds))
	isCounted := cp.Count > 0 && keepsEveryKey(info.Config) && !mayHaveExpired
	switch {
	case state.LastSeq < cp.LastSequence:
		return fmt.Sprintf("its last %d writes are gone", cp.LastSequence-state.LastSeq)
	case isCounted && state.Msgs < cp.Count:
		return fmt.Sprintf("it had %d entries, and has %d", cp.Count, state.Msgs)
	// A block that is cut short brings back the rows that its end had replaced, and so may leave the count as it was.
	case isCounted && !isReplicated(info) && state.LastSeq == cp.LastSequence && state.Bytes != cp.Bytes:
		return "some of its rows have gone back to earlier values"
	case isLog(info.Config) && state.NumDeleted > cp.Gaps:
		return fmt.Sprintf("%d of its entries are gone", state.NumDeleted-cp.Gaps)
	}
	return ""
}

// advance brings the checkpoint up to a stream's state, and reports whether the checkpoint changed.
func (cp *checkpoint) advance(info *jetstream.StreamInfo) bool {
	before := *cp
	cp.LastSequence = info.State.LastSeq
	cp.Count = 0
	cp.CountEnds = time.Time{}
	cp.MaxAge = info.Config.MaxAge
	if isLog(info.Config) {
		cp.Gaps = info.State.NumDeleted
	}
	if keepsEveryKey(info.Config) && info.State.Msgs > 0 && info.TimeStamp.After(cp.PurgeEnds) {
		cp.Count = info.State.Msgs
		cp.Bytes = info.State.Bytes
		if info.Config.MaxAge > 0 {
			cp.CountEnds = info.State.FirstTime.Add(info.Config.MaxAge - time.Minute)
		}
	}
	return cp.LastSequence != before.LastSequence ||
		cp.Count != before.Count ||
		cp.Bytes != before.Bytes ||
		cp.Gaps != before.Gaps ||
		cp.MaxAge != before.MaxAge
}

func (cp *checkpoint) noteLoss(how string) {
	cp.Loss = how
	cp.LossID = uuid.NewString()
}

func (cp checkpoint) isDamaged() bool { return cp.Loss != "" || len(cp.Unreadable) > 0 }

// lossError returns nil unless there is a loss that has been neither mended nor accepted.
func (cp checkpoint) lossError(stream string) error {
	if cp.Loss == "" {
		return nil
	}
	return &LossError{Store: storeName(stream), How: cp.Loss, ID: cp.LossID}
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
