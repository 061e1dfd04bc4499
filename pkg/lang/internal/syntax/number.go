package syntax

import (
	"errors"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

var (
	errNotNumber  = errors.New("is not a number")
	errNotOctal   = errors.New("is not a number: a leading 0 makes it octal, which has the digits 0 to 7")
	errOutOfRange = errors.New("is outside the range of a 64-bit number")
)

// ParseNumber reads a decimal, octal, hexadecimal or floating point number, with an optional sign. The error's text is
// worded to follow the number, as in "09 is not a number".
func ParseNumber(text string) (value.Value, error) {
	sign := ""
	digits := text
	if digits != "" && (digits[0] == '-' || digits[0] == '+') {
		sign = digits[:1]
		digits = strings.TrimLeft(digits[1:], " \t")
	}
	if digits == "" || !isDigit(digits[0]) || strings.Contains(digits, "_") {
		return nil, errNotNumber
	}
	switch {
	case len(digits) > 2 && strings.EqualFold(digits[:2], "0x") && isWordByte(digits[2]):
		return parseInteger(sign+digits[2:], 16, errNotNumber)
	case len(digits) > 1 && digits[0] == '0' && isDigit(digits[1]):
		return parseInteger(sign+digits, 8, errNotOctal)
	case !strings.ContainsAny(digits, ".eE"):
		return parseInteger(sign+digits, 10, errNotNumber)
	}
	// Unlike Go, Puppet needs a digit after the point.
	if _, fraction, found := strings.Cut(digits, "."); found && (fraction == "" || !isDigit(fraction[0])) {
		return nil, errNotNumber
	}
	number, err := strconv.ParseFloat(sign+digits, 64)
	return value.Float(number), numberError(err, errNotNumber)
}

func parseInteger(text string, base int, malformed error) (value.Value, error) {
	number, err := strconv.ParseInt(text, base, 64)
	return value.Integer(number), numberError(err, malformed)
}

func numberError(err, malformed error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return errOutOfRange
	}
	return malformed
}
