package reporter

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// resourceLists keeps the lists that reports point to: see [events.ResourceList].
//
// Nothing counts the reports that use a list. Instead, a list is written again before a report may point to it, unless it is
// younger than [store.ListRenewal]. The store keeps each list for that much longer than the events of the same age, so a list
// outlives all of its reports.
type resourceLists struct {
	kv jetstream.KeyValue
	// now is the clock, which tests move.
	now func() time.Time
}

// renew reports whether a list is stored, and makes sure that it will outlive a report that is recorded now.
func (l resourceLists) renew(ctx context.Context, ref events.Content) (isStored bool, err error) {
	entry, err := l.kv.Get(ctx, blob.ListPrefix+ref.SHA256)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return false, nil
	}
	if err != nil || blob.GzipSize(entry.Value()) != ref.Size {
		return false, err
	}
	if l.now().Sub(entry.Created()) < store.ListRenewal {
		return true, nil
	}
	_, err = l.kv.Put(ctx, entry.Key(), entry.Value())
	return err == nil, err
}

// put renews a list, or stores it if it is not there. It reports false only for a list that is too large for one message.
func (l resourceLists) put(ctx context.Context, ref events.Content, list []byte) (isStored bool, err error) {
	if isStored, err := l.renew(ctx, ref); isStored || err != nil {
		return isStored, err
	}
	compressed := blob.Gzip(list)
	if len(compressed) > blob.ChunkSize {
		return false, nil
	}
	_, err = l.kv.Put(ctx, blob.ListPrefix+ref.SHA256, compressed)
	return err == nil, err
}
