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
	// ownerMemory is how long one look at a consumer serves for its acknowledgements.
	ownerMemory = time.Second
)

// ownership is an operator's claim to a consumer.
type ownership struct{ operator, stream, consumer string }

// sender is what the bus says of the client from which a message came.
type sender struct {
	Account string `json:"acc"`
	// User is given for an acknowledgement, and Inbox for a pull.
	User  string `json:"user"`
	Inbox string `json:"reply"`
}

// senderOf returns nothing that is the client's own word. The bus adds its header last.
func senderOf(msg *nats.Msg) sender {
	var from sender
	if values := msg.Header.Values(senderHeader); len(values) > 0 {
		_ = json.Unmarshal([]byte(values[len(values)-1]), &from) // an unknown sender owns nothing
	}
	return from
}

// passPull hands a pull to JetStream if it comes from the consumer's owner. The events then go straight to the operator.
func (g *streamGate) passPull(ctx context.Context, msg *nats.Msg) *nats.Msg {
	operator, rest, _ := strings.Cut(strings.TrimPrefix(msg.Subject, api.PullPrefix), ".")
	stream, consumer, _ := strings.Cut(rest, ".")
	from := senderOf(msg)
	inbox, isInbox := strings.CutPrefix(from.Inbox, nats.InboxPrefix)
	if !isInbox {
		return status(http.StatusBadRequest, "the reply subject of a pull must start with "+nats.InboxPrefix)
	}
	if refusal := g.checkClaim(ctx, ownership{operator, stream, consumer}); refusal != nil {
		return refusal
	}
	if err := g.js.Conn().PublishRequest(api.PullPrefix+rest, api.PulledPrefix+from.Account+"."+inbox, msg.Data); err != nil {
		return nobodyAnswers()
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
	claim := ownership{operator, stream, consumer}
	if !g.acknowledging.has(claim) {
		if refusal := g.checkClaim(ctx, claim); refusal != nil {
			return refusal
		}
		g.acknowledging.add(claim)
	}
	if bytes.HasPrefix(msg.Data, []byte("+NXT")) {
		return status(http.StatusBadRequest, "+NXT is not supported: acknowledge the event, and then pull")
	}
	if msg.Reply == "" {
		_ = g.js.Conn().Publish(jetStreamAckPrefix+rest, msg.Data) // if it is lost, the event comes again
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if _, err := g.js.Conn().RequestWithContext(ctx, jetStreamAckPrefix+rest, msg.Data); err != nil {
		return nobodyAnswers()
	}
	return &nats.Msg{}
}

// checkClaim returns the reply that turns a claim down, or nil if it holds.
func (g *streamGate) checkClaim(ctx context.Context, claim ownership) *nats.Msg {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	exists, err := g.checkOwner(ctx, claim.operator, claim.stream, claim.consumer)
	switch {
	case rpc.IsRefusal(err):
		return status(http.StatusForbidden, err.Error())
	case err != nil || !exists:
		return nobodyAnswers()
	}
	return nil
}

// nobodyAnswers is what the bus itself says of a consumer that is gone or has no leader. Clients then try again.
func nobodyAnswers() *nats.Msg { return status(http.StatusServiceUnavailable, "No Responders") }

// status returns a reply that clients take for word from the bus, and not for an event.
func status(code int, description string) *nats.Msg {
	return &nats.Msg{Header: nats.Header{"Status": {strconv.Itoa(code)}, "Description": {description}}}
}

// recentOwners remembers claims for a moment. Its zero value is ready for use.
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
		r.until = now.Add(ownerMemory)
	}
	r.claims[claim] = true
}
