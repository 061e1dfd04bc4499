package serverbackup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/internal/bus/store"
	"github.com/bunraku-project/bunraku/internal/client/retry"
)

const (
	chunkSize = 512 << 10
	maxTries  = 10
	// stepTimeout bounds one exchange with the bus. The last exchange of a restore waits for the whole stream to be written.
	stepTimeout = 10 * time.Minute
)

// reply has the fields of JetStream's replies about snapshots, which the NATS client does not cover.
type reply struct {
	Stream
	DeliverSubject string              `json:"deliver_subject"`
	Error          *jetstream.APIError `json:"error"`
}

// ask makes one request to JetStream's API. If the reply holds an error, ask returns that error.
func ask(ctx context.Context, conn *nats.Conn, subject string, body []byte) (r reply, err error) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	var msg *nats.Msg
	request := func() (err error) {
		msg, err = conn.RequestWithContext(ctx, subject, body)
		// In a cluster, we can learn of a subject before our server knows that another listens on it.
		// Nobody has then received the request, so it is safe to send again.
		if !errors.Is(err, nats.ErrNoResponders) {
			return backoff.Permanent(err)
		}
		return err
	}
	delays := retry.Backoff(200*time.Millisecond, 1600*time.Millisecond)
	err = retry.Do(ctx, delays, request, backoff.WithMaxTries(maxTries))
	if err == nil && len(msg.Data) > 0 {
		err = json.Unmarshal(msg.Data, &r)
	}
	if r.Error != nil {
		return r, r.Error
	}
	return r, err
}

// saveStream writes a stream's messages and durable consumers.
func saveStream(ctx context.Context, conn *nats.Conn, name string, out io.Writer) (Stream, error) {
	chunks, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return Stream{}, err
	}
	defer func() { _ = chunks.Unsubscribe() }()
	reconnects := conn.Stats().Reconnects
	// With jsck, the bus verifies the checksums of the messages first.
	request := fmt.Appendf(nil, `{"deliver_subject":%q,"chunk_size":%d,"jsck":true}`, chunks.Subject, chunkSize)
	r, err := ask(ctx, conn, "$JS.API.STREAM.SNAPSHOT."+name, request)
	r.Name = name
	for err == nil {
		var chunk *nats.Msg
		if chunk, err = nextChunk(ctx, chunks); err != nil {
			break
		}
		// An empty chunk ends the snapshot. Its status, if it has one, is 204 for success.
		if len(chunk.Data) == 0 {
			if status := chunk.Header.Get("Status"); status != "" && status != "204" {
				err = fmt.Errorf("the bus ended the snapshot: %s %s", status, chunk.Header.Get("Description"))
			} else if conn.Stats().Reconnects != reconnects {
				err = errors.New("the connection was lost, and part of the snapshot may have been too")
			}
			break
		}
		// The bus waits for the answers to its chunks before it sends more.
		if _, err = out.Write(chunk.Data); err == nil && chunk.Reply != "" {
			err = chunk.Respond(nil)
		}
	}
	return r.Stream, err
}

func nextChunk(ctx context.Context, chunks *nats.Subscription) (*nats.Msg, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return chunks.NextMsgWithContext(ctx)
}

func restoreStream(ctx context.Context, conn *nats.Conn, stream Stream, replicas int, snapshot io.Reader) error {
	stream.Config["num_replicas"] = fmt.Append(nil, replicas)
	if !store.MayCompress(replicas) {
		delete(stream.Config, "compression")
	}
	request, err := json.Marshal(map[string]any{"config": stream.Config, "state": stream.State})
	if err != nil {
		return err
	}
	accepted, err := ask(ctx, conn, "$JS.API.STREAM.RESTORE."+stream.Name, request)
	chunk := make([]byte, chunkSize)
	for err == nil {
		n, readErr := io.ReadFull(snapshot, chunk)
		if readErr != nil && !errors.Is(readErr, io.EOF) && !errors.Is(readErr, io.ErrUnexpectedEOF) {
			return readErr
		}
		// An empty chunk ends the upload, and the reply to it gives the result of the restore.
		_, err = ask(ctx, conn, accepted.DeliverSubject, chunk[:n])
		if n == 0 {
			break
		}
	}
	return err
}
