package value

import (
	"fmt"
	"math"

	"github.com/bunraku-project/bunraku/internal/text/jsontext"
)

// AppendJSON appends v as plain JSON, with hashes in order. A value or key that JSON cannot hold is written as its text; so
// secrets are redacted. A byte that is not UTF-8 is written as an escape from \udc80 to \udcff, which [ParseJSON] reads
// back. An [Unknown] is written in the form that [ParseFacts] reads.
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
	case Unknown:
		return AppendJSON(out, v.Encoded())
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
			out = jsontext.AppendString(out, key.String())
			out = append(out, ':')
			out = AppendJSON(out, element)
		}
		return append(out, '}')
	}
	return jsontext.AppendString(out, v.String())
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
