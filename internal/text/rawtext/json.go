package rawtext

import (
	"bytes"
	"encoding/json"
	"reflect"
)

// Marshal calls marshal, which writes JSON as encoding/json does. If that call has replaced a byte that is not UTF-8,
// Marshal calls it again with a copy in which each string has gone through [Show]. It is for data that people read, such as
// events. A value that writes its own JSON is left alone.
func Marshal(v any, marshal func(any) ([]byte, error)) ([]byte, error) {
	data, err := marshal(v)
	// encoding/json writes a real U+FFFD as it is, and uses this escape only for a byte that is not UTF-8.
	if err != nil || !bytes.Contains(data, []byte(`\ufffd`)) {
		return data, err
	}
	shown := showStrings(reflect.ValueOf(v))
	return marshal(shown.Interface())
}

// showStrings returns a copy of v in which each string has gone through [Show]. It changes nothing that v refers to.
func showStrings(v reflect.Value) reflect.Value {
	if v.IsZero() || v.Type().Implements(reflect.TypeFor[json.Marshaler]()) {
		return v
	}
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	switch v.Kind() {
	case reflect.String:
		copied.SetString(Show(v.String()))
	case reflect.Interface:
		copied.Set(showStrings(v.Elem()))
	case reflect.Pointer:
		copied.Set(reflect.New(v.Type().Elem()))
		copied.Elem().Set(showStrings(v.Elem()))
	case reflect.Struct:
		for i := range v.NumField() {
			if field := copied.Field(i); field.CanSet() {
				field.Set(showStrings(field))
			}
		}
	case reflect.Slice:
		// JSON writes a slice of bytes in Base64, which loses nothing.
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return v
		}
		copied.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			copied.Index(i).Set(showStrings(v.Index(i)))
		}
	case reflect.Map:
		copied.Set(reflect.MakeMap(v.Type()))
		for key, element := range v.Seq2() {
			copied.SetMapIndex(showStrings(key), showStrings(element))
		}
	}
	return copied
}
