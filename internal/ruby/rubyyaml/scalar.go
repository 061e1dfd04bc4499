package rubyyaml

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// ErrDate is the error for a plain scalar that reads as a date or a time.
var ErrDate = errors.New("reads as a date, which Puppet's data cannot hold; put it in quotes")

// ErrTooLarge is the error for a plain scalar that reads as an integer beyond 64 bits.
var ErrTooLarge = errors.New("this integer does not fit in 64 bits; put it in quotes")

type numberForms struct{ date, time, base60, float, integer *regexp.Regexp }

// forms is compiled on first use, to keep start-up short.
var forms = sync.OnceValue(func() numberForms {
	return numberForms{
		date:    regexp.MustCompile(`^\d{4}-(1[012]|0?[1-9])-([12]\d|3[01]|0?[1-9])$`),
		time:    regexp.MustCompile(`^-?\d{4}-\d\d?-\d\d?([Tt]|\s+)\d\d?:\d\d:\d\d(\.\d*)?(\s*(Z|[-+]\d\d?:?(\d\d)?))?$`),
		base60:  regexp.MustCompile(`^[-+]?\d[\d_]*(:[0-5]?\d){1,2}(\.[\d_]*)?$`),
		float:   regexp.MustCompile(`^[-+]?(\d[\d_,]*\.\d*|\.\d+)([eE][-+]\d+)?$`),
		integer: regexp.MustCompile(`^[-+]?(0b[01_,]+|0[0-7_,]*|[1-9]([,_]?\d)*|0x[[:xdigit:]_,]+)$`),
	}
})

// Resolve returns the value of a scalar that is written without quotes or a tag.
func Resolve(text string) (value.Value, error) {
	if len(text) <= len("false") {
		switch strings.ToLower(text) {
		case "", "~", "null":
			return value.Undef{}, nil
		case "yes", "true", "on":
			return value.Boolean(true), nil
		case "no", "false", "off":
			return value.Boolean(false), nil
		case ".inf", "+.inf":
			return value.Float(math.Inf(1)), nil
		case "-.inf":
			return value.Float(math.Inf(-1)), nil
		case ".nan":
			return value.Float(math.NaN()), nil
		}
	}
	switch {
	case strings.Contains(text, "\n"):
	case text[0] == ':' && len(text) > 1:
		return Symbol(strings.Trim(text[1:], `"'`)), nil
	case strings.IndexByte("0123456789+-.", text[0]) >= 0:
		return resolveNumber(text)
	}
	return value.String(text), nil
}

func resolveNumber(text string) (value.Value, error) {
	number, err := strconv.ParseInt(text, 10, 64)
	// A leading zero would mean octal.
	if err == nil && '1' <= text[0] && text[0] <= '9' {
		return value.Integer(number), nil
	}
	digits := strings.ReplaceAll(strings.ReplaceAll(text, "_", ""), ",", "")
	switch f := forms(); {
	case f.date.MatchString(text) || f.time.MatchString(text):
		return nil, ErrDate
	case f.base60.MatchString(text):
		return base60(digits), nil
	case f.float.MatchString(text):
		// Out of range, the result is an infinity, as in Ruby.
		number, _ := strconv.ParseFloat(digits, 64)
		return value.Float(number), nil
	case f.integer.MatchString(text):
		number, err := strconv.ParseInt(digits, 0, 64)
		if errors.Is(err, strconv.ErrRange) {
			return nil, ErrTooLarge
		}
		if err == nil {
			return value.Integer(number), nil
		}
	}
	return value.String(text), nil
}

// base60 reads hours, minutes and seconds, from the left: Psych takes 1:30 for an hour and a half.
func base60(text string) value.Value {
	total := 0.0
	unit := 3600.0
	for part := range strings.SplitSeq(text, ":") {
		number, _ := strconv.ParseFloat(part, 64)
		total += number * unit
		unit /= 60
	}
	if strings.Contains(text, ".") {
		return value.Float(total)
	}
	return value.Integer(total)
}
