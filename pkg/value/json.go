package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/jsontext"
)

const maxJSONNesting = 1000

// AppendJSON appends v as plain JSON, with hashes in order. What JSON cannot
// hold, keys included, is written as its text; so secrets are redacted.
func AppendJSON(out []byte, v Value) []byte {
	switch v := v.(type) {
	case Undef:
		return append(out, "null"...)
	case Boolean, Integer:
		return append(out, v.String()...)
	case Float:
		if !math.IsNaN(float64(v)) && !math.IsInf(float64(v), 0) {
			return append(out, v.String()...)
		}
	case Array:
		out = append(out, '[')
		for i, element := range v {
			if i > 0 {
				out = append(out, ',')
			}
			out = AppendJSON(out, element)
		}
		return append(out, ']')
	case *Hash:
		out = append(out, '{')
		for i := range v.Len() {
			if i > 0 {
				out = append(out, ',')
			}
			key, element := v.At(i)
			out = AppendJSON(append(jsontext.AppendString(out, key.String()), ':'), element)
		}
		return append(out, '}')
	}
	return jsontext.AppendString(out, v.String())
}

// ParseJSON reads one JSON value, keeping the order of objects. An error names
// the line. A number with a fraction or an exponent is a Float.
func ParseJSON(data []byte) (Value, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	v, err := decodeJSON(decoder, 0)
	if err == nil {
		if _, extra := decoder.Token(); !errors.Is(extra, io.EOF) {
			err = errors.New("there is more text after the value")
		}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the text ends before the value does")
	}
	if err != nil {
		line := 1 + bytes.Count(data[:decoder.InputOffset()], []byte("\n"))
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return v, nil
}

func decodeJSON(decoder *json.Decoder, depth int) (Value, error) {
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case bool:
		return Boolean(token), nil
	case string:
		return String(token), nil
	case json.Number:
		return decodeJSONNumber(string(token))
	case json.Delim:
		if depth == maxJSONNesting {
			return nil, fmt.Errorf("values nest more than %d deep", maxJSONNesting)
		}
		return decodeJSONCollection(decoder, token == '{', depth+1)
	}
	return Undef{}, nil
}

func decodeJSONNumber(text string) (Value, error) {
	if !strings.ContainsAny(text, ".eE") {
		i, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return nil, fmt.Errorf("the integer %s does not fit in 64 bits", text)
		}
		return Integer(i), nil
	}
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %s is out of range", text)
	}
	return Float(f), nil
}

func decodeJSONCollection(decoder *json.Decoder, object bool, depth int) (Value, error) {
	items := Array{}
	for decoder.More() {
		item, err := decodeJSON(decoder, depth)
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := decoder.Token(); err != nil || !object {
		return items, err
	}
	hash := NewHash(len(items) / 2)
	for i := 0; i+1 < len(items); i += 2 {
		hash.Set(items[i], items[i+1])
	}
	return hash, nil
}

// MarshalJSON writes the hash as [AppendJSON] does.
func (h *Hash) MarshalJSON() ([]byte, error) { return AppendJSON(nil, h), nil }

// UnmarshalJSON reads a JSON object as [ParseJSON] does.
func (h *Hash) UnmarshalJSON(data []byte) error {
	v, err := ParseJSON(data)
	if err != nil {
		return err
	}
	switch v := v.(type) {
	case *Hash:
		*h = *v
	case Undef:
	default:
		return fmt.Errorf("expected a JSON object, found a value of type %s", v.TypeName())
	}
	return nil
}
