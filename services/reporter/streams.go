package reporter

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
	"github.com/bunraku-project/bunraku/internal/client/blob"
)

const (
	// maxConsumers is how many consumers one operator may have on a stream.
	maxConsumers    = 32
	maxConsumerName = 100
	// These limits bound a consumer's use of the bus's memory: its settings, the pulls that wait on it, and the
	// events that it has yet to have acknowledged.
	maxRequest    = 64 << 10
	maxWaiting    = 512
	maxAckPending = 10_000
	// requestsPerSecond is how often one operator may ask one instance.
	requestsPerSecond = 2000
	apiTimeout        = 10 * time.Second
	// ownerKey names, in a consumer's metadata, the operator that made it.
	ownerKey = "bunraku.owner"
)

// streamGate checks the requests with which operators read events, and passes them on to JetStream. NATS permissions cannot do
// this, since they do not look inside a request: a push consumer could be made to deliver on any subject of the services.
type streamGate struct {
	js    jetstream.JetStream
	rates *rpc.Limiter
	// creating lets one request at a time count the consumers and make one, so that together they cannot exceed the limit.
	creating sync.Mutex
	// acknowledging holds the consumers whose owner was checked a moment ago.
	acknowledging recentOwners
}

func newStreamGate(js jetstream.JetStream) *streamGate {
	return &streamGate{js: js, rates: rpc.NewLimiter(requestsPerSecond, requestsPerSecond, time.Second)}
}

// answer returns JetStream's own reply, or a refusal in the format of JetStream's errors.
func (g *streamGate) answer(ctx context.Context, msg *nats.Msg) *nats.Msg {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	reply, err := g.pass(ctx, msg)
	if err == nil {
		return reply
	}
	refusal := jetstream.APIError{Code: http.StatusServiceUnavailable, Description: bus.Clip(err.Error())}
	if rpc.IsRefusal(err) {
		refusal.Code = http.StatusForbidden
	}
	// Plain values always encode.
	body, _ := json.Marshal(map[string]jetstream.APIError{"error": refusal})
	return &nats.Msg{Data: body}
}

// pass sends a request on to JetStream if it is one of the few that an operator may make.
func (g *streamGate) pass(ctx context.Context, msg *nats.Msg) (*nats.Msg, error) {
	operator, api, _ := strings.Cut(strings.TrimPrefix(msg.Subject, events.JetStreamPrefix("")), ".")
	if err := events.CheckOperator(operator); err != nil {
		return nil, rpc.Refuse("%v", err)
	}
	if !g.rates.Allow(operator, 1) {
		return nil, fmt.Errorf("%s is over its limit of %d requests a second", operator, requestsPerSecond)
	}
	if len(msg.Data) > maxRequest {
		return nil, rpc.Refuse("the request is over the limit of %d KiB", maxRequest>>10)
	}
	verb, stream, name := parseAPI(api)
	consumable := stream == events.StreamRecord || stream == events.StreamProgress
	readable := consumable || stream == "KV_"+blob.ReportsBucket
	switch {
	case verb == "INFO":
		return g.request(ctx, verb, nil)
	case (verb == "STREAM.INFO" || verb == "STREAM.MSG.GET") && readable:
		return g.request(ctx, verb+"."+stream, msg.Data)
	case (verb == "CONSUMER.CREATE" || verb == "CONSUMER.DURABLE.CREATE") && consumable:
		return g.create(ctx, operator, stream, msg.Data)
	case (verb == "CONSUMER.INFO" || verb == "CONSUMER.DELETE") && consumable:
		if _, err := g.checkOwner(ctx, operator, stream, name); err != nil {
			return nil, err
		}
		return g.request(ctx, verb+"."+stream+"."+name, nil)
	default:
		return nil, rpc.Refuse("operators may only read the streams %s and %s, with pull consumers", events.StreamRecord, events.StreamProgress)
	}
}

// parseAPI splits the rest of a JetStream subject, such as CONSUMER.INFO.STREAM.NAME. An unknown one gives empty texts.
func parseAPI(api string) (verb, stream, name string) {
	if api == "INFO" {
		return api, "", ""
	}
	verbs := []string{"STREAM.INFO", "STREAM.MSG.GET", "CONSUMER.CREATE", "CONSUMER.DURABLE.CREATE", "CONSUMER.INFO", "CONSUMER.DELETE"}
	for _, verb := range verbs {
		if rest, ok := strings.CutPrefix(api, verb+"."); ok {
			stream, name, _ = strings.Cut(rest, ".")
			return verb, stream, name
		}
	}
	return "", "", ""
}

// request sends a request to JetStream, without any of the operator's headers.
func (g *streamGate) request(ctx context.Context, api string, body []byte) (*nats.Msg, error) {
	reply, err := g.js.Conn().RequestWithContext(ctx, jetstream.DefaultAPIPrefix+api, body)
	if err != nil {
		return nil, err
	}
	return &nats.Msg{Data: reply.Data}, nil
}

// checkOwner refuses a consumer that another operator made.
func (g *streamGate) checkOwner(ctx context.Context, operator, stream, name string) (exists bool, err error) {
	isForbidden := func(c rune) bool { return c <= ' ' || c > '~' || strings.ContainsRune(`.*>/\`, c) }
	if name == "" || len(name) > maxConsumerName || strings.ContainsFunc(name, isForbidden) {
		return false, rpc.Refuse("%.120q is not a consumer's name: use up to %d letters, digits, '_' and '-'", name, maxConsumerName)
	}
	consumer, err := g.js.Consumer(ctx, stream, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return false, nil
	}
	// The services' consumers have no owner, and a message that the bus itself sends has no operator.
	if err == nil && (operator == "" || consumer.CachedInfo().Config.Metadata[ownerKey] != operator) {
		err = rpc.Refuse("the consumer %s was made with other credentials", name)
	}
	return true, err
}

type createConsumer struct {
	Stream string                   `json:"stream_name"`
	Config jetstream.ConsumerConfig `json:"config"`
	Action string                   `json:"action,omitempty"`
}

// create makes a consumer. The request is decoded and encoded again, so that only the fields that this version knows reach
// JetStream.
func (g *streamGate) create(ctx context.Context, operator, stream string, body []byte) (*nats.Msg, error) {
	var request createConsumer
	if err := json.Unmarshal(body, &request); err != nil {
		return nil, rpc.Refuse("malformed request: %v", err)
	}
	request.Stream = stream
	config := &request.Config
	if config.DeliverSubject != "" {
		return nil, rpc.Refuse("operators may not make push consumers: use a pull consumer")
	}
	if config.MaxWaiting > maxWaiting || config.MaxAckPending < 0 || config.MaxAckPending > maxAckPending {
		return nil, rpc.Refuse("a consumer's max_waiting is at most %d, and its max_ack_pending from 1 to %d", maxWaiting, maxAckPending)
	}
	config.Name = cmp.Or(config.Durable, config.Name, rand.Text())
	config.Metadata = map[string]string{ownerKey: operator}
	g.creating.Lock()
	defer g.creating.Unlock()
	exists, err := g.checkOwner(ctx, operator, stream, config.Name)
	if err == nil && !exists {
		err = g.checkCount(ctx, operator, stream)
	}
	if err == nil {
		body, err = json.Marshal(request)
	}
	if err != nil {
		return nil, err
	}
	return g.request(ctx, "CONSUMER.CREATE."+stream+"."+config.Name, body)
}

func (g *streamGate) checkCount(ctx context.Context, operator, name string) error {
	stream, err := g.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	owned := 0
	listing := stream.ListConsumers(ctx)
	for consumer := range listing.Info() {
		if consumer.Config.Metadata[ownerKey] == operator {
			owned++
		}
	}
	if owned >= maxConsumers {
		return rpc.Refuse("%s is at its limit of %d consumers on %s", operator, maxConsumers, name)
	}
	return listing.Err()
}
