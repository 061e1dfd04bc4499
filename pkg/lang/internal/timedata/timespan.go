package timedata

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// maxWidth is the widest field that a format may ask for.
const maxWidth = 1000

var (
	timespanFormats = value.Strings("%D-%H:%M:%S.%-N", "%H:%M:%S.%-N", "%M:%S.%-N", "%S.%-N", "%D-%H:%M:%S", "%H:%M:%S", "%D-%H:%M", "%S")

	// units are the fields of a Timespan, largest first.
	units = [...]unit{
		{name: "days", directive: 'D', length: 24 * time.Hour, width: 1, wrapsAt: math.MaxInt64},
		{name: "hours", directive: 'H', length: time.Hour, width: 2, wrapsAt: 24},
		{name: "minutes", directive: 'M', length: time.Minute, width: 2, wrapsAt: 60},
		{name: "seconds", directive: 'S', length: time.Second, width: 2, wrapsAt: 60},
		{name: "milliseconds", directive: 'L', length: time.Millisecond, width: 3, wrapsAt: 1000},
		{name: "microseconds", length: time.Microsecond},
		{name: "nanoseconds", directive: 'N', length: time.Nanosecond, width: 9, wrapsAt: 1e9},
	}
)

type unit struct {
	name      string
	directive byte
	length    time.Duration
	// width is the usual number of digits.
	width int
	// wrapsAt is the count at which the field goes back to 0, if the format has a larger unit.
	wrapsAt int64
}

// NewTimespan is Timespan(args...), for arguments that fit one of its signatures.
func NewTimespan(args value.Array) (value.Value, error) {
	switch first := args[0].(type) {
	case value.Integer, value.Float:
		if len(args) == 1 {
			return asSpan(first)
		}
		return fromFields(args, false)
	case *value.Hash:
		if _, ok := first.Lookup("string"); !ok {
			fields := make(value.Array, len(units))
			for i, u := range units {
				fields[i], _ = first.Lookup(u.name)
			}
			negative, _ := first.Lookup("negative")
			return fromFields(fields, value.Truthy(negative))
		}
	}
	text, formats, _ := textArguments(args, timespanFormats)
	for _, format := range formats {
		if span, ok, err := parseTimespan(text, format.String()); ok || err != nil {
			return span, err
		}
	}
	return nil, formatError("Timespan", text, formats)
}

func fromFields(fields value.Array, negative bool) (span value.Timespan, err error) {
	for i, field := range fields {
		count, _ := field.(value.Integer)
		if span, err = addProduct(span, int64(count), units[i].length); err != nil {
			return 0, err
		}
	}
	if negative {
		span = -span
	}
	return span, nil
}

// segment is one directive of a format, with the text before it.
type segment struct {
	unit
	prefix string
	// padding is '0' for zeros, '_' for spaces or '-' for none.
	padding byte
	// fixedWidth is set if the format gives a width.
	fixedWidth bool
	// total is set for the largest unit of the format, which does not wrap.
	total bool
}

func (s segment) fraction() bool { return s.length < time.Second }

// parseFormat cuts a format into its directives, and returns the text after the last one as suffix.
func parseFormat(format string) (segments []segment, suffix string, err error) {
	largest := 0
	for rest := format; ; {
		text, spec, found := strings.Cut(rest, "%")
		suffix += text
		if !found {
			break
		}
		if rest, found = strings.CutPrefix(spec, "%"); found {
			suffix += "%"
			continue
		}
		s := segment{prefix: suffix, padding: '0'}
		if spec != "" && strings.IndexByte("0_-", spec[0]) >= 0 {
			s.padding = spec[0]
			spec = spec[1:]
		}
		rest = strings.TrimLeft(spec, "0123456789")
		for _, u := range units {
			if rest != "" && rest[0] == u.directive {
				s.unit = u
			}
		}
		s.fixedWidth = len(rest) < len(spec)
		if s.fixedWidth {
			// A number that is too large for Atoi gives a width that is refused below.
			s.width, _ = strconv.Atoi(spec[:len(spec)-len(rest)])
		}
		if s.directive == 0 || s.width < 1 || s.width > maxWidth {
			return nil, "", fmt.Errorf("'%s' is not a format for a Timespan, whose directives are %%D, %%H, %%M, %%S, %%L and %%N", format)
		}
		segments = append(segments, s)
		if s.length > segments[largest].length {
			largest = len(segments) - 1
		}
		suffix = ""
		rest = rest[1:]
	}
	if len(segments) > 0 {
		segments[largest].total = true
	}
	return segments, suffix, nil
}

// FormatTimespan writes a span with the directives %D, %H, %M, %S, %L and %N.
func FormatTimespan(span value.Timespan, format string) (string, error) {
	segments, suffix, err := parseFormat(format)
	var text []byte
	if span < 0 {
		text = append(text, '-')
	}
	for _, s := range segments {
		n := int64(time.Duration(span).Abs() / s.length)
		if !s.total {
			n %= s.wrapsAt
		}
		if s.directive == 'N' && s.width < 9 {
			n /= int64(math.Pow10(9 - s.width))
		}
		// Puppet drops the leading zeros of a fraction, so that 1.05 seconds reads as 1.5. They are kept here.
		digits := fmt.Sprintf("%0*d", s.width, n)
		switch {
		case s.padding == '0':
		case s.fraction() && !s.total:
			digits = cmp.Or(strings.TrimRight(digits, "0"), "0")
			if s.padding == '_' {
				digits = fmt.Sprintf("%-*s", s.width, digits)
			}
		case s.padding == '_':
			digits = fmt.Sprintf("%*d", s.width, n)
		default:
			digits = strconv.FormatInt(n, 10)
		}
		text = append(text, s.prefix...)
		text = append(text, digits...)
	}
	return string(text) + suffix, err
}

// pattern returns a regular expression with one group, which matches the segment's digits.
func (s segment) pattern() string {
	digit := `\d`
	if s.padding == '_' {
		digit = `[\d ]`
	}
	switch {
	case s.fixedWidth && s.padding != '-':
		return fmt.Sprintf("(%s{%d})", digit, s.width)
	case s.total && !s.fixedWidth:
		return "(" + digit + "+)"
	}
	return fmt.Sprintf("(%s{1,%d})", digit, s.width)
}

func parseTimespan(text, format string) (span value.Timespan, ok bool, err error) {
	segments, suffix, err := parseFormat(format)
	if err != nil {
		return 0, false, err
	}
	pattern := []string{`\A-?`}
	for _, s := range segments {
		pattern = append(pattern, regexp.QuoteMeta(s.prefix), s.pattern())
	}
	re, err := regexp.Compile(strings.Join(pattern, "") + regexp.QuoteMeta(suffix) + `\z`)
	if err != nil {
		return 0, false, fmt.Errorf("'%s' is not a format for a Timespan: %w", format, err)
	}
	groups := re.FindStringSubmatch(text)
	if groups == nil {
		return 0, false, nil
	}
	for i, s := range segments {
		digits := strings.TrimLeft(groups[i+1], " ")
		if s.fraction() {
			if s.total {
				return 0, false, fmt.Errorf("the format '%s' has a fraction of a second but no larger unit", format)
			}
			// Padding a fraction to nine digits makes it a count of nanoseconds.
			digits = (digits + "000000000")[:9]
			s.length = time.Nanosecond
		}
		count, parseErr := strconv.ParseInt(digits, 10, 64)
		span, err = addProduct(span, count, s.length)
		if err != nil || parseErr != nil {
			return 0, false, err
		}
	}
	if strings.HasPrefix(text, "-") {
		span = -span
	}
	return span, true, nil
}
