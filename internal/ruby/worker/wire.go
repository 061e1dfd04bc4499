package worker

import (
	"encoding/base64"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// typeKey marks a JSON object that stands for a value which JSON lacks, and names its type.
const typeKey = "__ptype"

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

// Block is the block of a call that Ruby makes. It comes as the last argument.
type Block struct {
	Object
	Arity int
}

// Handle is a value that stays in Go. Ruby gets an object of the given class, which refers to it by number.
type Handle struct {
	value.Value
	Class string
}

// Shared is a value that Ruby may change in place. The worker reports such changes under
// Number, and sends only that number if it returns the value unchanged.
type Shared struct {
	value.Value
	Number int
}

// Frozen is a value that Ruby freezes, with all its contents.
type Frozen struct{ value.Value }

// Symbol is a Ruby symbol.
type Symbol = rubyyaml.Symbol

// Bytes is a Ruby string with no encoding.
type Bytes string

// TypeName implements [value.Value].
func (Bytes) TypeName() string { return "String" }

func (b Bytes) String() string { return string(b) }

// IsPlain reports whether v is a scalar that Ruby has a class for, so that it can be sent as it is.
func IsPlain(v value.Value) bool {
	switch v.(type) {
	case value.Undef, value.Boolean, value.Integer, value.Float, value.String, value.Default, value.Binary, value.Regexp, Symbol:
		return true
	}
	return false
}

func tagged(kind string, payload value.Value) *value.Hash {
	return value.NewHash(4).Put(typeKey, value.String(kind)).Put("value", payload)
}

// encode turns a value into a form that JSON can hold.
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
		return tagged("Invalid", value.String(value.Binary(v).String()))
	case Bytes:
		return tagged("Bytes", value.String(value.Binary(v).String()))
	case Symbol:
		return tagged("Symbol", value.String(v))
	case value.Default, value.Binary:
		return tagged(v.TypeName(), value.String(v.String()))
	case value.Regexp:
		return tagged("Regexp", value.String(v.Source())).Put("options", value.Integer(v.Flags()))
	case value.Sensitive:
		return tagged("Sensitive", w.encode(v.Unwrap()))
	case Object:
		return tagged("Object", v.id)
	case Shared:
		return tagged("Shared", w.encode(v.Value)).Put("number", value.Integer(v.Number))
	case Frozen:
		return tagged("Frozen", w.encode(v.Value))
	case Handle:
		return tagged("Handle", w.handleNumber(v.Value)).Put("class", value.String(v.Class))
	case value.Array:
		encoded := make(value.Array, len(v))
		for i, element := range v {
			encoded[i] = w.encode(element)
		}
		return encoded
	case *value.Hash:
		return w.encodeHash(v)
	}
	return w.encode(value.String(v.String()))
}

// handleNumber gives a value that is a pointer the same number each time, so that Ruby has one object for it.
func (w *Worker) handleNumber(v value.Value) value.Integer {
	hasIdentity := reflect.TypeOf(v).Kind() == reflect.Pointer
	if hasIdentity {
		if number, known := w.handleNumbers[v]; known {
			return number
		}
	}
	number := value.Integer(w.forgotten + len(w.handles))
	w.handles = append(w.handles, v)
	if hasIdentity {
		w.handleNumbers[v] = number
	}
	return number
}

// encodeHash writes a hash as a JSON object if all its keys allow that, and otherwise as a list of pairs.
func (w *Worker) encodeHash(hash *value.Hash) value.Value {
	encoded := value.NewHash(hash.Len())
	for key, element := range hash.All() {
		text, isText := key.(value.String)
		if !isText || text == typeKey || !utf8.ValidString(string(text)) {
			return tagged("Hash", w.encode(hash.Pairs()))
		}
		encoded.Set(key, w.encode(element))
	}
	return encoded
}

// decode turns a value from Ruby into ours. It changes the arrays and hashes of data in place.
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
		if kind, isTagged := data.Lookup(typeKey); isTagged {
			return w.decodeTagged(kind.String(), data)
		}
	}
	return data, err
}

func (w *Worker) decodeTagged(kind string, data *value.Hash) (value.Value, error) {
	field := func(name string) value.Value {
		v, _ := data.Lookup(name)
		return v
	}
	payload := field("value")
	id, _ := payload.(value.Integer)
	switch kind {
	case "Default":
		return value.Default{}, nil
	case "Symbol":
		return Symbol(payload.String()), nil
	case "Float":
		number, err := strconv.ParseFloat(payload.String(), 64)
		return value.Float(number), err
	case "Regexp":
		options, _ := field("options").(value.Integer)
		compiled, err := rubyregexp.Compile(payload.String(), rubyregexp.Flags(options))
		return value.Regexp{Regexp: compiled}, err
	case "Sensitive":
		return value.NewSensitive(payload), nil
	case "Invalid", "Bytes", "Binary":
		return decodeBytes(kind, payload.String())
	case "Hash":
		pairs, _ := payload.(value.Array)
		hash := value.NewHash(len(pairs))
		for _, pair := range pairs {
			hash.Set(pair.(value.Array)[0], pair.(value.Array)[1])
		}
		return hash, nil
	case "Object":
		return Object{id: id, text: field("text").String()}, nil
	case "Block":
		arity, _ := field("arity").(value.Integer)
		return Block{Object: Object{id: id}, Arity: int(arity)}, nil
	case "Shared":
		return Shared{Value: id, Number: int(id)}, nil
	}
	index := int(id) - w.forgotten
	if index < 0 || index >= len(w.handles) {
		return nil, fmt.Errorf("a plugin kept a value of an earlier compile (%s %d)", kind, id)
	}
	return w.handles[index], nil
}

func decodeBytes(kind, encoded string) (value.Value, error) {
	bytes, err := base64.StdEncoding.DecodeString(encoded)
	switch kind {
	case "Invalid":
		return value.String(bytes), err
	case "Bytes":
		return Bytes(bytes), err
	}
	return value.Binary(bytes), err
}
