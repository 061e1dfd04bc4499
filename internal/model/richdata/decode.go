package richdata

import (
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Decode undoes [Encode]. It reuses the collections of data.
func Decode(data value.Value) (value.Value, error) {
	var err error
	switch data := data.(type) {
	case value.Array:
		for i := range data {
			if data[i], err = Decode(data[i]); err != nil {
				return nil, err
			}
		}
	case *value.Hash:
		for key, element := range data.All() {
			if element, err = Decode(element); err != nil {
				return nil, err
			}
			data.Set(key, element)
		}
		if typeName, rich := data.Lookup(TypeKey); rich {
			return decodeTagged(typeName.String(), data)
		}
	}
	return data, nil
}

// decodeTagged returns the value that a hash with a [TypeKey] stands for.
func decodeTagged(typeName string, data *value.Hash) (value.Value, error) {
	payload, _ := data.Lookup(ValueKey)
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
	return opaqueValue{typeName, data}, nil
}

// decodeFlatHash reads a hash that was written as an array of keys and values in turn, because JSON cannot hold its keys.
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

// opaqueValue is a rich value, such as a SemVer, that only the language can compute
// with. It keeps its text and is written back unchanged.
type opaqueValue struct {
	typeName string
	data     *value.Hash
}

func (o opaqueValue) TypeName() string      { return o.typeName }
func (o opaqueValue) RichData() *value.Hash { return o.data }

func (o opaqueValue) String() string {
	if payload, ok := o.data.Lookup(ValueKey); ok {
		return payload.String()
	}
	return o.data.String()
}
