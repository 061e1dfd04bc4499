package value

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Timestamp is an instant. Its text is in UTC.
type Timestamp struct {
	Time time.Time
}

// TypeName implements [Value].
func (Timestamp) TypeName() string { return "Timestamp" }

func (t Timestamp) String() string {
	return t.Time.UTC().Format("2006-01-02T15:04:05.000000000") + " UTC"
}

// CompareTo implements [Ordered]. A number counts as seconds since 1970.
func (t Timestamp) CompareTo(other Value) (int, bool) {
	if other, ok := other.(Timestamp); ok {
		return t.Time.Compare(other.Time), true
	}
	seconds, ok := asFloat(other)
	own := float64(t.Time.Unix()) + float64(t.Time.Nanosecond())/float64(time.Second)
	return cmp.Compare(own, seconds), ok
}

// RichData implements [Rich].
func (t Timestamp) RichData() *Hash { return RichScalar(t, t.String()) }

// Timespan is a length of time.
type Timespan time.Duration

// TypeName implements [Value].
func (Timespan) TypeName() string { return "Timespan" }

// String gives days-hours:minutes:seconds.fraction.
func (t Timespan) String() string {
	sign := ""
	span := time.Duration(t)
	if span < 0 {
		sign = "-"
		span = span.Abs()
	}
	nanoseconds := fmt.Sprintf("%09d", int64(span%time.Second))
	fraction := cmp.Or(strings.TrimRight(nanoseconds, "0"), "0")
	days := int64(span / (24 * time.Hour))
	hours := int64(span/time.Hour) % 24
	minutes := int64(span/time.Minute) % 60
	seconds := int64(span/time.Second) % 60
	return fmt.Sprintf("%s%d-%02d:%02d:%02d.%s", sign, days, hours, minutes, seconds, fraction)
}

// CompareTo implements [Ordered]. A number counts as seconds.
func (t Timespan) CompareTo(other Value) (int, bool) {
	if other, ok := other.(Timespan); ok {
		return cmp.Compare(t, other), true
	}
	seconds, ok := asFloat(other)
	return cmp.Compare(time.Duration(t).Seconds(), seconds), ok
}

// RichData implements [Rich].
func (t Timespan) RichData() *Hash { return RichScalar(t, t.String()) }
