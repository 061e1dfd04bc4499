package store

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
)

// Row is one key of a table.
type Row[T any] struct {
	Key      string
	Value    T
	Revision uint64
	// Deleted is set, with no value, for a key that has been removed.
	Deleted bool
	// Unreadable is an [UnreadableError], with no value, for a row that is damaged.
	Unreadable error
}

func keyPrefix(stream string) string { return "$KV." + strings.TrimPrefix(stream, "KV_") + "." }

// rowOf makes a row of a stored message.
func (t Table[T]) rowOf(ctx context.Context, subject string, header nats.Header, data []byte, revision uint64) (Row[T], error) {
	key := strings.TrimPrefix(subject, keyPrefix(t.streamName()))
	if header.Get("KV-Operation") != "" {
		return Row[T]{Key: key, Revision: revision, Deleted: true}, nil
	}
	return t.decode(ctx, key, data, revision)
}

// decode fails for a row that a later version wrote. Such a row is not damaged, and must not be dropped.
func (t Table[T]) decode(ctx context.Context, key string, encoded []byte, revision uint64) (Row[T], error) {
	// Nearly every row is sound, and takes one pass. Only the others need their version read apart from their value.
	var sound versioned[*T]
	if json.Unmarshal(encoded, &sound) == nil && sound.Version == FormatVersion && sound.Value != nil {
		return Row[T]{Key: key, Value: *sound.Value, Revision: revision}, nil
	}
	var stored versioned[json.RawMessage]
	if json.Unmarshal(encoded, &stored) != nil {
		return t.unreadable(ctx, key, revision)
	}
	if err := formatversion.Check(key+" in "+t.kv.Bucket(), stored.Version, FormatVersion); err != nil {
		return Row[T]{}, err
	}
	row := Row[T]{Key: key, Revision: revision}
	if json.Unmarshal(stored.Value, &row.Value) != nil {
		return t.unreadable(ctx, key, revision)
	}
	return row, nil
}

// unreadable returns the row for a damaged key, and makes the damage known.
func (t Table[T]) unreadable(ctx context.Context, key string, revision uint64) (Row[T], error) {
	damage := &UnreadableError{stream: t.streamName(), Key: key, revision: revision}
	if !t.isDisposable || revision == 0 {
		t.store.noteUnreadable(ctx, damage)
		return Row[T]{Key: key, Revision: revision, Unreadable: damage}, nil
	}
	if t.store != nil {
		log := &t.store.guard.log
		log.Warn().Str("store", storeName(damage.stream)).Str("row", key).Msg("dropping a row that cannot be read, to make it anew")
	}
	err := t.kv.Delete(ctx, key, jetstream.LastRevision(revision))
	// Someone else has been quicker to drop or replace it.
	if isConflict(err) {
		err = nil
	}
	return Row[T]{Key: key, Revision: revision, Deleted: true}, err
}

// confirmMissing looks again at a key that the bus did not find, since the bus also answers "not found" for a damaged message.
func (t Table[T]) confirmMissing(ctx context.Context, key string) (Row[T], error) {
	missing := Row[T]{Key: key, Deleted: true}
	if t.store == nil {
		return missing, nil
	}
	listed, err := isListed(ctx, t.js.Conn(), t.streamName(), key)
	if err != nil || !listed {
		return missing, err
	}
	return t.fetch(ctx, key)
}

// fetch reads a key's latest row from the stream's leader.
func (t Table[T]) fetch(ctx context.Context, key string) (Row[T], error) {
	msg, err := lastOfKey(ctx, t.js, t.streamName(), key)
	switch {
	case IsUnreadable(err):
		return t.unreadable(ctx, key, 0)
	case err != nil || msg == nil:
		return Row[T]{Key: key, Deleted: true}, err
	}
	return t.rowOf(ctx, msg.Subject, msg.Header, msg.Data, msg.Sequence)
}

// lastOfKey returns a key's message, or nil if it has none. If the bus lists the key but does not give its message, the message is damaged.
func lastOfKey(ctx context.Context, js jetstream.JetStream, streamName, key string) (*jetstream.RawStreamMsg, error) {
	stream, err := js.Stream(ctx, streamName)
	if err != nil {
		return nil, err
	}
	// The key may be written between the two questions, so they are asked more than once.
	const tries = 3
	for range tries {
		msg, err := stream.GetLastMsgForSubject(ctx, keyPrefix(streamName)+key)
		if !errors.Is(err, jetstream.ErrMsgNotFound) {
			return msg, err
		}
		listed, err := isListed(ctx, js.Conn(), streamName, key)
		if err != nil || !listed {
			return nil, err
		}
	}
	return nil, &UnreadableError{stream: streamName, Key: key}
}

func isListed(ctx context.Context, conn *nats.Conn, stream, key string) (bool, error) {
	info, err := streamInfo(ctx, conn, stream, keyPrefix(stream)+key)
	if err != nil {
		return false, err
	}
	return len(info.State.Subjects) > 0, nil
}
