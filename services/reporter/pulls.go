package reporter

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/api"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	jetStreamAckPrefix = "$JS.ACK."
	// senderHeader is where the bus describes the sender of a message that has crossed accounts.
	senderHeader = "Nats-Request-Info"
	// ownerCacheTime is how long a check of a consumer's owner is cached, so that not every acknowledgement needs one.
	ownerCacheTime = time.Second
)

// ownership is an operator's claim to a consumer.
type ownership struct{ operator, stream, consumer string }

// sender is the bus's description of the client from which a message came.
type sender struct {
	Account string `json:"acc"`
	// User is given for an acknowledgement, and Inbox for a pull.
	User  string `json:"user"`
	Inbox string `json:"reply"`
}

// senderOf returns the sender as the bus describes it. A client can set the same header, but the bus adds its value last.
func senderOf(msg *nats.Msg) sender {
	var from sender
	if values := msg.Header.Values(senderHeader); len(values) > 0 {
		// If this fails, the sender is empty and owns no consumer.
		_ = json.Unmarshal([]byte(values[len(values)-1]), &from)
	}
	return from
}

// passPull hands a pull, which is a request for a consumer's next events, to JetStream if it comes from the consumer's owner.
// The events then go straight to the operator.
func (g *streamGate) passPull(ctx context.Context, msg *nats.Msg) *nats.Msg {
	// After its prefix, the subject is OPERATOR.STREAM.CONSUMER.
	operator, rest, _ := strings.Cut(strings.TrimPrefix(msg.Subject, api.PullPrefix), ".")
	stream, consumer, _ := strings.Cut(rest, ".")
	from := senderOf(msg)
	inbox, isInbox := strings.CutPrefix(from.Inbox, nats.InboxPrefix)
	if !isInbox {
		return status(http.StatusBadRequest, "the reply subject of a pull must start with "+nats.InboxPrefix)
	}
	if refusal := g.checkClaim(ctx, ownership{operator: operator, stream: stream, consumer: consumer}); refusal != nil {
		return refusal
	}
	if err := g.js.Conn().PublishRequest(api.PullPrefix+rest, api.PulledPrefix+from.Account+"."+inbox, msg.Data); err != nil {
		return noResponders()
	}
	return nil
}

// passAck hands an acknowledgement to JetStream if it comes from the consumer's owner.
func (g *streamGate) passAck(ctx context.Context, msg *nats.Msg) *nats.Msg {
	// The certificate authority names a user by the kind of its certificate and then its name.
	_, operator, _ := strings.Cut(senderOf(msg).User, ".")
	rest := strings.TrimPrefix(msg.Subject, api.AckPrefix)
	stream, afterStream, _ := strings.Cut(rest, ".")
	consumer, _, _ := strings.Cut(afterStream, ".")
	claim := ownership{operator: operator, stream: stream, consumer: consumer}
	if !g.acknowledging.has(claim) {
		if refusal := g.checkClaim(ctx, claim); refusal != nil {
			return refusal
		}
		g.acknowledging.add(claim)
	}
	// +NXT is an acknowledgement and a pull in one, and a pull must go through passPull.
	if bytes.HasPrefix(msg.Data, []byte("+NXT")) {
		return status(http.StatusBadRequest, "+NXT is not supported: acknowledge the event, and then pull")
	}
	if msg.Reply == "" {
		// If the acknowledgement is lost, the event is delivered again.
		_ = g.js.Conn().Publish(jetStreamAckPrefix+rest, msg.Data)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if _, err := g.js.Conn().RequestWithContext(ctx, jetStreamAckPrefix+rest, msg.Data); err != nil {
		return noResponders()
	}
	return &nats.Msg{}
}

// checkClaim returns nil if the operator owns the consumer, and otherwise the reply that refuses the request.
func (g *streamGate) checkClaim(ctx context.Context, claim ownership) *nats.Msg {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	exists, err := g.checkOwner(ctx, claim.operator, claim.stream, claim.consumer)
	switch {
	case rpc.IsRefusal(err):
		return status(http.StatusForbidden, err.Error())
	case err != nil || !exists:
		return noResponders()
	}
	return nil
}

// noResponders returns the reply that the bus itself gives for a consumer that is gone or has no leader. Clients then try
// again.
func noResponders() *nats.Msg { return status(http.StatusServiceUnavailable, "No Responders") }

// status returns a NATS status message, which clients do not mistake for an event.
func status(code int, description string) *nats.Msg {
	return &nats.Msg{Header: nats.Header{"Status": {strconv.Itoa(code)}, "Description": {description}}}
}

// recentOwners caches the owners of consumers for [ownerCacheTime]. Its zero value is ready for use.
type recentOwners struct {
	mu     sync.Mutex
	claims map[ownership]bool
	until  time.Time
}

func (r *recentOwners) has(claim ownership) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.claims[claim] && time.Now().Before(r.until)
}

func (r *recentOwners) add(claim ownership) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now := time.Now(); !now.Before(r.until) {
		r.claims = map[ownership]bool{}
		r.until = now.Add(ownerCacheTime)
	}
	r.claims[claim] = true
}
