package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/client/blob"
)

// QueueBatches is the queue group in which to subscribe to [BatchesSubject].
const QueueBatches = "batches"

// BatchesSubject is how a subscriber says that it reads events of the type [TypeResourceBatched]. Nothing is sent on it. Whenever a
// subscriber subscribes to the progress of a node (or of ">"), it also subscribes to this subject, in the group [QueueBatches]. An agent
// sends no batches while it has a subscriber that has not done so.
func BatchesSubject(node string) string { return progressPrefix + "BATCHES." + node }

// A batch comes straight from a node, whose progress is limited by its size on the bus. These limits bound the work of unpacking one batch.
const (
	maxBatchGrowth     = 32
	leastBytesPerEvent = 8
)

// ResourceBatch holds events of the type [TypeResourceUnchanged] that follow each other in a run. The first has the batch's own
// sequence number. A [Client] gives the events in place of the batch.
type ResourceBatch struct {
	// Count is the number of events.
	Count int `json:"count"`
	// Gzip is a JSON list that is compressed with gzip. It has the subject, time and data of each event.
	Gzip []byte `json:"gzip"`
}

// batchedEvent holds the fields that differ from one event of a batch to the next.
type batchedEvent struct {
	Subject string          `json:"subject"`
	Time    time.Time       `json:"time"`
	Data    json.RawMessage `json:"data"`
}

// NewBatch returns one event that holds several events of the type [TypeResourceUnchanged], which must follow each other in a run. It fails
// if they compress so well that readers would refuse the batch.
func NewBatch(unchanged []Event) (Event, error) {
	if len(unchanged) == 0 {
		return Event{}, errors.New("a batch needs an event")
	}
	first := unchanged[0]
	entries := make([]batchedEvent, len(unchanged))
	for i, e := range unchanged {
		if e.Type != TypeResourceUnchanged || e.RunID != first.RunID || e.Sequence != first.Sequence+uint64(i) {
			return Event{}, errors.New("a batch holds only unchanged resources that follow each other in a run")
		}
		entries[i] = batchedEvent{Subject: escapeSubject(e.Subject), Time: e.Time, Data: e.Data}
	}
	text, err := marshal(entries)
	if err != nil {
		return Event{}, err
	}
	payload := ResourceBatch{Count: len(entries), Gzip: blob.Gzip(text)}
	if len(text) > payload.maxSize() || payload.Count > payload.maxCount() {
		return Event{}, errors.New("the events compress too well for one batch")
	}
	batch := first
	batch.Type = TypeResourceBatched
	batch.Subject = ""
	batch.Data, err = marshal(payload)
	return batch, err
}

func (b ResourceBatch) maxSize() int  { return len(b.Gzip) * maxBatchGrowth }
func (b ResourceBatch) maxCount() int { return len(b.Gzip) / leastBytesPerEvent }

// Unbatch returns the events inside a [TypeResourceBatched] event. It returns any other event by itself. An event of a batch has the same
// ID each time that it is read.
func (e Event) Unbatch() ([]Event, error) {
	if e.Type != TypeResourceBatched {
		return []Event{e}, nil
	}
	var batch ResourceBatch
	if err := e.DataAs(&batch); err != nil {
		return nil, err
	}
	text, err := blob.Gunzip(batch.Gzip, int64(batch.maxSize()))
	if err != nil {
		return nil, fmt.Errorf("reading a batch: %w", err)
	}
	var entries []batchedEvent
	if err := json.Unmarshal(text, &entries); err != nil {
		return nil, fmt.Errorf("reading a batch: %w", err)
	}
	if len(entries) != batch.Count || batch.Count > batch.maxCount() {
		return nil, fmt.Errorf("a batch of %d bytes has %d events, and says that it has %d", len(batch.Gzip), len(entries), batch.Count)
	}
	unchanged := make([]Event, len(entries))
	for i, entry := range entries {
		one := e
		name := e.ID + "#" + strconv.Itoa(i)
		one.ID = uuid.NewSHA1(uuid.NameSpaceURL, []byte(name)).String()
		one.Type = TypeResourceUnchanged
		one.Subject = escapeSubject(entry.Subject)
		one.Time = entry.Time
		one.Sequence = e.Sequence + uint64(i)
		one.Data = entry.Data
		unchanged[i] = one
	}
	return unchanged, nil
}

// unbatch is [Event.Unbatch] for a reader that goes on after a malformed batch.
func (c *Client) unbatch(e Event) []Event {
	held, err := e.Unbatch()
	if err != nil {
		c.warn(fmt.Errorf("dropped a message of %s: %w", e.Node, err))
	}
	return held
}
