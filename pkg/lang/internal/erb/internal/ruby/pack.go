package ruby

import (
	"encoding/base64"
	"encoding/hex"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// directive is one letter of a format of pack, with its count.
type directive struct {
	letter byte
	// count is -1 for *.
	count int
}

func (in *interp) directives(format string) (list []directive) {
	for format = strings.ReplaceAll(format, " ", ""); format != ""; {
		rest := strings.TrimLeft(format[1:], "0123456789*")
		d := directive{format[0], 1}
		if count := format[1 : len(format)-len(rest)]; count == "*" {
			d.count = -1
		} else if n, err := strconv.ParseUint(count, 10, 20); err == nil {
			d.count = int(n)
		} else if count != "" {
			d.letter = '?'
		}
		if !strings.ContainsRune("CnNvV", rune(d.letter)) && (d.letter != 'm' || d.count > 1) && (!strings.ContainsRune("Ha", rune(d.letter)) || d.count == 0) {
			in.refuse("the pack directive %s", format[:len(format)-len(rest)])
		}
		list, format = append(list, d), rest
	}
	return list
}

// width is the size of an integer, or 0 for a directive about text.
func (d directive) width() int {
	return [...]int{0, 1, 2, 2, 4, 4}[strings.IndexByte("CnvNV", d.letter)+1]
}

// inOrder turns big-endian bytes to or from the directive's order.
func (d directive) inOrder(bytes []byte) []byte {
	if d.letter == 'v' || d.letter == 'V' {
		slices.Reverse(bytes)
	}
	return bytes
}

func (in *interp) pack(items []object, format string) object {
	var out strings.Builder
	take := func() object {
		if len(items) == 0 {
			in.raise("ArgumentError", "pack has too few elements for its format")
		}
		item := items[0]
		items = items[1:]
		return item
	}
	for _, d := range in.directives(format) {
		if d.width() == 0 {
			in.write(&out, in.packText(d, need[*str](in, take()).text))
			continue
		}
		for i := 0; i < d.count || d.count < 0 && len(items) > 0; i++ {
			n := uint32(in.toInt(take()))
			in.write(&out, string(d.inOrder([]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}[4-d.width():])))
		}
	}
	return in.binary(out.String())
}

func (in *interp) packText(d directive, text string) string {
	if d.letter == 'm' {
		encoded := base64.StdEncoding.EncodeToString([]byte(text))
		if d.count == 0 || text == "" {
			return encoded
		}
		return joinWith(in, slices.Collect(slices.Chunk([]byte(encoded), 60)), "\n", func(line []byte) string { return string(line) }) + "\n"
	}
	if d.count >= 0 && d.count != len(text) {
		in.refuse("packing text to another length")
	}
	if d.letter == 'a' {
		return text
	}
	bytes, err := hex.DecodeString(text + "0"[:len(text)%2])
	if err != nil {
		in.refuse("packing text that is not hexadecimal")
	}
	return string(bytes)
}

func (in *interp) unpack(data, format string) *array {
	fields := in.array()
	take := func(n int) string {
		if n < 0 || n > len(data) {
			n = len(data)
		}
		part := data[:n]
		data = data[n:]
		return part
	}
	for _, d := range in.directives(format) {
		switch d.letter {
		case 'a':
			in.push(fields, in.binary(take(d.count)))
		case 'H':
			if d.count < 0 {
				d.count = 2 * len(data)
			}
			digits := hex.EncodeToString([]byte(take((d.count + 1) / 2)))
			in.push(fields, in.str(digits[:min(d.count, len(digits))]))
		case 'm':
			in.push(fields, in.decodeBase64(take(-1), d.count == 0))
		default:
			for i := 0; i < d.count || d.count < 0 && len(data) >= d.width(); i++ {
				var n object
				if len(data) >= d.width() {
					n = in.integer(new(big.Int).SetBytes(d.inOrder([]byte(take(d.width())))))
				}
				in.push(fields, n)
			}
		}
	}
	return fields
}

func (in *interp) decodeBase64(text string, strict bool) object {
	bytes, err := base64.StdEncoding.Strict().DecodeString(text)
	if strict && (err != nil || strings.ContainsAny(text, "\r\n")) {
		in.raise("ArgumentError", "this text is not Base64")
	}
	if err != nil {
		if bytes, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(text), ""), "=")); err != nil {
			in.refuse("decoding text that is not Base64")
		}
	}
	return in.binary(string(bytes))
}
