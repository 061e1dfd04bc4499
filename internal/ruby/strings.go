package ruby

import (
	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// stringToRuby returns the one Ruby object of a string, and watches it for changes.
// The parent is the link of the collection that holds the string, or nil.
func (in *interpreter) stringToRuby(v value.Value, parent *link) *vm.String {
	v = in.session.options.Changes.Current(v)
	id, identified := valuetree.Identify(v)
	if parent != nil && (parent.frozen || !identified) {
		converted := in.newString(v.(value.String))
		converted.Frozen = parent.frozen
		parent.watch(&converted.Header)
		return converted
	}
	if !identified {
		return in.newString(v.(value.String))
	}
	converted, known := in.objects[id].(*vm.String)
	if !known {
		converted = in.newString(v.(value.String))
		l := &link{interpreter: in, object: converted, origin: v}
		l.watch(&converted.Header)
		in.objects[id] = converted
	}
	if parent != nil && parent.copied {
		// A copied collection is converted again only if it knows of a change.
		linkOf(&converted.Header).parent = parent
	}
	return converted
}

// keyToRuby converts the key of a hash. As in Ruby, a string that is a key is a copy which nothing else holds.
func (in *interpreter) keyToRuby(key value.Value) vm.Value {
	if text, isString := key.(value.String); isString {
		return in.newString(text)
	}
	return in.toRuby(key, nil)
}

func (in *interpreter) newString(text value.String) *vm.String {
	converted := vm.NewString(string(text))
	if in.session.isBinary(text) {
		converted.Encoding = vm.Binary
	}
	return converted
}

// stringToPuppet converts a string. If it has been converted before, it returns the same value as before, or records a
// change if the string has changed since.
func (in *interpreter) stringToPuppet(text *vm.String) value.Value {
	l := linkOf(&text.Header)
	hasOwnLink := l != nil && l.object == vm.Value(text)
	if hasOwnLink && !l.modified {
		return in.session.options.Changes.Current(l.origin)
	}
	converted := valuetree.NewString(text.Text())
	if text.Encoding == vm.Binary {
		converted = in.session.markBinary(text.Text())
	}
	switch {
	case hasOwnLink:
		in.update(l, converted)
	case !text.Frozen && (l == nil || !l.copied):
		// Ruby code may keep the string, and change it after Puppet has it.
		l = &link{interpreter: in, object: text, origin: converted}
		l.watch(&text.Header)
	}
	return converted
}
