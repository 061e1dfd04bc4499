package collections

import (
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// writer builds the result of inspect or join. The result starts out in the encoding of the first string that is written.
type writer struct {
	call    vm.Call
	text    *vm.String
	started bool
}

func newWriter(c vm.Call, opening string) *writer {
	return &writer{call: c, text: vm.NewEncoded(opening, vm.ASCII)}
}

func (w *writer) write(piece *vm.String) {
	if !w.started {
		w.text.Encoding = piece.Encoding
		w.started = true
	}
	w.call.Concat(w.text, piece)
}

// inspect writes a value, after the separator unless it is the first.
func (w *writer) inspect(separator string, v vm.Value) {
	if w.started {
		w.text.Append(separator)
	}
	shown := w.call.Send(v, "inspect")
	w.write(w.call.Stringify(shown))
}

// inspectWithin writes the contents of the receiver between brackets, or "..." if the receiver contains itself, as in [1, [...]].
func inspectWithin(c vm.Call, opening, closing string, contents func(w *writer)) *vm.String {
	w := newWriter(c, opening)
	visited := c.Visit("inspect", c.Self, nil, func() { contents(w) })
	if !visited {
		w.text.Append("...")
	}
	w.text.Append(closing)
	return w.text
}

func inspectArray(c vm.Call, array *vm.Array) vm.Value {
	return inspectWithin(c, "[", "]", func(w *writer) {
		for i := 0; i < len(array.Items); i++ {
			w.inspect(", ", array.Items[i])
		}
	})
}

func inspectHash(c vm.Call, hash *vm.Hash) vm.Value {
	return inspectWithin(c, "{", "}", func(w *writer) {
		for key, v := range hash.All(c.Machine) {
			w.inspect(", ", key)
			w.inspect("=>", v)
		}
	})
}

func join(c vm.Call, array *vm.Array, separator vm.Value) vm.Value {
	w := newWriter(c, "")
	var between *vm.String
	if separator != nil && len(array.Items) > 0 {
		between = c.ToString(separator)
	}
	w.join(array, between)
	return w.text
}

func (w *writer) join(array *vm.Array, separator *vm.String) {
	c := w.call
	for i := 0; i < len(array.Items); i++ {
		c.Spend(1)
		item := array.Items[i]
		if i > 0 && separator != nil {
			c.Concat(w.text, separator)
		}
		if text := c.TryString(item); text != nil {
			w.write(text)
			continue
		}
		inner := c.TryArray(item)
		if inner == nil {
			w.write(textOf(c, item))
			continue
		}
		visited := c.Visit("join", item, nil, func() { w.join(inner, separator) })
		if !visited {
			c.Raise("ArgumentError", "recursive array join")
		}
	}
}

// textOf is to_s. Unlike interpolation, it keeps the encoding of a symbol.
func textOf(c vm.Call, v vm.Value) *vm.String {
	if name, ok := v.(vm.Symbol); ok && vm.IsASCII(string(name)) {
		return vm.NewEncoded(string(name), vm.ASCII)
	}
	return c.Stringify(v)
}
