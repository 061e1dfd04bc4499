package pql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// kind is how a field compares.
type kind string

const (
	text      kind = "a string"
	number    kind = "a number"
	flag      kind = "true or false"
	timestamp kind = "a time such as 2030-01-31T12:00:00Z"
	// tagList passes a test if any of its items does.
	tagList kind = "a tag"
	// data is any JSON. A tree also has parts, which dots reach.
	data kind = "data"
	tree kind = "a hash"
)

// timeLayout has a fixed width, so that times can be compared as text.
const timeLayout = "2006-01-02T15:04:05.000Z"

func fieldsOf(entity string) (map[string]kind, error) {
	switch entity {
	case "nodes":
		return map[string]kind{
			"certname": text, "deactivated": timestamp, "expired": timestamp,
			"catalog_environment": text, "catalog_timestamp": timestamp, "facts_environment": text, "facts_timestamp": timestamp,
		}, nil
	case "inventory":
		return map[string]kind{"certname": text, "timestamp": timestamp, "environment": text, "facts": tree, "trusted": tree}, nil
	case "facts":
		return map[string]kind{"certname": text, "environment": text, "name": text, "value": data}, nil
	case "resources":
		return map[string]kind{
			"certname": text, "environment": text, "type": text, "title": text, "exported": flag,
			"tags": tagList, "file": text, "line": number, "parameters": tree,
		}, nil
	default:
		return nil, fmt.Errorf("%w; the entities are nodes, inventory, facts and resources", unsupported("the entity %.40q", entity))
	}
}

// field says where in the rows of an entity a value is, and how it compares.
type field struct {
	kind kind
	// path starts with a key of the row. It is empty for node_state, which is always "active".
	path []string
}

func resolve(entity, name string) (field, error) {
	fields, err := fieldsOf(entity)
	if err != nil {
		return field{}, err
	}
	path := splitField(name)
	if path[0] == "tag" && entity == "resources" {
		path[0] = "tags"
	}
	switch k, known := fields[path[0]]; {
	case name == "node_state":
		return field{kind: text}, nil
	case known && len(path) == 1:
		return field{kind: k, path: path}, nil
	case k == tree:
		return field{kind: data, path: path}, nil
	}
	return field{}, fmt.Errorf("%w; the fields of %s are %s", unsupported("the field %.80q", name), entity, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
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

// orUndef returns undef in place of a zero value.
func orUndef[T interface {
	comparable
	value.Value
}](v T) value.Value {
	var zero T
	if v == zero {
		return value.Undef{}
	}
	return v
}

func timeValue(t time.Time) value.Value {
	if t.IsZero() {
		return value.Undef{}
	}
	return value.String(t.UTC().Format(timeLayout))
}

// eachRow visits the rows of an entity, for some nodes.
func (s *search) eachRow(ctx context.Context, entity string, nodes []Node, visit func(*value.Hash)) error {
	var names []string
	for _, n := range nodes {
		if n.Unreadable != nil {
			return n.Unreadable
		}
		names = append(names, n.Name)
	}
	start := func(n Node) *value.Hash { return value.NewHash(9).Put("certname", value.String(n.Name)) }
	if entity == "inventory" || entity == "facts" {
		byName := map[string]Node{}
		for _, n := range nodes {
			byName[n.Name] = n
		}
		return s.source.EachFacts(ctx, names, func(name string, facts *value.Hash) error {
			n, wanted := byName[name]
			if wanted && entity == "inventory" {
				trusted, ok := facts.Lookup("trusted")
				if !ok {
					trusted = value.Undef{}
				}
				visit(start(n).Put("timestamp", timeValue(n.Compiled)).Put("environment", value.String(n.Environment)).Put("facts", facts).Put("trusted", trusted))
			} else if wanted {
				for fact, v := range facts.All() {
					visit(start(n).Put("environment", value.String(n.Environment)).Put("name", fact).Put("value", v))
				}
			}
			return ctx.Err()
		})
	}
	for _, n := range nodes {
		environment := value.String(n.Environment)
		compiled := timeValue(n.Compiled)
		if entity == "nodes" {
			visit(start(n).Put("deactivated", value.Undef{}).Put("expired", value.Undef{}).
				Put("catalog_environment", environment).Put("catalog_timestamp", compiled).Put("facts_environment", environment).Put("facts_timestamp", compiled))
			continue
		}
		resources, err := s.source.Resources(ctx, n.Name)
		if err != nil {
			return err
		}
		for _, r := range resources {
			visit(start(n).Put("environment", environment).Put("type", value.String(r.Type)).Put("title", value.String(r.Title)).
				Put("exported", value.Boolean(r.Exported)).Put("tags", value.Strings(r.Tags...)).
				Put("file", orUndef(value.String(r.File))).Put("line", orUndef(value.Integer(r.Line))).Put("parameters", r.Parameters))
		}
	}
	return nil
}
