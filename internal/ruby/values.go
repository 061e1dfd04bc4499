package ruby

import (
	"fmt"
	"reflect"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	sensitiveClass = "Puppet::Pops::Types::PSensitiveType::Sensitive"
	binaryClass    = "Puppet::Pops::Types::PBinaryType::Binary"
)

// link ties a Ruby array, hash or string to the Puppet value that it stands for.
// A string that has no identity on Puppet's side shares the link of the collection that holds it.
type link struct {
	// watcher is the watcher that the Ruby objects' headers point to. Its owner is this link.
	watcher     vm.Watcher
	interpreter *interpreter
	object      vm.Value
	origin      value.Value
	// A value with no identity reports its changes through its parent collection, or through replace.
	parent  *link
	replace func(changed value.Value)
	// attempt is the call during which replace may be used.
	attempt  *attempt
	modified bool
	// copied is set if Ruby has its own copy. origin is then only the value that the copy was made from.
	copied bool
	// puppetCopy is what Puppet gets for such a copy while it is unchanged. It is made once, so that one object stays one value.
	puppetCopy value.Value
	// frozen is set if the object and all its contents are frozen.
	frozen bool
	// converting is set while the object is being converted, to notice one that holds itself.
	converting bool
}

// watch makes an object report its changes to the link.
func (l *link) watch(header *vm.Header) {
	l.watcher.Owner = l
	header.Watcher = &l.watcher
}

// linkOf returns the link that watches an object, or nil.
func linkOf(header *vm.Header) *link {
	if header.Watcher == nil {
		return nil
	}
	return header.Watcher.Owner.(*link)
}

// Modified is called before an object that the link watches is changed.
func (l *link) Modified() {
	if l.modified {
		return
	}
	l.modified = true
	if !l.copied {
		l.interpreter.modified = append(l.interpreter.modified, l)
	}
	if l.parent != nil {
		l.parent.Modified()
	}
}

// handle is the Native of a Ruby object that refers to a Puppet value, such as a scope, which is not converted.
type handle struct{ value value.Value }

// Copy lets dup copy a handle, whose value never changes.
func (h handle) Copy() any { return h }

func (in *interpreter) allToRuby(values value.Array) []vm.Value {
	converted := make([]vm.Value, len(values))
	for i, v := range values {
		converted[i] = in.toRuby(v, nil)
	}
	return converted
}

// toRuby converts a value. The parent is the link of the collection that holds it, or nil.
func (in *interpreter) toRuby(v value.Value, parent *link) vm.Value {
	if _, isString := v.(value.String); isString {
		return in.stringToRuby(v, parent)
	}
	switch v := v.(type) {
	case value.Undef:
		return nil
	case value.Boolean:
		return bool(v)
	case value.Integer:
		return int(v)
	case value.Float:
		return float64(v)
	case value.Array, *value.Hash:
		return in.collectionToRuby(v, parent)
	case Lent:
		return in.lentToRuby(v)
	case LazyHash:
		return vm.NewLazyHash(&lazySource{interpreter: in, entries: v.Entries})
	case Copied:
		return in.toRuby(v.Value, &link{copied: true})
	case value.Default:
		return vm.Symbol("default")
	case rubyyaml.Symbol:
		return vm.Symbol(v)
	case value.Regexp:
		return &vm.Regexp{Compiled: v.Regexp}
	case value.Sensitive:
		return in.Send(in.class(sensitiveClass), "new", in.toRuby(v.Unwrap(), nil))
	case value.Binary:
		return in.Send(in.class(binaryClass), "from_binary_string", vm.NewEncoded(string(v), vm.Binary))
	case value.Unknown:
		in.Abort(Fatal{v.Err()})
	case *Object:
		if v.local == nil {
			in.Refuse("an object that a Ruby worker has made")
		}
		return v.local
	}
	return in.handleOf(v)
}

// lentToRuby converts a lent value. An empty string or array gets a link that reports its changes through Replace.
func (in *interpreter) lentToRuby(lent Lent) vm.Value {
	if lent.Frozen {
		return in.toRuby(lent.Value, &link{interpreter: in, frozen: true})
	}
	converted := in.toRuby(lent.Value, nil)
	header := vm.HeaderOf(converted)
	if _, identified := valuetree.Identify(lent.Value); header == nil || identified {
		return converted
	}
	switch converted.(type) {
	case *vm.String, *vm.Array:
		l := &link{interpreter: in, object: converted, origin: lent.Value, replace: lent.Replace, attempt: in.attempt}
		l.watch(header)
	}
	return converted
}

// collectionToRuby converts an array or a hash. Unless it is a copy, the same collection always gives the same object.
func (in *interpreter) collectionToRuby(v value.Value, parent *link) vm.Value {
	var id valuetree.Identity
	identified := false
	if parent == nil || !parent.copied {
		v = in.session.options.Changes.Current(v)
		id, identified = valuetree.Identify(v)
	}
	if identified && in.objects[id] != nil {
		return in.objects[id]
	}
	l := &link{interpreter: in, origin: v}
	if parent != nil {
		l.frozen = parent.frozen
		l.copied = parent.copied
	}
	if array, ok := v.(value.Array); ok {
		in.Spend(len(array))
		items := make([]vm.Value, len(array))
		for i, element := range array {
			items[i] = in.toRuby(element, l)
		}
		l.object = vm.NewArray(items...)
	} else {
		l.object = vm.NewLazyHash(hashSource{link: l, hash: v.(*value.Hash)})
	}
	header := vm.HeaderOf(l.object)
	l.watch(header)
	header.Frozen = l.frozen
	if identified {
		in.objects[id] = l.object
	} else {
		l.parent = parent
	}
	return l.object
}

// hashSource converts the entries of a hash one by one, as Ruby code reads them.
type hashSource struct {
	link *link
	hash *value.Hash
}

func (s hashSource) Len() int { return s.hash.Len() }

func (s hashSource) Find(key string) (vm.Value, bool) {
	v, found := s.hash.Lookup(key)
	return s.link.interpreter.toRuby(v, s.link), found
}

func (s hashSource) Key(position int) vm.Value {
	key, _ := s.hash.At(position)
	return s.link.interpreter.keyToRuby(key)
}

func (s hashSource) Value(position int) vm.Value {
	_, v := s.hash.At(position)
	return s.link.interpreter.toRuby(v, s.link)
}

// lazySource is the source of a [LazyHash]. A machine asks for the length before it reads by position.
type lazySource struct {
	interpreter *interpreter
	entries     Entries
	hash        *value.Hash
}

func (s *lazySource) Len() int {
	if s.hash == nil {
		s.hash = s.entries.Hash()
	}
	return s.hash.Len()
}

func (s *lazySource) Find(key string) (vm.Value, bool) {
	v := s.entries.Lookup(key)
	return s.interpreter.toRuby(v, nil), !value.IsUndef(v)
}

func (s *lazySource) Key(position int) vm.Value {
	key, _ := s.hash.At(position)
	return s.interpreter.keyToRuby(key)
}

func (s *lazySource) Value(position int) vm.Value {
	_, v := s.hash.At(position)
	return s.interpreter.toRuby(v, nil)
}

// handleOf returns the Ruby object that stands for a value such as a data type or a scope.
func (in *interpreter) handleOf(v value.Value) *vm.Object {
	// A value that is a pointer has an identity, on which Ruby code may hang variables and methods.
	hasIdentity := reflect.TypeOf(v).Kind() == reflect.Pointer
	if hasIdentity && in.handles[v] != nil {
		return in.handles[v]
	}
	object := vm.NewObject(in.class(in.session.options.Kind(v)), handle{v})
	if hasIdentity {
		if in.handles == nil {
			in.handles = map[value.Value]*vm.Object{}
		}
		in.handles[v] = object
	}
	return object
}

func (in *interpreter) toPuppet(v vm.Value, depth int) value.Value {
	switch v := v.(type) {
	case *vm.String:
		return in.stringToPuppet(v)
	case nil:
		return value.Undef{}
	case bool:
		return value.Boolean(v)
	case int:
		return value.Integer(v)
	case float64:
		return value.Float(v)
	case vm.Symbol:
		return in.session.symbol(string(v))
	case *vm.Array, *vm.Hash:
		return in.collectionToPuppet(v, depth)
	case *vm.Regexp:
		// Puppet can read the source, so this refuses a pattern whose source is not Ruby's.
		in.SourceOf(v.Compiled)
		return value.Regexp{Regexp: v.Compiled}
	case *vm.Object:
		if h, ok := v.Native.(handle); ok {
			return h.value
		}
		switch in.ClassOf(v).Name() {
		case sensitiveClass:
			secret := in.Send(v, "unwrap")
			return value.NewSensitive(in.toPuppet(secret, depth+1))
		case binaryClass:
			buffer := in.Send(v, "binary_buffer")
			return value.Binary(in.Text(buffer))
		}
	}
	in.session.hasRubyValues = true
	text := "#<Proc>"
	if _, isProc := v.(*vm.Proc); !isProc {
		text = in.ToS(v)
	}
	return &Object{text: text, plugin: in.attempt.request.Plugin, local: v}
}

// symbol converts a symbol. :undef and :default become Puppet's values of those names.
func (s *Session) symbol(name string) value.Value {
	switch name {
	case "undef":
		return value.Undef{}
	case "default":
		return value.Default{}
	}
	s.hasRubyValues = true
	return rubyyaml.Symbol(name)
}

// collectionToPuppet converts an array or a hash. A collection that has been converted before, and is unchanged, is not converted again.
func (in *interpreter) collectionToPuppet(object vm.Value, depth int) value.Value {
	header := vm.HeaderOf(object)
	l := linkOf(header)
	linked := l != nil
	if linked && l.copied {
		if !l.modified {
			return in.copyForPuppet(l)
		}
		linked = false
	}
	if linked && !l.modified && !l.converting {
		return in.session.options.Changes.Current(l.origin)
	}
	if !linked {
		l = &link{interpreter: in, object: object}
		l.watch(header)
	}
	if l.converting || depth > vm.MaxNesting {
		in.Abort(Fatal{fmt.Errorf("this value holds itself, or nests more than %d deep, which is the limit", vm.MaxNesting)})
	}
	l.converting = true
	defer func() { l.converting = false }()
	in.update(l, in.convertContents(l, depth+1))
	return l.origin
}

// copyForPuppet returns the value of a collection that Ruby got as a copy, and has not changed.
func (in *interpreter) copyForPuppet(l *link) value.Value {
	changes := in.session.options.Changes
	if l.puppetCopy == nil {
		l.puppetCopy = valuetree.Copy(changes.Current(l.origin))
	}
	return changes.Current(l.puppetCopy)
}

func (in *interpreter) convertContents(l *link, depth int) value.Value {
	if array, ok := l.object.(*vm.Array); ok {
		in.Spend(len(array.Items))
		// Room for one element gives even an empty array an identity.
		converted := make(value.Array, len(array.Items), max(1, len(array.Items)))
		for i, item := range array.Items {
			converted[i] = in.toPuppet(item, depth)
		}
		return converted
	}
	hash := l.object.(*vm.Hash)
	converted := value.NewHash(hash.Len())
	for key, element := range hash.All(in.Machine) {
		converted.Set(in.toPuppet(key, depth), in.toPuppet(element, depth))
	}
	return converted
}

// update sets a link's Puppet value to current, and records the change for whatever holds the old value.
func (in *interpreter) update(l *link, current value.Value) {
	if l.origin != nil {
		in.session.options.Changes.Record(l.origin, current)
		// A protected string keeps its old contents, for which this object no longer stands.
		outdated, _ := valuetree.Identify(l.origin)
		delete(in.objects, outdated)
	}
	if l.replace != nil && l.attempt == in.attempt {
		l.replace(current)
	}
	l.origin = current
	l.modified = false
	if id, identified := valuetree.Identify(current); identified {
		in.objects[id] = l.object
	}
}

// flushChanges passes on to the compile the changes that Ruby code has made in place.
func (in *interpreter) flushChanges() {
	for len(in.modified) > 0 {
		l := in.modified[len(in.modified)-1]
		in.modified = in.modified[:len(in.modified)-1]
		if l.modified {
			// Converting an object records its change.
			in.toPuppet(l.object, 0)
		}
	}
}

// forgetChanges drops the changes that a refused call made, since the worker is going to make them again.
func (in *interpreter) forgetChanges() {
	if len(in.modified) > 0 {
		in.modified = nil
		// An unchanged object may hold a changed one, so none is used again.
		clear(in.objects)
	}
}
