package rubytext

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

var (
	errNotInteger = errors.New("it is not an integer")
	errNotNumber  = errors.New("it is not a number")
	errOverflow   = errors.New("it does not fit in 64 bits")
)

func cutSign(text string) (sign, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[:1], text[1:]
	}
	return "", text
}

// cutDigits splits off the digits that start text, and drops single underscores between them.
func cutDigits(text string, base int) (digits, rest string) {
	known := "0123456789abcdefghijklmnopqrstuvwxyz"[:base]
	digitAt := func(i int) bool {
		return i < len(text) && strings.Contains(known, strings.ToLower(text[i:i+1]))
	}
	end := 0
	for digitAt(end) || end > 0 && digitAt(end+1) && text[end] == '_' {
		end++
	}
	return strings.ReplaceAll(text[:end], "_", ""), text[end:]
}

// ScanInteger reads the integer that starts text, after any white space, and returns the rest of the text. The base is from
// 2 to 36, or 0 to let a prefix such as 0x or 0 decide.
func ScanInteger(text string, base int) (n int64, rest string, err error) {
	digits, base, rest := ScanDigits(text, base)
	if digits == "" {
		return 0, text, errNotInteger
	}
	if n, err = strconv.ParseInt(digits, base, 64); err != nil {
		return 0, rest, errOverflow
	}
	return n, rest, nil
}

// ScanDigits is ScanInteger for a number of any size. It returns the digits with their sign, or "", and the base that they are in.
func ScanDigits(text string, base int) (digits string, actualBase int, rest string) {
	sign, rest := cutSign(strings.TrimLeft(text, Space))
	if len(rest) > 2 && rest[0] == '0' {
		prefixed := map[byte]int{'b': 2, 'o': 8, 'd': 10, 'x': 16}[lowerLetter(rest[1])]
		if digits, _ := cutDigits(rest[2:], prefixed); digits != "" && (base == 0 || base == prefixed) {
			base = prefixed
			rest = rest[2:]
		}
	}
	if base == 0 {
		base = 10
		if strings.HasPrefix(rest, "0") {
			base = 8
		}
	}
	digits, rest = cutDigits(rest, base)
	if digits == "" {
		return "", base, text
	}
	return sign + digits, base, rest
}

// ParseInteger is Kernel#Integer: all of text must be an integer. The error does not repeat the text.
func ParseInteger(text string, base int) (int64, error) {
	n, rest, err := ScanInteger(text, base)
	if strings.TrimLeft(rest, Space) != "" {
		return 0, errNotInteger
	}
	return n, err
}

// ScanFloat reads the decimal number that starts text, as String#to_f does, and returns the rest of the text.
func ScanFloat(text string) (f float64, rest string, found bool) {
	number, rest := cutSign(strings.TrimLeft(text, Space))
	whole, rest := cutDigits(rest, 10)
	number += whole
	if fraction, after := cutDigits(strings.TrimPrefix(rest, "."), 10); fraction != "" {
		number = number + "." + fraction
		rest = after
	} else if whole == "" {
		return 0, text, false
	}
	if rest != "" && lowerLetter(rest[0]) == 'e' {
		sign, unsigned := cutSign(rest[1:])
		if exponent, after := cutDigits(unsigned, 10); exponent != "" {
			number = number + "e" + sign + exponent
			rest = after
		}
	}
	// A number that is out of range gives an infinity, as in Ruby.
	f, _ = strconv.ParseFloat(number, 64)
	return f, rest, true
}

// ParseFloat is Kernel#Float: all of text must be a decimal number, or a hexadecimal integer.
func ParseFloat(text string) (float64, error) {
	if strings.ContainsAny(text, "xX") {
		n, err := ParseInteger(text, 0)
		return float64(n), err
	}
	f, rest, found := ScanFloat(text)
	if !found || strings.TrimLeft(rest, Space) != "" {
		return 0, errNotNumber
	}
	return f, nil
}

// Truncate is Float#to_i, for results that fit in 64 bits.
func Truncate(f float64) (int64, error) {
	if f >= math.MinInt64 && f < math.MaxInt64 {
		return int64(f), nil
	}
	return 0, errors.New("the number " + strconv.FormatFloat(f, 'g', -1, 64) + " does not fit in a 64-bit integer")
}
