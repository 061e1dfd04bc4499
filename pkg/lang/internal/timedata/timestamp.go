// Package timedata creates, formats and calculates with Timestamp and Timespan values.
package timedata

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/value"
)

var (
	errRange = errors.New("the time is out of range: a Timespan holds up to 292 years")

	timestampFormats = value.Strings(
		"%FT%T.%N %Z", "%FT%T %Z", "%F %T.%N %Z", "%F %T %Z", "%F %Z", "%FT%T.%N", "%FT%T", "%F %T.%N", "%F %T", "%F")
)

// NewTimestamp is Timestamp(args...), for arguments that fit one of its signatures.
func NewTimestamp(args value.Array) (value.Value, error) {
	if len(args) == 0 {
		return value.Timestamp{Time: time.Now().UTC()}, nil
	}
	switch seconds := args[0].(type) {
	case value.Integer:
		return value.Timestamp{Time: time.Unix(int64(seconds), 0).UTC()}, nil
	case value.Float:
		// The comparison is negated so that NaN is refused too.
		if !(math.Abs(float64(seconds)) < math.MaxInt64) {
			return nil, errRange
		}
		if span, err := fromFloat(float64(seconds) * float64(time.Second)); err == nil {
			return value.Timestamp{Time: time.Unix(0, int64(span)).UTC()}, nil
		}
		// The time is too far from 1970 to count in nanoseconds, so its fraction of a second is dropped.
		return NewTimestamp(value.Array{value.Integer(seconds)})
	}
	text, formats, zone := textArguments(args, timestampFormats)
	for _, format := range formats {
		if parsed, ok := rubytext.Strptime(text, format.String()); ok && (zone == "" || !parsed.HasZone) {
			return inZone(parsed, zone)
		}
	}
	return nil, formatError("Timestamp", text, formats)
}

// inZone takes a parsed time to be the local time of a zone. With no zone, it stays as it was parsed.
func inZone(parsed rubytext.ParsedTime, zone string) (value.Value, error) {
	if zone != "" {
		offset, err := zoneOffset(zone)
		if err != nil {
			return nil, err
		}
		parsed.Time = parsed.Time.Add(-time.Duration(offset) * time.Second)
	}
	return value.Timestamp{Time: parsed.Time}, nil
}

// textArguments reads a string, its formats and its time zone, given in order or as a hash.
func textArguments(args, defaults value.Array) (text string, formats value.Array, zone string) {
	all := value.Array{value.Undef{}, value.Undef{}, value.Undef{}}
	copy(all, args)
	if hash, ok := args[0].(*value.Hash); ok {
		for i, key := range []string{"string", "format", "timezone"} {
			all[i], _ = hash.Lookup(key)
		}
	}
	givenText, givenFormats, givenZone := all[0], all[1], all[2]
	formats = defaults
	if !value.IsUndef(givenFormats) {
		formats = value.Flatten(givenFormats)
	}
	return givenText.String(), formats, givenZone.String()
}

func formatError(typeName, text string, formats value.Array) error {
	return fmt.Errorf("'%s' is not a %s in any of the formats %s", text, typeName, formats)
}

func zoneOffset(zone string) (seconds int, err error) {
	if strings.EqualFold(zone, "current") {
		_, seconds = time.Now().Zone()
		return seconds, nil
	}
	seconds, ok := rubytext.ZoneOffset(zone)
	if !ok {
		return 0, fmt.Errorf("'%s' is not a time zone; use an abbreviation such as CET, an offset such as +02:00, or 'current'", zone)
	}
	return seconds, nil
}

// FormatTimestamp writes t with strftime directives, in UTC unless a zone is given.
func FormatTimestamp(t value.Timestamp, format, zone string) (string, error) {
	location := time.UTC
	if zone != "" {
		offset, err := zoneOffset(zone)
		if err != nil {
			return "", err
		}
		location = time.FixedZone("", offset)
	}
	return rubytext.Strftime(t.Time.In(location), format)
}
