package settings

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// ParseDuration reads a span of time as Puppet writes it (1800, 30m, 2d, 1y) or as Go does (1h30m).
func ParseDuration(text string) (time.Duration, error) {
	digits := strings.TrimRight(text, "smhdy")
	units := map[string]time.Duration{"": time.Second, "s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "y": 365 * day}
	unit := units[text[len(digits):]]
	n, err := strconv.ParseUint(digits, 10, 63)
	if err == nil && unit != 0 && time.Duration(n) <= math.MaxInt64/unit {
		return time.Duration(n) * unit, nil
	}
	if d, err := time.ParseDuration(text); err == nil && d >= 0 {
		return d, nil
	}
	return 0, fmt.Errorf("%q is not a span of time, such as 90 (seconds), 30m, 6h or 2d", text)
}

// Duration is a flag's value that [ParseDuration] reads.
type Duration time.Duration

// Set implements pflag.Value.
func (d *Duration) Set(text string) error {
	parsed, err := ParseDuration(text)
	*d = Duration(parsed)
	return err
}

// Type implements pflag.Value.
func (*Duration) Type() string { return "duration" }

func (d *Duration) String() string {
	if *d == 0 {
		return "0"
	}
	span := time.Duration(*d)
	switch {
	case span%day == 0:
		return fmt.Sprintf("%dd", span/day)
	case span%time.Hour == 0:
		return strings.TrimSuffix(span.String(), "0m0s")
	case span%time.Minute == 0:
		return strings.TrimSuffix(span.String(), "0s")
	}
	return span.String()
}
