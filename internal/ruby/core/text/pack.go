package text

import (
	"encoding/base64"
	"math"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/core/numbers"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// packer builds the result of Array#pack.
type packer struct {
	c      vm.Call
	items  []vm.Value
	packed []byte
}

func pack(c vm.Call, array *vm.Array) vm.Value {
	p := packer{c: c, items: array.Items}
	// Base64 is ASCII, and code points are UTF-8. Any other directive makes the result binary.
	encoding := vm.ASCII
	for d := range directives(c) {
		if encoding == vm.ASCII && d.letter == 'U' {
			encoding = vm.UTF8
		} else if d.letter != 'm' && d.letter != 'U' {
			encoding = vm.Binary
		}
		p.run(d)
	}
	return vm.NewEncoded(string(p.packed), encoding)
}

func (p *packer) next() vm.Value {
	if len(p.items) == 0 {
		p.c.Raise("ArgumentError", "too few arguments")
	}
	item := p.items[0]
	p.items = p.items[1:]
	p.c.Spend(1)
	return item
}

// nextText takes a string, for which nil is an empty one.
func (p *packer) nextText() string {
	item := p.next()
	if item == nil {
		return ""
	}
	return p.c.Text(item)
}

// grow adds size zero bytes, and returns them to be filled in.
func (p *packer) grow(size int) []byte {
	start := len(p.packed)
	p.c.CheckBytes(start + size)
	p.c.SpendBytes(size)
	p.packed = append(p.packed, make([]byte, size)...)
	return p.packed[start:]
}

func (p *packer) write(bytes []byte) { copy(p.grow(len(bytes)), bytes) }

func (p *packer) run(d directive) {
	switch d.letter {
	case 'a', 'A', 'Z':
		p.text(d, p.nextText())
	case 'H', 'h', 'B', 'b':
		p.digits(d, p.nextText())
	case 'm':
		p.base64(d, p.c.Text(p.next()))
	case 'x':
		p.grow(d.countOf(0))
	default:
		for range d.countOf(len(p.items)) {
			p.number(d, p.next())
		}
	}
}

func (p *packer) text(d directive, text string) {
	if d.letter == 'Z' && d.isAll {
		text += "\x00"
	}
	room := p.grow(d.countOf(len(text)))
	copied := copy(room, text)
	if d.letter == 'A' {
		copy(room[copied:], strings.Repeat(" ", len(room)-copied))
	}
}

func (p *packer) digits(d directive, digits string) {
	count := d.countOf(len(digits))
	if count > len(digits) {
		p.c.Refuse("packing more digits than there are")
	}
	room := p.grow((count*d.digitBits() + 7) / 8)
	p.c.SpendBytes(count)
	for i := range count {
		digit := digits[i]
		// Setting the bit 0x20 makes a letter lower case. The low four bits of "a" are 1, and it stands for 10.
		letter := digit | 0x20
		if d.digitBits() == 4 && letter >= 'a' && letter <= 'z' {
			digit = digit&0xf + 9
		}
		offset, shift := d.digitPlace(i)
		mask := byte(1<<d.digitBits() - 1)
		room[offset] |= (digit & mask) << shift
	}
}

func (p *packer) base64(d directive, text string) {
	if d.count == 0 {
		room := p.grow(base64.StdEncoding.EncodedLen(len(text)))
		base64.StdEncoding.Encode(room, []byte(text))
		return
	}
	// Ruby's usual line has 60 characters. A line always holds whole groups of three bytes.
	bytesPerLine := 45
	if d.count > 2 {
		bytesPerLine = d.count / 3 * 3
	}
	for line := range slices.Chunk([]byte(text), bytesPerLine) {
		encoded := base64.StdEncoding.AppendEncode(nil, line)
		p.write(append(encoded, '\n'))
	}
}

func (p *packer) number(d directive, item vm.Value) {
	c := p.c
	switch {
	case d.letter == 'U':
		code := c.ToInt(item)
		if code < 0 || code > utf8.MaxRune || !utf8.ValidRune(rune(code)) {
			c.Refuse("packing a number that is no character")
		}
		p.write(utf8.AppendRune(nil, rune(code)))
	case !d.isFloat:
		p.write(d.encodeBits(lowBits(c, item)))
	case !c.IsA(item, c.Class("Numeric")):
		c.Raise("TypeError", "can't convert %s into Float", c.TypeName(item))
	default:
		x := numbers.ToFloat(c.Machine, item)
		if math.IsNaN(x) {
			c.Refuse("packing NaN")
		}
		bits := math.Float64bits(x)
		if d.size == 4 {
			bits = uint64(math.Float32bits(float32(x)))
		}
		p.write(d.encodeBits(bits))
	}
}

// lowBits returns the lowest 64 bits of an integer, in two's complement.
func lowBits(c vm.Call, v vm.Value) uint64 {
	if v == nil {
		c.Raise("TypeError", "no implicit conversion of nil into Integer")
	}
	n := numbers.ToInteger(c.Machine, v)
	if small, ok := n.(int); ok {
		return uint64(small)
	}
	mask := new(big.Int).SetUint64(math.MaxUint64)
	return new(big.Int).And(numbers.Big(n), mask).Uint64()
}
