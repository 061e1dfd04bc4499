package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

const (
	typeReplied events.Type = "bunraku.call.replied.v1"
	typeFailed  events.Type = "bunraku.call.failed.v1"
	// typeStaged stands in for a request or reply that is too large: its data is a Staged.
	typeStaged events.Type = "bunraku.call.staged.v1"

	// The verbs with which every noun moves the chunks of staged bodies.
	verbPut  = "put"
	verbGet  = "get"
	verbDrop = "drop"
	// verbProbe asks whether any instance has a call queued or is working on it.
	verbProbe = "probe"

	headerContentType = "Content-Type"
	headerTransfer    = "Bunraku-Transfer"
	headerCall        = "Bunraku-Call"
	// headerWithdrawn, on a probe, says that the caller no longer waits for the call.
	headerWithdrawn  = "Bunraku-Withdrawn"
	headerChunk      = "Bunraku-Chunk"
	contentTypeChunk = "application/octet-stream"

	// MaxTransfer is the size of the largest request, reply or upload.
	MaxTransfer = 256 << 20
)

// Refusal is the error of a call that would be refused again if repeated.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Refuse returns a [Refusal]. A handler's other errors invite a retry.
func Refuse(format string, args ...any) error {
	return &Refusal{fmt.Sprintf(format, args...)}
}

// IsRefusal reports whether err is or wraps a [Refusal].
func IsRefusal(err error) bool {
	var refusal *Refusal
	return errors.As(err, &refusal)
}

// failure is the payload of a reply that reports an error.
type failure struct {
	Message string `json:"message"`
	Refused bool   `json:"refused"`
	Busy    bool   `json:"busy,omitempty"`
}

// Staged identifies a body in the staging bucket. Only the caller that it was staged for can read it.
type Staged struct {
	Transfer uuid.UUID `json:"transfer"`
	blob.Ref
}

type chunkRequest struct {
	Transfer uuid.UUID `json:"transfer"`
	Index    int       `json:"index"`
}

// route is the part of a subject that leads to one service.
type route struct{ root, noun string }

func (r route) subject(verb, caller string) string {
	return r.root + "." + r.noun + "." + verb + "." + caller
}

func (r route) getChunk() Method[chunkRequest, Chunk] {
	return Method[chunkRequest, Chunk]{route: r, verb: verbGet, timeout: QuickTimeout}
}

func (r route) dropTransfer() Method[chunkRequest, Empty] {
	return Method[chunkRequest, Empty]{route: r, verb: verbDrop, timeout: QuickTimeout}
}

// drop frees a transfer. It does not wait for a reply, since a transfer that is not freed expires anyway.
func (c Caller) drop(r route, transfer uuid.UUID) {
	msg, err := pack(r.dropTransfer().eventType(), c.source, chunkRequest{Transfer: transfer}, nil)
	if err == nil {
		msg.Subject = r.subject(verbDrop, c.name)
		_ = c.conn.PublishMsg(msg)
	}
}

// Method is one kind of call, with the types of its request and reply.
type Method[Request, Reply any] struct {
	route
	verb    string
	timeout time.Duration
}

func (m Method[Request, Reply]) eventType() events.Type {
	return events.Type("bunraku." + m.noun + "." + m.verb + ".v1")
}

// Caller makes calls under one name.
type Caller struct {
	conn         *nats.Conn
	name, source string
	// outlastsFailover says that a call is made again if its failure may come from the loss of one server.
	outlastsFailover bool
}

// NodeCaller returns the caller for a node's agent.
func NodeCaller(conn *nats.Conn, node string) Caller {
	return Caller{conn: conn, name: node, source: events.NodeSource(node)}
}

// OperatorCaller returns the caller for a person or program, by the name in its credentials. If the connection has
// other servers to move to, a call that is cut short by the loss of one is made again.
func OperatorCaller(conn *nats.Conn, name string) Caller {
	return Caller{conn: conn, name: name, source: events.OperatorSource(name), outlastsFailover: len(conn.Servers()) > 1}
}

// CallError is the error of [Method.Call]. It adds the name of the call to the cause.
type CallError struct {
	Noun, Verb string
	Err        error
}

func (e *CallError) Error() string { return e.Noun + "." + e.Verb + ": " + e.Err.Error() }

func (e *CallError) Unwrap() error { return e.Err }

// Call makes one attempt at the call, and waits for as long as the service is busy or at work on it. The method's
// time-out applies only to the handler, and starts when the handler does. [OperatorCaller] may make more attempts.
func (m Method[Request, Reply]) Call(ctx context.Context, c Caller, request Request) (Reply, error) {
	var reply Reply
	attempt := func() error { return m.call(ctx, c, request, &reply) }
	if err := c.throughFailover(ctx, attempt); err != nil {
		return reply, &CallError{Noun: m.noun, Verb: m.verb, Err: err}
	}
	return reply, nil
}

// call sends a request and decodes its reply. A large request or reply is staged, and is freed once it has been read.
func (m Method[Request, Reply]) call(ctx context.Context, c Caller, request Request, reply *Reply) error {
	var sent uuid.UUID
	msg, err := pack(m.eventType(), c.source, request, func(body io.Reader) (Staged, error) {
		staged, err := m.Upload(ctx, c, body)
		sent = staged.Transfer
		return staged, err
	})
	if err != nil {
		return err
	}
	msg.Subject = m.subject(m.verb, c.name)
	answer, err := c.exchange(ctx, m.route, msg)
	if sent != uuid.Nil {
		c.drop(m.route, sent)
	}
	if err != nil {
		return err
	}
	if chunk, ok := any(reply).(*Chunk); ok {
		*chunk = Chunk(answer.Data)
		return nil
	}
	var received uuid.UUID
	body, err := unpack(answer, typeReplied, func(staged Staged) (io.Reader, error) {
		received = staged.Transfer
		fetchChunk := func(index int) ([]byte, error) {
			return m.getChunk().Call(ctx, c, chunkRequest{Transfer: staged.Transfer, Index: index})
		}
		return blob.Join(staged.Ref, fetchChunk), nil
	})
	if received != uuid.Nil {
		c.drop(m.route, received)
	}
	if err != nil {
		return err
	}
	return decodeBody(body, reply)
}

// Upload stages content, a chunk at a time, for a request of this method to name.
func (m Method[Request, Reply]) Upload(ctx context.Context, c Caller, content io.Reader) (Staged, error) {
	return c.sendChunks(ctx, Endpoint{route: m.route, verb: verbPut}, content)
}

func (c Caller) sendChunks(ctx context.Context, to Endpoint, content io.Reader) (Staged, error) {
	transfer := uuid.New()
	ref, err := blob.Split(content, func(index int, chunk []byte) error {
		header := nats.Header{
			headerContentType: {contentTypeChunk},
			headerTransfer:    {transfer.String()},
			headerChunk:       {strconv.Itoa(index)},
		}
		msg := &nats.Msg{Subject: to.subject(to.verb, c.name), Data: chunk, Header: header}
		_, err := c.exchange(ctx, to.route, msg)
		return err
	})
	if err != nil {
		c.drop(to.route, transfer)
	}
	return Staged{Transfer: transfer, Ref: ref}, err
}

// Drop frees an upload that no call will name again. Until then, or until it expires,
// it counts against the caller's quota.
func (m Method[Request, Reply]) Drop(c Caller, upload Staged) { c.drop(m.route, upload.Transfer) }

// pack wraps a payload in a message with no subject, staging it if it is large.
func pack(t events.Type, source string, payload any, stage func(io.Reader) (Staged, error)) (*nats.Msg, error) {
	e, err := events.New(t, source, payload)
	if err != nil {
		return nil, err
	}
	if len(e.Data) > MaxTransfer {
		return nil, TooLarge()
	}
	if len(e.Data) > blob.ChunkSize {
		staged, err := stage(bytes.NewReader(e.Data))
		if err != nil {
			return nil, err
		}
		if e, err = events.New(typeStaged, source, staged); err != nil {
			return nil, err
		}
	}
	// The payload is already JSON, and the event's encoder would check and copy every byte of it again. So the event
	// is encoded without it, and the payload is added as the last field.
	data := e.Data
	e.Data = nil
	msg, err := e.Message("")
	if err != nil {
		return nil, err
	}
	unclosed := bytes.TrimSuffix(msg.Data, []byte("}"))
	msg.Data = slices.Concat(unclosed, []byte(`,"data":`), data, []byte("}"))
	return msg, nil
}

// unpack undoes pack, and returns the payload as JSON.
func unpack(e events.Event, want events.Type, open func(Staged) (io.Reader, error)) ([]byte, error) {
	if e.Type == want {
		return e.Data, nil
	}
	if e.Type != typeStaged {
		return nil, Refuse("the event is of type %.100q, not %s", e.Type, want)
	}
	var staged Staged
	if err := e.DataAs(&staged); err != nil {
		return nil, Refuse("%v", err)
	}
	content, err := open(staged)
	if err != nil {
		return nil, err
	}
	// The size comes from the sender, so it is bounded. The extra room spares ReadFrom from growing the buffer at the end.
	size := min(max(staged.Size, 0), MaxTransfer)
	whole := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = whole.ReadFrom(content)
	return whole.Bytes(), err
}

func decodeBody(body []byte, target any) error {
	if err := json.Unmarshal(body, target); err != nil {
		return Refuse("malformed data: %v", err)
	}
	return nil
}

// TooLarge returns the refusal of content that is larger than [MaxTransfer].
func TooLarge() error {
	return Refuse("the content is over the limit of %d MiB", MaxTransfer>>20)
}
