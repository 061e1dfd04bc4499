package text

import (
	"encoding/base64"
	"math"
	"math/big"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// unpacker reads values from the bytes of a string.
type unpacker struct {
	c      vm.Call
	rest   string
	values *vm.Array
}

func unpack(c vm.Call, s *vm.String) vm.Value {
	u := unpacker{c: c, rest: s.Text(), values: vm.NewArray()}
	for d := range directives(c) {
		u.run(d)
	}
	if c.Block == nil {
		return u.values
	}
	return c.Refuse("unpack with a block")
}

func unpackFirst(c vm.Call, s *vm.String) vm.Value {
	u := unpacker{c: c, rest: s.Text(), values: vm.NewArray()}
	for d := range directives(c) {
		u.run(d)
		if len(u.values.Items) > 0 {
			return u.values.Items[0]
		}
	}
	return nil
}

// take consumes size bytes, or the remaining bytes if there are fewer.
func (u *unpacker) take(size int) string {
	taken := u.rest[:min(size, len(u.rest))]
	u.rest = u.rest[len(taken):]
	u.c.SpendBytes(len(taken))
	return taken
}

func (u *unpacker) add(v vm.Value) { push(u.c, u.values, v) }

func (u *unpacker) run(d directive) {
	switch d.letter {
	case 'a', 'A', 'Z':
		u.add(vm.NewEncoded(u.text(d), vm.Binary))
	case 'H', 'h', 'B', 'b':
		u.add(vm.NewEncoded(u.digits(d), vm.ASCII))
	case 'm':
		u.add(vm.NewEncoded(u.base64(d), vm.Binary))
	case 'x':
		if d.countOf(0) > len(u.rest) {
			u.c.Raise("ArgumentError", "x outside of string")
		}
		u.take(d.countOf(len(u.rest)))
	case 'U':
		u.characters(d)
	default:
		for range d.countOf(len(u.rest) / d.size) {
			u.add(u.number(d))
		}
	}
}

func (u *unpacker) text(d directive) string {
	size := d.countOf(len(u.rest))
	end := strings.IndexByte(u.rest[:min(size, len(u.rest))], 0)
	if d.letter == 'Z' && d.isAll && end >= 0 {
		size = end + 1
	}
	text := u.take(size)
	switch d.letter {
	case 'A':
		text = strings.TrimRight(text, " \x00")
	case 'Z':
		text, _, _ = strings.Cut(text, "\x00")
	}
	return text
}

func (u *unpacker) digits(d directive) string {
	available := len(u.rest) * 8 / d.digitBits()
	count := min(d.countOf(available), available)
	reserve(u.c, 1, count)
	bytes := u.take((count*d.digitBits() + 7) / 8)
	digits := make([]byte, count)
	for i := range digits {
		offset, shift := d.digitPlace(i)
		mask := byte(1<<d.digitBits() - 1)
		digit := (bytes[offset] >> shift) & mask
		digits[i] = "0123456789abcdef"[digit]
	}
	return string(digits)
}

func (u *unpacker) base64(d directive) string {
	if d.count == 0 {
		text := u.take(len(u.rest))
		decoded, err := base64.StdEncoding.Strict().DecodeString(text)
		if err != nil || strings.ContainsAny(text, "\r\n") {
			u.c.Raise("ArgumentError", "invalid base64")
		}
		return string(decoded)
	}
	// The lenient form skips foreign characters, and stops at a "=" in a position where padding is valid.
	var digits []byte
	for u.rest != "" && (u.rest[0] != '=' || len(digits)%4 < 2) {
		b := u.take(1)[0]
		isLetter := b >= 'a' && b <= 'z' || b >= 'A' && b <= 'Z'
		if isLetter || isDigit(b) || b == '+' || b == '/' {
			digits = append(digits, b)
		}
		u.c.Spend(1)
	}
	if len(digits)%4 == 1 {
		digits = digits[:len(digits)-1]
	}
	// This cannot fail: only digits are left, and their count is valid for Base64.
	decoded, _ := base64.RawStdEncoding.AppendDecode(nil, digits)
	return string(decoded)
}

func (u *unpacker) characters(d directive) {
	for count := d.countOf(len(u.rest)); count > 0 && u.rest != ""; count-- {
		code, size := utf8.DecodeRuneInString(u.rest)
		if code == utf8.RuneError && size == 1 {
			u.c.Refuse("unpacking characters that are not valid UTF-8")
		}
		u.take(size)
		u.add(int(code))
	}
}

// number reads an integer or a float. It is nil if too few bytes are left.
func (u *unpacker) number(d directive) vm.Value {
	if len(u.rest) < d.size {
		if u.c.Name == "unpack1" {
			u.c.Refuse("unpack1 of too few bytes")
		}
		return nil
	}
	bits := d.decodeBits(u.take(d.size))
	unused := 64 - 8*d.size
	switch {
	case d.isFloat && d.size == 4:
		return float64(math.Float32frombits(uint32(bits)))
	case d.isFloat:
		return math.Float64frombits(bits)
	case d.isSigned:
		// Shifting up and down again copies the sign into the unused bits.
		return vm.Integer(big.NewInt(int64(bits) << unused >> unused))
	}
	return vm.Integer(new(big.Int).SetUint64(bits))
}
