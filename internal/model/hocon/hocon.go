// Package hocon reads HOCON, the superset of JSON that Hiera's hocon_data back end and facter.conf take.
//
// Parsing gives a tree in which a repeated key remembers its earlier values.
// Substitutions are then resolved against the whole of that tree.
package hocon

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// ErrInclude is the error for a document that includes another.
var ErrInclude = errors.New("HOCON's include is not implemented")

const (
	maxNesting = 1000
	// maxWork bounds the values and bytes that substitutions may expand to.
	maxWork = 5_000_000
	// workPerValue is the cost of one value against maxWork. A byte of text costs 1.
	workPerValue = 10
)

// node is a scalar, an object, a list, a substitution or a concatenation.
type node interface{ isNode() }

type scalar struct {
	value value.Value
	// text is the scalar as it is written in the document. A concatenation uses this form.
	text string
	// blank is set for the white space between two values.
	blank bool
}

type object struct {
	names []string
	// fields holds each name's values, in the order in which they were given.
	fields map[string][]node
}

type list []node

type substitution struct {
	offset   int
	path     []string
	optional bool
}

type concatenation struct {
	offset int
	parts  []node
}

func (scalar) isNode()        {}
func (*object) isNode()       {}
func (list) isNode()          {}
func (substitution) isNode()  {}
func (concatenation) isNode() {}

func (o *object) add(name string, values ...node) {
	if o.fields == nil {
		o.fields = map[string][]node{}
	}
	for _, v := range values {
		earlier, known := o.fields[name]
		if !known {
			o.names = append(o.names, name)
		}
		// Objects merge at once, so that a substitution can reach into either.
		if addition, ok := v.(*object); ok && known {
			if last, ok := earlier[len(earlier)-1].(*object); ok {
				for _, inner := range addition.names {
					last.add(inner, addition.fields[inner]...)
				}
				// The later keys come first, as they do in merge.
				older := slices.DeleteFunc(last.names, func(inner string) bool { return addition.fields[inner] != nil })
				last.names = slices.Concat(addition.names, older)
				continue
			}
		}
		o.fields[name] = append(earlier, v)
	}
}

// failure carries an error out of the parser or the resolver.
type failure struct{ err *diag.Error }

func fail(source *diag.Source, offset int, format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	panic(failure{diag.ErrorAt(placeOf(source, offset), "this is not valid HOCON: %s", problem)})
}

// placeOf returns a place with no excerpt of its line, since data files hold secrets.
func placeOf(source *diag.Source, offset int) diag.Location {
	where := source.At(offset).Location()
	where.Text = ""
	return where
}

// Parse reads a document and resolves its substitutions.
func Parse(source *diag.Source) (v value.Value, err error) {
	defer func() {
		if caught := recover(); caught != nil {
			f, ours := caught.(failure)
			if !ours {
				panic(caught)
			}
			v = nil
			err = f.err
		}
	}()
	p := &parser{source: source, text: source.Text}
	root := p.document()
	r := resolver{source: source, root: root, visible: map[field]int{}, open: map[*object]bool{}}
	return r.resolve(root), nil
}

type field struct {
	object *object
	name   string
}

// resolver turns the tree into values. Its methods give nil for an optional substitution that finds nothing.
type resolver struct {
	source *diag.Source
	root   node
	// visible limits how many of a field's values can be seen. While one value is resolved the later ones are hidden, so
	// that a = ${a} sees the value before it.
	visible map[field]int
	// open holds the objects that are being resolved, which cannot be part of themselves.
	open        map[*object]bool
	depth, work int
}

func (r *resolver) spend(offset, work int) {
	r.work += work
	if r.work > maxWork || r.depth > maxNesting {
		fail(r.source, offset, "its substitutions expand beyond the limit")
	}
}

func (r *resolver) resolve(n node) value.Value {
	r.depth++
	r.work += workPerValue
	defer func() { r.depth-- }()
	switch n := n.(type) {
	case scalar:
		return n.value
	case list:
		array := make(value.Array, 0, len(n))
		for _, element := range n {
			if v := r.resolve(element); v != nil {
				array = append(array, v)
			}
		}
		return array
	case *object:
		if r.open[n] {
			return nil
		}
		r.open[n] = true
		defer delete(r.open, n)
		hash := value.NewHash(len(n.names))
		for _, name := range n.names {
			if v := r.field(field{object: n, name: name}); v != nil {
				hash.Put(name, v)
			}
		}
		return hash
	case substitution:
		return r.substitute(n)
	}
	return r.concatenate(n.(concatenation))
}

// values returns the values of a field that are currently visible; see [resolver.visible].
func (r *resolver) values(f field) []node {
	if count, hidden := r.visible[f]; hidden {
		return f.object.fields[f.name][:count]
	}
	return f.object.fields[f.name]
}

// field resolves the last value, and merges the earlier values into it, going back for as long as they are objects.
func (r *resolver) field(f field) (result value.Value) {
	values := r.values(f)
	defer func() { r.visible[f] = len(values) }()
	for i, n := range slices.Backward(values) {
		r.visible[f] = i
		if _, isObject := n.(*object); isObject {
			// An object's fields may refer to each other through its name.
			r.visible[f] = i + 1
		}
		v := r.resolve(n)
		earlier, isHash := v.(*value.Hash)
		switch {
		case v == nil:
		case !isHash && result == nil:
			return v
		case !isHash:
			return result
		case result == nil:
			result = v
		default:
			result = merge(earlier, result.(*value.Hash))
		}
	}
	return result
}

// merge puts the later keys first, as Ruby's HOCON library does.
func merge(earlier, later *value.Hash) *value.Hash {
	merged := later.Clone()
	for key, old := range earlier.All() {
		v, replaced := later.Get(key)
		upper, upperIsHash := v.(*value.Hash)
		if lower, ok := old.(*value.Hash); ok && upperIsHash {
			merged.Set(key, merge(lower, upper))
		} else if !replaced {
			merged.Set(key, old)
		}
	}
	return merged
}

// substitute resolves ${path}. A path that the document lacks is looked for among the environment variables.
func (r *resolver) substitute(s substitution) value.Value {
	r.spend(s.offset, 1)
	if v := r.find(s.path); v != nil {
		return v
	}
	name := strings.Join(s.path, ".")
	if text, set := os.LookupEnv(name); set {
		return value.String(text)
	}
	if !s.optional {
		fail(r.source, s.offset, "${%s} names nothing, or needs itself", name)
	}
	return nil
}

// find resolves no more of the document than the path needs.
func (r *resolver) find(path []string) value.Value {
	current, ok := r.root.(*object)
	for ok && len(path) > 1 {
		values := r.values(field{object: current, name: path[0]})
		if len(values) != 1 {
			break
		}
		inner, isObject := values[0].(*object)
		if !isObject {
			break
		}
		current = inner
		path = path[1:]
	}
	if !ok {
		return nil
	}
	v := r.field(field{object: current, name: path[0]})
	for _, name := range path[1:] {
		hash, _ := v.(*value.Hash)
		if v, ok = hash.Lookup(name); !ok {
			return nil
		}
	}
	return v
}

// concatenate joins values that stand side by side: arrays with arrays, objects with objects, and anything else as text.
func (r *resolver) concatenate(c concatenation) (result value.Value) {
	var text strings.Builder
	for _, part := range c.parts {
		v := r.resolve(part)
		written, isScalar := part.(scalar)
		switch {
		case isScalar:
			text.WriteString(written.text)
		case v != nil && !isCollection(v):
			r.spend(c.offset, len(v.String()))
			text.WriteString(v.String())
		}
		if v == nil || written.blank {
			continue
		}
		switch {
		case result == nil:
			result = v
		case isCollection(result) || isCollection(v):
			result = r.join(c.offset, result, v)
		default:
			// This only marks the result as a string. Its text is filled in below.
			result = value.String("")
		}
	}
	if _, isText := result.(value.String); isText {
		return value.String(text.String())
	}
	return result
}

func isCollection(v value.Value) bool { return v.TypeName() == "Array" || v.TypeName() == "Hash" }

func (r *resolver) join(offset int, left, right value.Value) value.Value {
	if left.TypeName() != right.TypeName() {
		fail(r.source, offset, "values of types %s and %s cannot be joined", left.TypeName(), right.TypeName())
	}
	if array, ok := left.(value.Array); ok {
		r.spend(offset, len(array)+len(right.(value.Array)))
		return append(slices.Clip(array), right.(value.Array)...)
	}
	return merge(left.(*value.Hash), right.(*value.Hash))
}
