package dispatcher

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"time"
	"unicode"

	"github.com/bunraku-project/bunraku/events"
	"github.com/bunraku-project/bunraku/internal/bus"
)

const (
	// maxRequest leaves a job's record and its events, which all list its nodes, room in one message.
	maxRequest = 768 << 10
	// maxTerms bounds each of a request's lists but that of its nodes, and maxTerm each of their texts.
	maxTerms  = 64
	maxTerm   = 256
	maxExpiry = 7 * 24 * time.Hour
)

// unwrap reads JSON, bare or as the data of a CloudEvent of one type, and refuses
// fields that target lacks. It returns the event's identity, if there is one.
func unwrap[T any](body []byte, want events.Type, example string) (target T, identity string, err error) {
	if len(body) > maxRequest {
		return target, "", bus.Refuse("the request is over the limit of %d KiB", maxRequest>>10)
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(body, &fields); err != nil {
		return target, "", bus.Refuse("the request is not a JSON object, such as %s", example)
	}
	if _, wrapped := fields["specversion"]; wrapped {
		e, err := events.Decode(body)
		if err != nil {
			return target, "", bus.Refuse("%v", err)
		}
		if e.Type != want || len(e.Data) == 0 {
			return target, "", bus.Refuse("the event must be of type %s, with the request as its data", want)
		}
		identity, body = bus.StableID(e.Source, e.ID), e.Data
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&target); err != nil {
		return target, "", reword(err)
	}
	return target, identity, checkFields(body, strings.ToUpper)
}

// checkFields refuses what package json would pass over in an object: a null, an empty
// environment, and a second field of one name. A script that lost a value must not ask for more than it meant.
func checkFields(object []byte, fold func(string) string) error {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, err := decoder.Token(); err != nil || opening != json.Delim('{') {
		return err
	}
	for seen := map[string]bool{}; decoder.More(); {
		key, err := decoder.Token()
		var field json.RawMessage
		if err = errors.Join(err, decoder.Decode(&field)); err != nil {
			return err
		}
		name, _ := key.(string)
		switch {
		case seen[fold(name)]:
			return bus.Refuse("the request has %.80q twice", name)
		case string(field) == "null":
			return bus.Refuse("%.80q is null: give it a value, or leave it out", name)
		case string(field) == `""` && strings.EqualFold(name, "environment"):
			return bus.Refuse("%q is empty, and so selects no node", name)
		case field[0] == '{':
			// Unlike those of fields, the names of facts keep their case.
			if err := checkFields(field, strings.Clone); err != nil {
				return err
			}
		}
		seen[fold(name)] = true
	}
	return nil
}

// reword keeps Go's names out of an error that is read by the author of some JSON.
func reword(err error) error {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return bus.Refuse("the request has an %s", strings.TrimPrefix(err.Error(), "json: "))
	case mismatch.Field == "":
		return bus.Refuse("the request is not a JSON object")
	default:
		return bus.Refuse("the request has the wrong kind of value (%s) in %q", mismatch.Value, mismatch.Field)
	}
}

// parseRequest reads and checks a run request.
func parseRequest(body []byte) (r events.RunRequest, identity string, err error) {
	if r, identity, err = unwrap[events.RunRequest](body, events.TypeRunRequested, `{"nodes":["web01.example.com"]}`); err != nil {
		return r, "", err
	}
	if len(r.Nodes)+len(r.Facts)+len(r.Classes)+len(r.Environment) == 0 && !r.Changed {
		return r, "", bus.Refuse(`the request has no target: give "nodes", "facts", "classes", "environment" or "changed"`)
	}
	if err := checkTarget(r); err != nil {
		return r, "", err
	}
	if r.Tags != nil && len(r.Tags) == 0 {
		return r, "", bus.Refuse(`"tags" is empty: leave it out to apply every resource`)
	}
	if len(r.Tags) > maxTerms {
		return r, "", bus.Refuse("the request has more than %d tags", maxTerms)
	}
	for _, tag := range r.Tags {
		if !isName(tag, "_:.-") {
			return r, "", bus.Refuse("%.80q is not a tag", tag)
		}
	}
	for _, limit := range []struct {
		field string
		value int
	}{{"canary", r.Canary}, {"batch", r.Batch}, {"concurrency", r.Concurrency}, {"max_failures", r.MaxFailures}, {"expires_in", r.ExpiresIn}} {
		if limit.value < 0 {
			return r, "", bus.Refuse("%q cannot be negative", limit.field)
		}
	}
	if r.ExpiresIn > int(maxExpiry.Seconds()) {
		return r, "", bus.Refuse(`"expires_in" is over the limit of %.0f seconds, which is a week`, maxExpiry.Seconds())
	}
	return r, identity, nil
}

// isName reports whether text is made of letters, digits and some marks.
func isName(text, marks string) bool {
	return text != "" && len(text) <= maxTerm && !strings.ContainsFunc(text, func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune(marks, c)
	})
}
