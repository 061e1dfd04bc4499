package pql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// kind says how the values of a field are compared. Its text is used in error messages.
type kind string

const (
	text      kind = "a string"
	number    kind = "a number"
	flag      kind = "true or false"
	timestamp kind = "a time such as 2030-01-31T12:00:00Z"
	// tagList passes a test if any of its items does.
	tagList kind = "a tag"
	// textList is like tagList, but the case of its items counts.
	textList kind = "one string of a list"
	// data is any JSON. A tree also has parts, which a dotted field name such as facts.os.family selects.
	data kind = "data"
	tree kind = "a hash"
	// nested holds rows of another entity, and notKept is always null, since nothing stores it. Both can only be selected.
	nested  kind = "holds other rows"
	notKept kind = "is not kept here"
)

// timeLayout has a fixed width, so that times can be compared as text.
const timeLayout = "2006-01-02T15:04:05.000Z"

// maxFieldName bounds the name of a field, with all its parts.
const maxFieldName = 1024

// field says where in the rows of an entity a value is, and how it compares.
type field struct {
	kind kind
	// path starts with a key of the row. It is empty for node_state, which is always "active".
	path []string
}

func nodeState() field { return field{kind: text} }

// key returns the key of the row under which the value is.
func (f field) key() string {
	if len(f.path) == 0 {
		return "node_state"
	}
	return f.path[0]
}

// resolveTested is resolve for a field by which a query filters, groups, counts or orders.
func resolveTested(entity, name string) (field, error) {
	f, err := resolve(entity, name)
	if f.kind == nested || f.kind == notKept {
		return f, invalid("the field %s of %s %s, so a query can only select it", name, entity, f.kind)
	}
	return f, err
}

func resolve(entity, name string) (field, error) {
	described, err := entityNamed(entity)
	if err != nil {
		return field{}, err
	}
	if len(name) > maxFieldName {
		return field{}, invalid("the name of the field %.40q is over the limit of %d bytes", name, maxFieldName)
	}
	fields := described.fields
	path := splitField(name)
	if path[0] == "tag" && entity == "resources" {
		path[0] = "tags"
	}
	switch k, known := fields[path[0]]; {
	case name == "node_state":
		return nodeState(), nil
	case known && len(path) == 1:
		return field{kind: k, path: path}, nil
	case k == tree:
		return field{kind: data, path: path}, nil
	}
	known := strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
	return field{}, invalid("%v; the fields of %s are %s", unsupported("the field %.80q", name), entity, known)
}

// splitField splits a field's name into a path. For example, a."b.c"[0] gives a, b.c and 0.
func splitField(name string) (path []string) {
	for rest := name; ; rest = rest[1:] {
		end := strings.IndexAny(rest+".", ".[")
		part := strings.TrimSuffix(rest[:end], "]")
		if length := quotedLength(rest); strings.HasPrefix(rest, `"`) && length > 0 {
			end = length
			part = strings.ReplaceAll(rest[1:length-1], `\"`, `"`)
		}
		path = append(path, part)
		rest = rest[end:]
		if rest == "" {
			return path
		}
	}
}

// of returns the field's value in a row, or nil for what SQL would call NULL. A JSON null within data is undef.
func (f field) of(row *value.Hash) value.Value {
	if len(f.path) == 0 {
		return value.String("active")
	}
	var v value.Value = row
	for _, key := range f.path {
		var found bool
		switch parent := v.(type) {
		case value.Unknown:
			return parent
		case *value.Hash:
			v, found = parent.Lookup(key)
		case value.Array:
			i, err := strconv.Atoi(key)
			found = err == nil && i >= 0 && i < len(parent)
			if found {
				v = parent[i]
			}
		}
		if !found {
			return nil
		}
	}
	if f.kind != data && value.IsUndef(v) {
		return nil
	}
	return v
}
