package rubyworker

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/value"
)

const tag = "__ptype"

// Object is a Ruby object that Puppet has no value for. It can be handed back to its worker.
type Object struct {
	id   value.Integer
	text string
}

// TypeName implements [value.Value].
func (Object) TypeName() string { return "Runtime" }

func (o Object) String() string { return o.text }

// Key implements [value.Keyed].
func (o Object) Key() string { return strconv.Itoa(int(o.id)) }

// Described is a value that tells Ruby more about itself than its text.
type Described interface {
	value.Value
	Description() *value.Hash
}

func tagged(kind string, payload value.Value) *value.Hash {
	return value.NewHash(4).Put(tag, value.String(kind)).Put("value", payload)
}

func (w *Worker) encode(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Undef, value.Boolean, value.Integer:
		return v
	case value.Float:
		if math.IsInf(float64(v), 0) || math.IsNaN(float64(v)) {
			return tagged("Float", value.String(v.String()))
		}
		return v
	case value.String:
		if utf8.ValidString(string(v)) {
			return v
		}
		return tagged("Bytes", value.String(value.Binary(v).String()))
	case value.Default, value.Binary:
		return tagged(v.TypeName(), value.String(v.String()))
	case value.Regexp:
		return tagged("Regexp", value.String(v.Source()))
	case value.Sensitive:
		return tagged("Sensitive", w.encode(v.Unwrap()))
	case Object:
		return tagged("Object", v.id)
	case value.Array:
		encoded := make(value.Array, len(v))
		for i, element := range v {
			encoded[i] = w.encode(element)
		}
		return encoded
	case *value.Hash:
		return w.encodeHash(v)
	}
	w.handles = append(w.handles, v)
	handle := tagged("Handle", value.Integer(w.forgotten+len(w.handles)-1)).Put("type", value.String(v.TypeName())).Put("text", value.String(v.String()))
	switch v := v.(type) {
	case value.Reference:
		handle.Put("resource_type", value.String(v.Type)).Put("title", value.String(v.Title))
	case Described:
		return handle.Merge(v.Description())
	}
	return handle
}

func (w *Worker) encodeHash(hash *value.Hash) value.Value {
	encoded := value.NewHash(hash.Len())
	for key, element := range hash.All() {
		if text, plain := key.(value.String); !plain || text == tag || !utf8.ValidString(string(text)) {
			return tagged("Hash", w.encode(hash.Pairs()))
		}
		encoded.Set(key, w.encode(element))
	}
	return encoded
}

// decode reuses the collections of data.
func (w *Worker) decode(data value.Value) (_ value.Value, err error) {
	switch data := data.(type) {
	case value.Array:
		for i := 0; i < len(data) && err == nil; i++ {
			data[i], err = w.decode(data[i])
		}
	case *value.Hash:
		for key, element := range data.All() {
			if element, err = w.decode(element); err != nil {
				return nil, err
			}
			data.Set(key, element)
		}
		if kind, isTagged := data.Lookup(tag); isTagged {
			return w.decodeTagged(kind.String(), data)
		}
	}
	return data, err
}

func (w *Worker) decodeTagged(kind string, data *value.Hash) (value.Value, error) {
	payload, _ := data.Lookup("value")
	id, _ := payload.(value.Integer)
	switch kind {
	case "Default":
		return value.Default{}, nil
	case "Float":
		number, err := strconv.ParseFloat(payload.String(), 64)
		return value.Float(number), err
	case "Regexp":
		return value.NewRegexp(payload.String())
	case "Sensitive":
		return value.NewSensitive(payload), nil
	case "Bytes", "Binary":
		bytes, err := base64.StdEncoding.DecodeString(payload.String())
		if kind == "Bytes" {
			return value.String(bytes), err
		}
		return value.Binary(bytes), err
	case "Hash":
		pairs, _ := payload.(value.Array)
		hash := value.NewHash(len(pairs))
		for _, pair := range pairs {
			hash.Set(pair.(value.Array)[0], pair.(value.Array)[1])
		}
		return hash, nil
	case "Object":
		text, _ := data.Lookup("text")
		return Object{id, text.String()}, nil
	}
	index := int(id) - w.forgotten
	if index < 0 || index >= len(w.handles) {
		return nil, fmt.Errorf("a plugin kept a value of an earlier compile (%s %d)", kind, id)
	}
	return w.handles[index], nil
}
