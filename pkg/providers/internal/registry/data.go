package registry

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// kind is the type of a value, by the registry's numbers.
type kind uint32

const (
	kindString kind = 1
	kindExpand kind = 2
	kindBinary kind = 3
	kindDWord  kind = 4
	kindArray  kind = 7
	kindQWord  kind = 11
)

var kindNames = [...]string{
	kindString: "string",
	kindExpand: "expand",
	kindBinary: "binary",
	kindDWord:  "dword",
	kindArray:  "array",
	kindQWord:  "qword",
}

func kindNamed(name string) kind { return kind(slices.Index(kindNames[:], name)) }

func (k kind) String() string {
	if k < kind(len(kindNames)) && kindNames[k] != "" {
		return kindNames[k]
	}
	return fmt.Sprintf("type %d", uint32(k))
}

// content is a value as the registry stores it.
type content struct {
	kind  kind
	bytes []byte
}

// encode turns the data of a manifest into content. Its errors never quote the data.
func encode(k kind, data []string) (c content, err error) {
	c.kind = k
	if k != kindArray && len(data) > 1 {
		return c, errors.New("data can be an array only if the type is array")
	}
	text := strings.Join(data, "")
	if strings.Contains(text, "\x00") {
		return c, errors.New("data cannot hold a NUL")
	}
	switch k {
	case kindArray:
		if slices.Contains(data, "") {
			return c, errors.New("an array cannot hold an empty string, which would end it")
		}
		// Each string ends with a NUL, and an empty string ends the array.
		terminated := append(slices.Clone(data), "")
		c.bytes = encodeText(strings.Join(terminated, "\x00"))
	case kindDWord:
		c.bytes, err = encodeNumber(text, 32)
	case kindQWord:
		c.bytes, err = encodeNumber(text, 64)
	case kindBinary:
		// A single digit stands for one byte.
		if len(text) == 1 {
			text = "0" + text
		}
		for pairs := range strings.FieldsSeq(text) {
			if c.bytes, err = hex.AppendDecode(c.bytes, []byte(pairs)); err != nil {
				return c, errors.New("binary data must be pairs of hexadecimal digits, as 'ca fe 01'")
			}
		}
	default:
		c.bytes = encodeText(text)
	}
	return c, err
}

// encodeText returns a text as little-endian UTF-16, with a NUL at its end.
func encodeText(text string) (bytes []byte) {
	for _, unit := range utf16.Encode([]rune(text + "\x00")) {
		bytes = binary.LittleEndian.AppendUint16(bytes, unit)
	}
	return bytes
}

// encodeNumber returns a number as little-endian bytes. A negative number is stored as its two's complement.
func encodeNumber(text string, bits int) ([]byte, error) {
	n, ok := new(big.Int).SetString(strings.TrimSpace(text), 0)
	if !ok || n.BitLen() > bits {
		return nil, fmt.Errorf("data must be a whole number of at most %d bits", bits)
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), 64)
	n.Mod(n, modulus)
	return binary.LittleEndian.AppendUint64(nil, n.Uint64())[:bits/8], nil
}

// data returns the content as a manifest would write it. It accepts text with
// missing or extra NULs at the end, as other programs store it.
func (c content) data() value.Value {
	switch {
	case c.kind == kindString, c.kind == kindExpand:
		return value.String(c.texts()[0])
	case c.kind == kindArray:
		texts := c.texts()
		for len(texts) > 0 && texts[len(texts)-1] == "" {
			texts = texts[:len(texts)-1]
		}
		return value.Strings(texts...)
	case c.kind == kindDWord && len(c.bytes) == 4:
		return value.Integer(binary.LittleEndian.Uint32(c.bytes))
	case c.kind == kindQWord && len(c.bytes) == 8:
		n := binary.LittleEndian.Uint64(c.bytes)
		if n > math.MaxInt64 {
			return value.String(strconv.FormatUint(n, 10))
		}
		return value.Integer(n)
	}
	return value.String(fmt.Sprintf("% x", c.bytes))
}

// texts decodes the content as UTF-16, and splits it at each NUL.
func (c content) texts() []string {
	units := make([]uint16, len(c.bytes)/2)
	for i := range units {
		units[i] = binary.LittleEndian.Uint16(c.bytes[2*i:])
	}
	return strings.Split(string(utf16.Decode(units)), "\x00")
}
