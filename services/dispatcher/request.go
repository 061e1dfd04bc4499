package dispatcher

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/nats-io/nats.go"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
	"github.com/bunraku-project/bunraku/internal/bus/rpc"
)

const (
	// maxRequest lets a request fit in one message of any bus. A larger job is given by patterns, facts or classes.
	maxRequest = 768 << 10
	// maxTerms bounds the length of each list in a request, except its nodes. maxTerm bounds the bytes of each item.
	maxTerms  = 64
	maxTerm   = 256
	maxExpiry = 7 * 24 * time.Hour
)

// message is a request as it arrived.
type message struct {
	header nats.Header
	body   []byte
}

// open returns the JSON of a request. That is either the whole body, or the data of a CloudEvent of the wanted type. Such an
// event has its attributes in the body ("structured mode") or in headers ("binary mode"). identity is a digest of the event's
// source and ID, or "" if there is no event. example is shown in an error.
func (m message) open(want events.Type, example string) (data []byte, identity string, err error) {
	if len(m.body) > maxRequest {
		return nil, "", rpc.Refuse("the request is over the limit of %d KiB", maxRequest>>10)
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(m.body, &fields); err != nil {
		return nil, "", rpc.Refuse("the request is not a JSON object, such as %s", example)
	}
	envelope := m.body
	if _, isStructured := fields["specversion"]; !isStructured {
		fields = m.binaryAttributes()
		if len(fields) == 0 {
			return m.body, "", nil
		}
		fields["data"] = m.body
		// Each field is valid JSON already.
		envelope, _ = json.Marshal(fields)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if isRequestField(name) {
			return nil, "", rpc.Refuse("%.80q stands beside the event's data, where it would do nothing: put it in the data", name)
		}
	}
	e, err := events.Decode(envelope)
	if err != nil {
		return nil, "", rpc.Refuse("%v", err)
	}
	if e.Type != want || len(e.Data) == 0 {
		return nil, "", rpc.Refuse("the event must be of type %s, with the request as its data", want)
	}
	return e.Data, bus.StableID(e.Source, e.ID), nil
}

// binaryAttributes returns the attributes that the headers give, as the fields of an event in structured mode.
func (m message) binaryAttributes() map[string]json.RawMessage {
	attributes := map[string]json.RawMessage{}
	for _, header := range slices.Sorted(maps.Keys(m.header)) {
		name, isAttribute := strings.CutPrefix(strings.ToLower(header), "ce-")
		if isAttribute {
			// Text always encodes.
			attributes[name], _ = json.Marshal(m.header.Get(header))
		}
	}
	return attributes
}

// isRequestField reports whether a name is the name of a field of a run request. It ignores underscores, since the name of a CloudEvents
// attribute cannot have one.
func isRequestField(name string) bool {
	fold := strings.NewReplacer("_", "", "-", "")
	for field := range reflect.TypeFor[events.RunRequest]().Fields() {
		known, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if strings.EqualFold(fold.Replace(known), fold.Replace(name)) {
			return true
		}
	}
	return false
}

// unwrap decodes a request, and refuses fields that T lacks. It returns the event's identity, if there is one.
func unwrap[T any](m message, want events.Type, example string) (target T, identity string, err error) {
	body, identity, err := m.open(want, example)
	if err != nil {
		return target, "", err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&target); err != nil {
		return target, "", reword(err)
	}
	// Package json matches the names of fields in any case.
	return target, identity, checkFields(body, strings.ToUpper)
}

// checkFields refuses some things in an object that package json would silently accept: a null, an empty environment, a limit of 0, and two
// fields of one name. A script that has lost a value must not end up asking for more than it meant. Two names count as the same if fold
// returns the same for both.
func checkFields(object []byte, fold func(string) string) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return err
	}
	limits := []string{"max_failures", "batch", "concurrency", "expires_in"}
	seen := map[string]bool{}
	for decoder.More() {
		key, err := decoder.Token()
		var field json.RawMessage
		if err = errors.Join(err, decoder.Decode(&field)); err != nil {
			return err
		}
		name, _ := key.(string)
		isZero := string(field) == "0" || string(field) == "-0"
		switch {
		case seen[fold(name)]:
			return rpc.Refuse("the request has %.80q twice", name)
		case string(field) == "null":
			return rpc.Refuse("%.80q is null: give it a value, or leave it out", name)
		case string(field) == `""` && strings.EqualFold(name, "environment"):
			return rpc.Refuse("%q is empty, and so selects no node", name)
		case isZero && slices.Contains(limits, strings.ToLower(name)):
			return rpc.Refuse("%q is 0: give 1 or more, or leave it out", name)
		case field[0] == '{':
			// Unlike the names of fields, the names of facts keep their case.
			keepCase := func(name string) string { return name }
			if err := checkFields(field, keepCase); err != nil {
				return err
			}
		}
		seen[fold(name)] = true
	}
	return nil
}

// reword rewrites an error of package json for the author of the request, without the names of Go types.
func reword(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return rpc.Refuse("the request has an %s", strings.TrimPrefix(err.Error(), "json: "))
	case mismatch.Field == "":
		return rpc.Refuse("the request is not a JSON object")
	default:
		return rpc.Refuse("the request has the wrong kind of value (%s) in %q", mismatch.Value, mismatch.Field)
	}
}

// parseRequest reads and checks a run request.
func parseRequest(m message) (r events.RunRequest, identity string, err error) {
	if r, identity, err = unwrap[events.RunRequest](m, events.TypeRunRequested, `{"nodes":["web01.example.com"]}`); err != nil {
		return r, "", err
	}
	hasTarget := len(r.Nodes) > 0 || len(r.Facts) > 0 || len(r.Classes) > 0 || r.Environment != ""
	if !hasTarget && !r.Changed {
		return r, "", rpc.Refuse(`the request has no target: give "nodes", "facts", "classes", "environment" or "changed"`)
	}
	if err := checkTarget(r); err != nil {
		return r, "", err
	}
	if r.Tags != nil && len(r.Tags) == 0 {
		return r, "", rpc.Refuse(`"tags" is empty: leave it out to apply every resource`)
	}
	if len(r.Tags) > maxTerms {
		return r, "", rpc.Refuse("the request has more than %d tags", maxTerms)
	}
	for _, tag := range r.Tags {
		if !isName(tag, "_:.-") {
			return r, "", rpc.Refuse("%.80q is not a tag", tag)
		}
	}
	for _, limit := range []struct {
		field string
		value int
	}{
		{field: "canary", value: r.Canary},
		{field: "batch", value: r.Batch},
		{field: "concurrency", value: r.Concurrency},
		{field: "max_failures", value: r.MaxFailures},
		{field: "expires_in", value: r.ExpiresIn},
	} {
		if limit.value < 0 {
			return r, "", rpc.Refuse("%q cannot be negative", limit.field)
		}
	}
	if r.ExpiresIn > int(maxExpiry.Seconds()) {
		return r, "", rpc.Refuse(`"expires_in" is over the limit of %.0f seconds, which is a week`, maxExpiry.Seconds())
	}
	return r, identity, nil
}

// isName reports whether text is made of letters, digits and some marks.
func isName(text, marks string) bool {
	isForbidden := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(marks, c)
	}
	return text != "" && len(text) <= maxTerm && !strings.ContainsFunc(text, isForbidden)
}
