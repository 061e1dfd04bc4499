package collections

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// This file implements Enumerator#next and #peek. Ruby runs "each" in a fiber for them, and suspends it after each
// element. A goroutine that did the same would outlive its machine. So they are supported only where the next element
// can be found by its index, or by iterating again from the start.

// cursor is the position that Enumerator#next has reached.
type cursor struct {
	position int
	// peeked is the element that peek has read and next has not yet taken.
	peeked *element
	// ended is set once the iteration is over. result then holds the return value of the iterating method.
	ended  bool
	result vm.Value
	// known holds the elements that have been read so far from an iteration that can be repeated. isComplete is set once
	// known holds all of its elements.
	known      []element
	isComplete bool
	// text is a copy of the receiver from when the iteration began. It is set only if the receiver is a string.
	text *vm.String
}

func externalMethods() vm.Methods {
	return vm.Methods{
		"peek": vm.Method(0, 0, func(c vm.Call, e *enumerator) vm.Value {
			peeked := e.peek(c)
			// Several yielded values are held in one array, which next will return later. Packing them again gives the
			// caller a copy, so that changing the result of peek does not change the result of next.
			if peeked.isPacked {
				return pack(c, peeked.values()).value
			}
			return peeked.value
		}),
		"next": vm.Method(0, 0, func(c vm.Call, e *enumerator) vm.Value {
			peeked := e.peek(c)
			e.cursor.peeked = nil
			return peeked.value
		}),
		"rewind": vm.Method(0, 0, func(c vm.Call, e *enumerator) vm.Value {
			c.TrySend(e.receiver, "rewind")
			e.cursor = cursor{}
			return c.Self
		}),
	}
}

func (e *enumerator) peek(c vm.Call) element {
	at := &e.cursor
	if at.peeked == nil && !at.ended {
		next, found := e.read(c)
		at.position++
		at.ended = !found
		if found {
			at.peeked = &next
		}
	}
	if at.ended {
		exception := c.NewException("StopIteration", "iteration reached an end")
		vm.SetDetail(exception, "result", at.result)
		c.RaiseException(exception)
	}
	return *at.peeked
}

// read returns the element at the cursor, if there is one.
func (e *enumerator) read(c vm.Call) (element, bool) {
	if e.isRepeatable {
		return e.readByRepeating(c, c.Self, "each")
	}
	if e.generate == nil && c.IsBuiltinMethod(e.receiver, e.method) {
		switch receiver := e.receiver.(type) {
		case *vm.Array:
			return e.readByIndex(c, receiver)
		case *vm.String:
			if slices.Contains([]string{"each_char", "each_line"}, e.method) {
				return e.readFromText(c, receiver)
			}
		case *vm.Range:
			repeatable := []string{"each", "each_with_index", "each_slice", "each_cons", "cycle"}
			if isInteger(receiver.From) && slices.Contains(repeatable, e.method) {
				return e.readByRepeating(c, receiver, e.method)
			}
		case int:
			if slices.Contains([]string{"times", "upto", "downto"}, e.method) {
				return e.readByRepeating(c, receiver, e.method)
			}
		}
	}
	return element{}, refuseExternal(c)
}

// refuseExternal never returns. It has a result only so that it can stand in a return statement.
func refuseExternal(c vm.Call) bool {
	return vm.Truthy(c.Refuse("%s on this kind of enumerator", c.Name))
}

func (e *enumerator) readByIndex(c vm.Call, array *vm.Array) (element, bool) {
	at := &e.cursor
	if len(e.given.Args) > 0 || !c.IsBuiltinMethod(array, "each") {
		refuseExternal(c)
	}
	at.result = array
	if e.method == "cycle" {
		at.result = nil
		if at.position >= len(array.Items) {
			at.position = 0
		}
	}
	item := itemAt(array, at.position)
	found := at.position < len(array.Items)
	switch e.method {
	case "each", "each_entry", "cycle":
		return element{value: item}, found
	case "each_index":
		return element{value: at.position}, found
	case "each_with_index":
		return pack(c, []vm.Value{item, at.position}), found
	}
	return element{}, refuseExternal(c)
}

func (e *enumerator) readFromText(c vm.Call, text *vm.String) (element, bool) {
	if e.cursor.text == nil {
		e.cursor.text = vm.NewEncoded(text.Text(), text.Encoding)
	}
	next, found := e.readByRepeating(c, e.cursor.text, e.method)
	e.cursor.result = text
	return next, found
}

// readByRepeating walks twice as far each time that it runs out of elements, which keeps the work linear.
func (e *enumerator) readByRepeating(c vm.Call, receiver vm.Value, method string) (element, bool) {
	at := &e.cursor
	if at.position >= len(at.known) && !at.isComplete {
		wanted := 2*at.position + 16
		c.CheckLength(wanted)
		at.known = nil
		at.result = c.Each(receiver, method, e.given, func(args []vm.Value) bool {
			at.known = append(at.known, pack(c, args))
			return len(at.known) < wanted
		})
		at.isComplete = len(at.known) < wanted
	}
	if at.position >= len(at.known) {
		return element{}, false
	}
	return at.known[at.position], true
}
