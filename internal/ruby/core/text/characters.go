package text

import (
	"iter"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// isBytewise reports whether each character of a string is one byte.
func isBytewise(s *vm.String) bool { return s.Encoding != vm.UTF8 || s.IsASCII() }

// mustBeValid refuses a string with bytes that are invalid in its encoding. Each of Ruby's methods treats such bytes in its own way.
func mustBeValid(c vm.Call, s *vm.String) {
	if !s.IsValid() {
		c.Refuse("%s with a string that is not valid in its encoding", c.Name)
	}
}

// read returns the text of a valid string, and charges for going through it.
func read(c vm.Call, s *vm.String) string {
	c.SpendBytes(len(s.Text()))
	mustBeValid(c, s)
	return s.Text()
}

// length counts characters. An invalid byte counts as one character.
func length(c vm.Call, s *vm.String) int { return indexAt(c, s, len(s.Text())) }

// indexAt returns the index of the character at a byte offset.
func indexAt(c vm.Call, s *vm.String, offset int) int {
	if isBytewise(s) {
		return offset
	}
	c.SpendBytes(offset)
	return utf8.RuneCountInString(s.Text()[:offset])
}

// advance returns the byte offset that lies count characters after offset, or the end of the string.
func advance(c vm.Call, s *vm.String, offset, count int) int {
	text := s.Text()
	if isBytewise(s) {
		return offset + min(count, len(text)-offset)
	}
	c.SpendBytes(min(count, len(text)))
	for ; count > 0 && offset < len(text); count-- {
		_, size := utf8.DecodeRuneInString(text[offset:])
		offset += size
	}
	return offset
}

// offsetOf returns the byte offset of an index, which counts from the end if it is negative. It is -1 if the index is outside the string.
func offsetOf(c vm.Call, s *vm.String, index int) int {
	if index == 0 {
		return 0
	}
	size := length(c, s)
	if index < 0 {
		index += size
	}
	if index < 0 || index > size {
		return -1
	}
	return advance(c, s, 0, index)
}

// codes yields the code points of a valid string.
func codes(s *vm.String) iter.Seq[rune] {
	text := s.Text()
	bytewise := isBytewise(s)
	return func(yield func(rune) bool) {
		for offset := 0; offset < len(text); {
			code := rune(text[offset])
			size := 1
			if !bytewise {
				code, size = utf8.DecodeRuneInString(text[offset:])
			}
			if !yield(code) {
				return
			}
			offset += size
		}
	}
}

func appendCode(text []byte, code rune, encoding vm.Encoding) []byte {
	if encoding == vm.UTF8 {
		return utf8.AppendRune(text, code)
	}
	return append(text, byte(code))
}

// isCompatible reports whether two strings can be joined or compared character by character.
func isCompatible(a, b *vm.String) bool {
	return a.Encoding == b.Encoding || b.IsASCII() || a.IsASCII()
}

// commonEncoding returns the encoding of two strings that are joined, or raises an error if their encodings are incompatible.
func commonEncoding(c vm.Call, a, b *vm.String) vm.Encoding {
	switch {
	case a.Encoding == b.Encoding || b.IsASCII():
		return a.Encoding
	case !a.IsASCII():
		c.Raise("Encoding::CompatibilityError", "incompatible character encodings: %s and %s",
			encodingName(a.Encoding), encodingName(b.Encoding))
	}
	return b.Encoding
}

// concat appends one string to another.
func concat(c vm.Call, target, added *vm.String) {
	commonEncoding(c, target, added)
	c.Concat(target, added)
}

// searchText converts an argument that is to be looked for in a string.
func searchText(c vm.Call, s *vm.String, argument vm.Value) string {
	sought := c.ToString(argument)
	commonEncoding(c, s, sought)
	return read(c, sought)
}
