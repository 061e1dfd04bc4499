package events

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	"github.com/cloudevents/sdk-go/v2/types"
	"github.com/google/uuid"
	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/internal/text/rawtext"
)

// ContentType is the Content-Type header of a message that holds an event.
const ContentType = cloudevent.ApplicationCloudEventsJSON

// Event is a CloudEvent with Bunraku's extensions. Its JSON form is the
// structured mode of CloudEvents 1.0.
type Event struct {
	// ID is unique for its Source. An event that is sent both live and for the
	// record, or sent again, keeps its ID.
	ID string
	// Source is who made the event: see [NodeSource] and [ServiceSource].
	Source string
	Type   Type
	// Subject names the resource, such as File[/etc/motd], if there is one. In JSON its control characters are
	// written as escapes such as \n, so take a resource's exact title from the data.
	Subject string
	Time    time.Time

	// Node is the node that the event is about, if any (extension "node").
	Node string
	// RunID is the run that the event belongs to, if any (extension "runid").
	RunID string
	// JobID is the request that led to the run, if any (extension "jobid").
	JobID string
	// Sequence numbers an agent's events within a run, from 1; other events have
	// 0. The extension "sequence" is a string, padded so that it sorts as text.
	Sequence uint64

	// Data is the payload as JSON: see [Event.Payload].
	Data json.RawMessage
}

// NodeSource is the source of the events that a node's agent makes.
func NodeSource(node string) string { return "/bunraku/node/" + node }

// ServiceSource is the source of the events that a service makes.
func ServiceSource(service string) string { return "/bunraku/service/" + service }

// OperatorSource is the source of the events that a person or program makes.
func OperatorSource(name string) string { return "/bunraku/operator/" + name }

// New returns an event with a fresh ID, the present time, and payload as data.
func New(t Type, source string, payload any) (Event, error) {
	data, err := marshal(payload)
	if err != nil {
		return Event{}, fmt.Errorf("encoding %s: %w", t, err)
	}
	return Event{ID: uuid.NewString(), Source: source, Type: t, Time: time.Now().UTC(), Data: data}, nil
}

// Decode parses and validates a CloudEvent in structured JSON.
func Decode(body []byte) (Event, error) {
	var e Event
	// json.Unmarshal would scan the body once more to find where it ends.
	decode := e.UnmarshalJSON
	if !json.Valid(body) {
		// The error of json.Unmarshal says what is wrong with the JSON.
		decode = func(body []byte) error { return json.Unmarshal(body, &e) }
	}
	if err := decode(body); err != nil {
		return Event{}, fmt.Errorf("not a CloudEvent: %w", err)
	}
	return e, nil
}

// DataAs decodes the event's data into the value that target points to.
func (e Event) DataAs(target any) error {
	if len(e.Data) == 0 || string(e.Data) == "null" {
		return fmt.Errorf("the %s event has no data", e.Type.Name())
	}
	if err := json.Unmarshal(e.Data, target); err != nil {
		return fmt.Errorf("the data of the %s event: %w", e.Type.Name(), err)
	}
	return nil
}

// Message returns the event as a NATS message for a subject.
func (e Event) Message(subject string) (*nats.Msg, error) {
	body, err := e.MarshalJSON()
	if err != nil {
		return nil, err
	}
	return &nats.Msg{Subject: subject, Header: nats.Header{"Content-Type": {ContentType}}, Data: body}, nil
}

// MarshalJSON returns the event in structured JSON, on one line.
func (e Event) MarshalJSON() ([]byte, error) {
	var sequence string
	if e.Sequence > 0 {
		sequence = fmt.Sprintf("%010d", e.Sequence)
	}
	// This is twice as fast as the SDK's encoder, which would also write the extensions in map order.
	return marshal(struct {
		SpecVersion string          `json:"specversion"`
		ID          string          `json:"id"`
		Source      string          `json:"source"`
		Type        Type            `json:"type"`
		Subject     string          `json:"subject,omitempty"`
		Time        time.Time       `json:"time,omitzero"`
		Node        string          `json:"node,omitempty"`
		RunID       string          `json:"runid,omitempty"`
		JobID       string          `json:"jobid,omitempty"`
		Sequence    string          `json:"sequence,omitempty"`
		ContentType string          `json:"datacontenttype"`
		Data        json.RawMessage `json:"data,omitempty"`
	}{
		SpecVersion: cloudevent.CloudEventsVersionV1,
		ID:          e.ID,
		Source:      e.Source,
		Type:        e.Type,
		Subject:     escapeSubject(e.Subject),
		Time:        e.Time,
		Node:        e.Node,
		RunID:       e.RunID,
		JobID:       e.JobID,
		Sequence:    sequence,
		ContentType: cloudevent.ApplicationJSON,
		Data:        e.Data,
	})
}

// escapeSubject writes the characters that CloudEvents forbids in an attribute as Go's escapes, such as \n and \x1b. Those
// are the control characters and Unicode's noncharacters. A resource's title may hold any of them.
func escapeSubject(subject string) string {
	isForbidden := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) }
	if !strings.ContainsFunc(subject, isForbidden) {
		return subject
	}
	var escaped strings.Builder
	for _, r := range rawtext.Show(subject) {
		if isForbidden(r) {
			quoted := strconv.QuoteRune(r)
			escaped.WriteString(strings.Trim(quoted, "'"))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// UnmarshalJSON accepts a valid CloudEvent 1.0 whose data, if any, is JSON.
func (e *Event) UnmarshalJSON(body []byte) error {
	var ce cloudevent.Event
	if err := ce.UnmarshalJSON(body); err != nil {
		return oneLine(err)
	}
	if err := ce.Validate(); err != nil {
		return oneLine(err)
	}
	if version := ce.SpecVersion(); version != cloudevent.CloudEventsVersionV1 {
		return fmt.Errorf("specversion is %s, not 1.0", version)
	}
	// Data that is inline JSON was checked with the rest of the body.
	inline := !ce.DataBase64 && ce.DataContentType() == cloudevent.ApplicationJSON
	if len(ce.Data()) > 0 && !inline && !json.Valid(ce.Data()) {
		return errors.New("data is not JSON")
	}
	*e = Event{
		ID:      ce.ID(),
		Source:  ce.Source(),
		Type:    Type(ce.Type()),
		Subject: ce.Subject(),
		Time:    ce.Time(),
		Node:    extension(ce, "node"),
		RunID:   extension(ce, "runid"),
		JobID:   extension(ce, "jobid"),
		Data:    bytes.TrimSpace(ce.Data()),
	}
	if text := extension(ce, "sequence"); text != "" {
		var err error
		if e.Sequence, err = strconv.ParseUint(text, 10, 64); err != nil {
			return fmt.Errorf("sequence %.40q is not a number", text)
		}
	}
	return nil
}

func extension(ce cloudevent.Event, name string) string {
	value, ok := ce.Extensions()[name]
	if !ok {
		return ""
	}
	// This cannot fail, since the SDK has validated the value.
	text, _ := types.Format(value)
	return text
}

// oneLine rewords the SDK's validation errors, which are lines in map order.
func oneLine(err error) error {
	var invalid cloudevent.ValidationError
	if !errors.As(err, &invalid) {
		return err
	}
	var parts []string
	for _, attribute := range slices.Sorted(maps.Keys(invalid)) {
		parts = append(parts, attribute+": "+invalid[attribute].Error())
	}
	return errors.New(strings.Join(parts, "; "))
}

// marshal is json.Marshal without the escapes that make `=>` unreadable. It shows a byte that is not UTF-8 as in "caf\xe9".
func marshal(v any) ([]byte, error) { return rawtext.Marshal(v, marshalPlainly) }

func marshalPlainly(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}
