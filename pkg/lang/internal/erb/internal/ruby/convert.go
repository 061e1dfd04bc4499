package ruby

import (
	"math/big"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/internal/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// origin is the Puppet variable that an object was copied from.
type origin struct {
	name            string
	frozen, changed bool
}

// collectionID tells one Puppet collection from another that is equal to it.
type collectionID struct {
	hash   *value.Hash
	first  *value.Value
	length int
}

func identify(v value.Value) (collectionID, bool) {
	switch v := v.(type) {
	case *value.Hash:
		return collectionID{hash: v}, v != nil
	case value.Array:
		if cap(v) > 0 {
			return collectionID{first: &v[:1][0], length: len(v)}, true
		}
	}
	return collectionID{}, false
}

// copyKey finds the copy of a variable's collection. The templates of a compile
// share it, so that, as under Puppet, each sees what earlier ones changed.
type copyKey struct {
	name string
	id   collectionID
}

func leafOf(name string) string { return name[strings.LastIndexByte(name, ':')+1:] }

// borrowing is a variable that a render has read, and its copy.
type borrowing struct {
	name     string
	original value.Value
	copied   object
}

func (in *interp) fromVariable(name string, v value.Value) object {
	leaf := leafOf(name)
	id, identified := identify(v)
	var copied object
	if identified {
		copied = in.copies[copyKey{leaf, id}]
	}
	if copied == nil {
		copied = in.fromPuppet(v, in.origins.hold(origin{name: leaf, frozen: leaf == "facts" || leaf == "trusted" || leaf == "server_facts"}))
		if identified {
			put(&in.copies, copyKey{leaf, id}, copied)
		}
	}
	if marks := stateOf(copied); marks != nil && marks.origin != nil {
		in.borrowed = append(in.borrowed, borrowing{name, v, copied})
	}
	return copied
}

// noteChange warns of the one thing that a copy cannot do.
func (in *interp) noteChange(from *origin) {
	in.effects++
	if !from.changed {
		from.changed = true
		in.log("warning", "this template changes the value of $"+from.name+" in place; unlike in Puppet, the change does not reach other variables or resources that hold the same value")
	}
}

// handBack gives the variables that a template has changed in place their new values.
func (in *interp) handBack(borrowed []borrowing) {
	for _, b := range borrowed {
		if !stateOf(b.copied).origin.changed {
			continue
		}
		if v := in.toPuppet(b.copied, false); !value.Identical(v, b.original) || v.String() != b.original.String() {
			in.scope.ReplaceVariable(b.name, v)
			if id, identified := identify(v); identified {
				put(&in.copies, copyKey{leafOf(b.name), id}, b.copied)
			}
		}
	}
}

// fromPuppet copies a value. The origin may be nil.
func (in *interp) fromPuppet(v value.Value, from *origin) object {
	c := copier{interp: in, marks: state{frozen: from != nil && from.frozen, origin: from}}
	return c.copy(v, false)
}

// copier makes the objects for one Puppet value.
type copier struct {
	*interp
	marks state
	// A collection that stands in the value twice stays one, which to_yaml shows.
	seen map[collectionID]object
}

func (c *copier) copy(v value.Value, isNested bool) object {
	c.spend(1)
	id, identified := identify(v)
	if identified && c.seen[id] != nil {
		return c.seen[id]
	}
	var copied object
	switch v := v.(type) {
	case value.String:
		return c.strs.hold(str{state: c.marks, text: string(v)})
	case value.Array:
		items := c.objects.take(len(v))
		for i, element := range v {
			items[i] = c.copy(element, true)
		}
		copied = c.arrays.hold(array{c.marks, items})
	case *value.Hash:
		h := &hash{state: c.marks, entries: make([]entry, v.Len())}
		for i := range h.entries {
			key, element := v.At(i)
			// A String is its own identity.
			h.entries[i] = entry{key, c.copy(key, true), c.copy(element, true)}
			if !is[value.String](key) {
				h.entries[i].id = c.identity(h.entries[i].key, 0)
			}
		}
		copied = h
	default:
		return c.fromScalar(v)
	}
	if identified && isNested {
		put(&c.seen, id, copied)
	}
	return copied
}

func (in *interp) fromScalar(v value.Value) object {
	switch v := v.(type) {
	case value.Undef:
		return nil
	case value.Boolean:
		return bool(v)
	case value.Integer:
		if value.Integer(int(v)) == v {
			return int(v)
		}
		return big.NewInt(int64(v))
	case value.Float:
		return float64(v)
	case value.Default:
		return symbol("default")
	case rubyyaml.Symbol:
		return symbol(v)
	case value.Regexp:
		return v.Regexp
	}
	return opaque{v}
}

// toPuppet copies an object for a function or a variable, or as plain data for YAML.
func (in *interp) toPuppet(v object, asData bool) value.Value {
	var seen map[object]value.Value
	var convert func(v object, depth int) value.Value
	convert = func(v object, depth int) value.Value {
		depth = in.descend(depth)
		if !is[*array](v) && !is[*hash](v) {
			return in.toScalar(v, asData)
		}
		copied, found := seen[v]
		if found {
			return copied
		}
		if a, ok := v.(*array); ok {
			// The spare element gives even an empty array an identity.
			list := make(value.Array, 0, len(a.items)+1)
			for _, item := range a.items {
				list = append(list, convert(item, depth))
			}
			copied = list
		} else {
			entries := v.(*hash).entries
			h := value.NewHash(len(entries))
			for _, e := range entries {
				h.Set(convert(e.key, depth), convert(e.value, depth))
			}
			copied = h
		}
		if asData {
			put(&seen, v, copied)
		}
		return copied
	}
	return convert(v, 0)
}

func (in *interp) toScalar(v object, asData bool) value.Value {
	switch v := v.(type) {
	case nil:
		return value.Undef{}
	case bool:
		return value.Boolean(v)
	case int:
		return value.Integer(v)
	case float64:
		return value.Float(v)
	case *str:
		in.spend(len(v.text) / scannedPerStep)
		if !asData || !v.binary || isASCII(v.text) {
			return value.String(v.text)
		}
	case symbol:
		switch {
		case v == "undef" && !asData:
			return value.Undef{}
		case v == "default" && !asData:
			return value.Default{}
		}
		return rubyyaml.Symbol(v)
	case *rubyregexp.Regexp:
		if !asData {
			return value.Regexp{Regexp: v}
		}
	case opaque:
		if !asData {
			return v.Value
		}
	}
	in.refuse("passing %s to Puppet or YAML", describe(v))
	return nil
}

func (c *call) opaqueMethod(o opaque) object {
	switch v := o.Value.(type) {
	case value.Sensitive:
		if c.name == "unwrap" {
			return c.fromPuppet(v.Unwrap(), nil)
		}
	case value.Reference:
		if c.name == "title" && v.Title != "" && v.Type != "Class" {
			return c.str(v.Title)
		}
	}
	return missing
}
