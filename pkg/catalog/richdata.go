package catalog

import (
	"encoding/base64"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	typeKey  = "__ptype"
	valueKey = "__pvalue"
)

func tagged(typeName string, data value.Value) *value.Hash {
	return value.NewHash(2).Put(typeKey, value.String(typeName)).Put(valueKey, data)
}

// isPlain reports whether JSON holds v as it is. A hash that has the type key
// is not plain: read back, data from a fact could turn into a Deferred call.
func isPlain(v value.Value) bool {
	switch v := v.(type) {
	case value.Undef, value.Boolean, value.Integer, value.Float:
		return true
	case value.String:
		return utf8.ValidString(string(v))
	case value.Array:
		for _, element := range v {
			if !isPlain(element) {
				return false
			}
		}
		return true
	case *value.Hash:
		for key, element := range v.All() {
			if !isPlainKey(key) || !isPlain(element) {
				return false
			}
		}
		return true
	}
	return false
}

func isPlainKey(key value.Value) bool {
	text, ok := key.(value.String)
	return ok && text != typeKey && isPlain(key)
}

// toRichData returns v in a form that JSON can hold.
func toRichData(v value.Value) value.Value {
	if isPlain(v) {
		return v
	}
	switch v := v.(type) {
	case value.String:
		return value.Binary(v).RichData()
	case value.Default:
		return value.NewHash(1).Put(typeKey, value.String("Default"))
	case value.Sensitive:
		return tagged("Sensitive", toRichData(v.Unwrap()))
	case value.Array:
		data := make(value.Array, len(v))
		for i, element := range v {
			data[i] = toRichData(element)
		}
		return data
	case *value.Hash:
		return hashToRichData(v)
	case value.Rich:
		return valuesToRichData(v.RichData())
	}
	return value.String(v.String())
}

func hashToRichData(hash *value.Hash) value.Value {
	for key := range hash.All() {
		if !isPlainKey(key) {
			flat := make(value.Array, 0, 2*hash.Len())
			for key, element := range hash.All() {
				flat = append(flat, key, element)
			}
			return tagged("Hash", toRichData(flat))
		}
	}
	return valuesToRichData(hash)
}

func valuesToRichData(hash *value.Hash) *value.Hash {
	data := value.NewHash(hash.Len())
	for key, element := range hash.All() {
		data.Set(key, toRichData(element))
	}
	return data
}

// fromRichData undoes toRichData. It reuses the collections of data.
func fromRichData(data value.Value) (value.Value, error) {
	var err error
	switch data := data.(type) {
	case value.Array:
		for i := range data {
			if data[i], err = fromRichData(data[i]); err != nil {
				return nil, err
			}
		}
	case *value.Hash:
		for key, element := range data.All() {
			if element, err = fromRichData(element); err != nil {
				return nil, err
			}
			data.Set(key, element)
		}
		if typeName, rich := data.Lookup(typeKey); rich {
			return decodeTagged(typeName.String(), data)
		}
	}
	return data, nil
}

func decodeTagged(typeName string, data *value.Hash) (value.Value, error) {
	payload, _ := data.Lookup(valueKey)
	switch typeName {
	case "Default":
		return value.Default{}, nil
	case "Sensitive":
		return value.NewSensitive(payload), nil
	case "Regexp":
		return value.NewRegexp(payload.String())
	case "Binary":
		decoded, err := base64.StdEncoding.DecodeString(payload.String())
		return value.Binary(decoded), err
	case "Timestamp":
		instant, err := time.Parse("2006-01-02T15:04:05.999999999 UTC", payload.String())
		return value.Timestamp{Time: instant}, err
	case "Hash":
		return decodeFlatHash(payload)
	case "Deferred":
		name, _ := data.Lookup("name")
		given, _ := data.Lookup("arguments")
		arguments, isArray := given.(value.Array)
		if name.String() == "" || !isArray && !value.IsUndef(given) {
			return nil, errors.New("a Deferred value needs a name, and an array if it has arguments")
		}
		return value.Deferred{Function: name.String(), Arguments: arguments}, nil
	}
	return opaque{typeName, data}, nil
}

func decodeFlatHash(payload value.Value) (value.Value, error) {
	flat, ok := payload.(value.Array)
	if !ok || len(flat)%2 != 0 {
		return nil, fmt.Errorf("a rich Hash needs an array of keys and values, not this %s", payload.TypeName())
	}
	hash := value.NewHash(len(flat) / 2)
	for i := 0; i < len(flat); i += 2 {
		hash.Set(flat[i], flat[i+1])
	}
	return hash, nil
}

// opaque is a rich value, such as a SemVer, that only the language can compute
// with. It keeps its text and is written back unchanged.
type opaque struct {
	typeName string
	data     *value.Hash
}

func (o opaque) TypeName() string      { return o.typeName }
func (o opaque) RichData() *value.Hash { return o.data }

func (o opaque) String() string {
	if payload, ok := o.data.Lookup(valueKey); ok {
		return payload.String()
	}
	return o.data.String()
}
