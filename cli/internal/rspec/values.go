package rspec

import (
	"encoding/base64"
	"errors"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/internal/model/richdata"
	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/internal/ruby/rubyyaml"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// decodeInputs turns the rich data of a request into values, in place.
func decodeInputs(inputs *value.Hash) error {
	for name, data := range inputs.All() {
		v, err := richdata.Decode(data)
		if err != nil {
			return err
		}
		inputs.Set(name, valuetree.Map(v, decodeLeaf))
	}
	return nil
}

// decodeLeaf makes the values that [richdata.Decode] does not know. The suite's side wrote them, so they are well formed.
func decodeLeaf(v value.Value) value.Value {
	switch v.TypeName() {
	case "Symbol":
		return rubyyaml.Symbol(v.String())
	case "Bunraku::Bytes":
		bytes, _ := base64.StdEncoding.DecodeString(v.String())
		return value.String(bytes)
	case "Bunraku::Reference":
		ref, _ := catalog.ParseRef(v.String())
		reference := value.NewReference(ref.Type, ref.Title)
		reference.Passed = true
		return reference
	}
	return v
}

// taggedValue is a value that the suite's side rebuilds from one text.
type taggedValue struct{ kind, text string }

func (t taggedValue) TypeName() string { return t.kind }
func (t taggedValue) String() string   { return t.text }

// RichData implements [value.Rich].
func (t taggedValue) RichData() *value.Hash {
	return value.NewHash(2).
		Put(richdata.TypeKey, value.String(t.kind)).
		Put(richdata.ValueKey, value.String(t.text))
}

// encodeValue writes a value as rich data. A string that is not UTF-8 stays a string, as it would in Puppet's own process.
func encodeValue(v value.Value) value.Value { return richdata.Encode(tagLeaves(v)) }

// tagLeaves wraps the values that rich data has no form for, so that the suite's side can rebuild them.
func tagLeaves(v value.Value) value.Value {
	return valuetree.Map(v, func(leaf value.Value) value.Value {
		switch leaf := leaf.(type) {
		case value.Sensitive:
			return value.NewSensitive(tagLeaves(leaf.Unwrap()))
		case value.Reference:
			if leaf.Title == "" {
				return taggedValue{kind: "Bunraku::Type", text: leaf.String()}
			}
			leaf.Passed = true
			return taggedValue{kind: "Bunraku::Reference", text: leaf.String()}
		case rubyyaml.Symbol:
			return taggedValue{kind: "Symbol", text: string(leaf)}
		case value.String:
			if !valuetree.IsUTF8(leaf) {
				return taggedValue{kind: "Bunraku::Bytes", text: value.Binary(leaf).String()}
			}
		case value.Type:
			return taggedValue{kind: "Bunraku::Type", text: leaf.String()}
		}
		return leaf
	})
}

// encodeCatalog lists the resources, and the edges by their positions in that list. Exports that the node has not collected are virtual.
func encodeCatalog(c *catalog.Catalog, exports []*catalog.Resource) value.Value {
	positions := make(map[catalog.Ref]int, len(c.Resources))
	resources := value.Array{}
	for i, r := range c.Resources {
		positions[r.Ref] = i
		resources = append(resources, encodeResource(r))
	}
	for _, r := range exports {
		if _, isCollected := positions[r.Ref]; !isCollected {
			resources = append(resources, encodeResource(r).Put("virtual", value.Boolean(true)))
		}
	}
	edges := value.Array{}
	for _, edge := range c.Edges {
		source := value.Integer(positions[edge.Source])
		target := value.Integer(positions[edge.Target])
		edges = append(edges, value.Array{source, target})
	}
	return value.NewHash(4).
		Put("resources", resources).
		Put("edges", edges).
		Put("classes", value.Strings(c.Classes...)).
		Put("tags", value.Strings(c.Tags...))
}

func encodeResource(r *catalog.Resource) *value.Hash {
	encoded := value.NewHash(9).
		Put("type", value.String(r.Type)).
		Put("title", value.String(r.Title)).
		Put("kind", value.String(r.Kind)).
		Put("tags", value.Strings(r.Tags...)).
		Put("exported", value.Boolean(r.Exported)).
		Put("parameters", encodeValue(r.Parameters))
	if r.File != "" {
		encoded.Put("file", value.String(r.File))
		encoded.Put("line", value.Integer(r.Line))
	}
	return encoded
}

// describeError returns the details that the Ruby helper needs to raise the exception that Puppet would.
func describeError(err error) value.Value {
	described := value.NewHash(10)
	described.Put("message", value.String(err.Error()))
	described.Put("unsupported", value.Boolean(isUnsupported(err)))
	if located, ok := errors.AsType[*diag.Error](err); ok {
		described.Put("message", value.String(located.Message))
		described.Put("file", value.String(located.File))
		described.Put("line", value.Integer(located.Line))
		described.Put("column", value.Integer(located.Column))
	}
	if raised, ok := errors.AsType[*ruby.Error](err); ok {
		described.Put("exception", value.Strings(raised.Class, raised.Message))
	}
	_, isFromFunction := errors.AsType[mistake.FromFunction](err)
	described.Put("from_function", value.Boolean(isFromFunction))
	if m, ok := errors.AsType[*mistake.Error](err); ok {
		parameters := value.Array{}
		for _, p := range m.Parameters {
			parameter := value.NewHash(3)
			parameter.Put("name", value.String(p.Name))
			parameter.Put("type", value.String(p.Type))
			if p.Value != nil {
				parameter.Put("value", encodeValue(p.Value))
			}
			parameters = append(parameters, parameter)
		}
		described.Put("kind", value.String(m.Kind))
		described.Put("subject", value.String(m.Subject))
		described.Put("parameters", parameters)
		described.Put("arguments", encodeValue(m.Arguments))
	}
	return described
}

// isUnsupported reports whether an error is a gap in Bunraku, and not a mistake in the code. It must not satisfy an
// example that expects an error.
func isUnsupported(err error) bool {
	_, isFatal := errors.AsType[ruby.Fatal](err)
	_, isUnknown := errors.AsType[value.UnknownError](err)
	message := err.Error()
	isGap := strings.Contains(message, "is not implemented") || strings.Contains(message, "a fault in Bunraku")
	return isFatal || isUnknown || isGap
}
