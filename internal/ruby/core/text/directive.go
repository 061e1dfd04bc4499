package text

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// directive is one letter of a template for pack or unpack, with its modifiers and count, as in "n*" or "a4".
type directive struct {
	letter byte
	// count is 1 unless it is given.
	count int
	isAll bool
	// size is the number of bytes of an integer or a float, and 0 for other directives.
	size                           int
	isBigEndian, isSigned, isFloat bool
}

// directives reads the template in the first argument.
func directives(c vm.Call) iter.Seq[directive] {
	if len(c.Args) > 1 {
		c.Refuse("the options of %s", c.Name)
	}
	template := read(c, c.ToString(c.Args[0]))
	return func(yield func(directive) bool) {
		for {
			template = strings.TrimLeft(template, rubytext.Space)
			if template == "" {
				return
			}
			c.Spend(1)
			var next directive
			next, template = cutDirective(c, template)
			if !yield(next) {
				return
			}
		}
	}
}

func cutDirective(c vm.Call, template string) (d directive, rest string) {
	d = directive{letter: template[0], count: 1}
	rest = template[1:]
	isOneOf := func(letters string) bool { return strings.IndexByte(letters, d.letter) >= 0 }
	if !isOneOf("aAZHhBbUmx" + "CcSsnvLlIiNVQq" + "FfegDdEG") {
		c.Refuse("the directive %q of %s", d.letter, c.Name)
	}
	if rest != "" && (rest[0] == '_' || rest[0] == '!') {
		c.Refuse("the modifier %q of %s", rest[0], c.Name)
	}
	// These are the directives for numbers of 1, 2, 4 and 8 bytes.
	for i, letters := range []string{"Cc", "Ssnv", "LlIiNVFfeg", "QqDdEG"} {
		if isOneOf(letters) {
			d.size = 1 << i
		}
	}
	d.isSigned = isOneOf("csliq")
	d.isFloat = isOneOf("FfegDdEG")
	nativeIsBig := binary.NativeEndian.Uint16([]byte{0, 1}) == 1
	d.isBigEndian = isOneOf("nNgG") || nativeIsBig && !isOneOf("vVeE")
	if isOneOf("SsLlIiQq") && rest != "" && (rest[0] == '<' || rest[0] == '>') {
		d.isBigEndian = rest[0] == '>'
		rest = rest[1:]
	}
	rest, d.isAll = strings.CutPrefix(rest, "*")
	if !d.isAll && rest != "" && isDigit(rest[0]) {
		d.count, rest = cutNumber(rest)
	}
	if d.count > vm.MaxBytes {
		c.Refuse("so large a count for %s", c.Name)
	}
	return d, rest
}

// countOf returns the directive's count. For the count "*" it returns available, the number of items that are left.
func (d directive) countOf(available int) int {
	if d.isAll {
		return available
	}
	return d.count
}

// digitBits is the number of bits that one character stands for, in the directives H, h, B and b.
func (d directive) digitBits() int {
	if d.letter == 'H' || d.letter == 'h' {
		return 4
	}
	return 1
}

// digitPlace returns the byte that holds digit i, and how far the digit is shifted in it. A capital letter starts at the high end.
func (d directive) digitPlace(i int) (offset, shift int) {
	bit := i * d.digitBits()
	if d.letter == 'H' || d.letter == 'B' {
		return bit / 8, 8 - d.digitBits() - bit%8
	}
	return bit / 8, bit % 8
}

func (d directive) encodeBits(bits uint64) []byte {
	encoded := binary.LittleEndian.AppendUint64(nil, bits)[:d.size]
	if d.isBigEndian {
		slices.Reverse(encoded)
	}
	return encoded
}

func (d directive) decodeBits(encoded string) uint64 {
	var bytes [8]byte
	copy(bytes[:], encoded)
	if d.isBigEndian {
		slices.Reverse(bytes[:d.size])
	}
	return binary.LittleEndian.Uint64(bytes[:])
}
