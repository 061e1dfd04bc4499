// Package exported holds the data that passes between compiles: exported resources, and the queries that collect them. Both are data, to be
// stored and matched without compiling.
package exported

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/richdata"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Resource is a resource that a node exports. Compiles share it, and never change it.
type Resource struct {
	Node string
	*catalog.Resource
	// Decrypted are the plaintexts, from eyaml or unwrap, that it holds.
	Decrypted []string
}

// Source returns the exports of one type, such as "Ssh_authorized_key", in the order in
// which they are to be collected. Throughout one compile it returns the same resources.
type Source func(ctx context.Context, typeName string) ([]Resource, error)

// Query is the type and the condition of a <<| |>> collector.
type Query struct {
	typeName  string
	condition *Condition
}

// Condition is a comparison, or two conditions joined. Nil holds for every resource.
type Condition struct {
	// Operator is "==", "!=", "and" or "or".
	Operator string     `json:"operator"`
	Left     *Condition `json:"left,omitempty"`
	Right    *Condition `json:"right,omitempty"`
	Name     string     `json:"name,omitempty"`
	Wanted   operand    `json:"wanted,omitzero"`
}

// operand is a value in rich data form. The zero operand equals nothing.
type operand struct{ value.Value }

func (o operand) MarshalJSON() ([]byte, error) { return value.AppendJSON(nil, o.Value), nil }

func (o *operand) UnmarshalJSON(data []byte) (err error) {
	o.Value, err = value.ParseJSON(data)
	return err
}

// NewQuery returns the query for resources of a type that meet a condition.
func NewQuery(typeName string, condition *Condition) Query { return Query{typeName, condition} }

// Compare returns the condition that an attribute is ("==") or is not ("!=") a value.
// A secret equals nothing, and so is never stored.
func Compare(name, operator string, wanted value.Value) *Condition {
	c := &Condition{Operator: operator, Name: name}
	switch {
	case value.IsUndef(wanted) || value.HasSensitive(wanted):
	case name == "tag":
		tags := value.Flatten(wanted)
		for i, tag := range tags {
			tags[i] = value.String(strings.ToLower(tag.String()))
		}
		c.Wanted.Value = richdata.Encode(append(value.Array{}, tags...))
	default:
		c.Wanted.Value = richdata.Encode(wanted)
	}
	return c
}

// Type returns the type that the query collects, as in a [catalog.Ref].
func (q Query) Type() string { return q.typeName }

// Matches reports whether the query collects another node's export. As in PuppetDB,
// only a tag is compared without regard to case, and an array only as a whole.
func (q Query) Matches(r *catalog.Resource) bool {
	return r.Type == q.typeName && q.condition.holds(r)
}

func (c *Condition) holds(r *catalog.Resource) bool {
	switch {
	case c == nil:
		return true
	case c.Operator == "and":
		return c.Left.holds(r) && c.Right.holds(r)
	case c.Operator == "or":
		return c.Left.holds(r) || c.Right.holds(r)
	}
	wantsEqual := c.Operator == "=="
	return c.equals(r) == wantsEqual
}

func (c *Condition) equals(r *catalog.Resource) bool {
	switch {
	case c.Wanted.Value == nil:
		return false
	case c.Name == "title":
		title, isText := c.Wanted.Value.(value.String)
		return isText && string(title) == r.Title
	case c.Name == "tag":
		tags, _ := c.Wanted.Value.(value.Array)
		return slices.ContainsFunc(tags, func(tag value.Value) bool { return slices.Contains(r.Tags, tag.String()) })
	}
	given, isSet := r.Parameters.Lookup(c.Name)
	return isSet && value.Identical(richdata.Encode(given), c.Wanted.Value)
}

// String gives the collector for people to read. It shows titles and tags, and "?" for the value of a parameter.
func (q Query) String() string {
	if q.condition == nil {
		return q.typeName + " <<| |>>"
	}
	return q.typeName + " <<| " + q.condition.text("") + " |>>"
}

// text writes the condition as code. within is the operator of the condition around it, which decides on parentheses.
func (c *Condition) text(within string) string {
	if c == nil {
		return ""
	}
	if c.Name == "" {
		joined := c.Left.text(c.Operator) + " " + c.Operator + " " + c.Right.text(c.Operator)
		if within != "" && within != c.Operator {
			return "(" + joined + ")"
		}
		return joined
	}
	shown := "?"
	if c.Wanted.Value != nil && (c.Name == "tag" || c.Name == "title") {
		var quoted []string
		for _, v := range value.Flatten(c.Wanted.Value) {
			quoted = append(quoted, "'"+v.String()+"'")
		}
		shown = strings.Join(quoted, ", ")
		if len(quoted) != 1 {
			shown = "[" + shown + "]"
		}
	}
	return c.Name + " " + c.Operator + " " + shown
}

type queryJSON struct {
	Type      string     `json:"type"`
	Condition *Condition `json:"condition,omitempty"`
}

// MarshalJSON implements [json.Marshaler]. Queries that are written alike give the same text.
func (q Query) MarshalJSON() ([]byte, error) {
	return json.Marshal(queryJSON{Type: q.typeName, Condition: q.condition})
}

// UnmarshalJSON implements [json.Unmarshaler]. It refuses an operator that this release lacks.
func (q *Query) UnmarshalJSON(data []byte) error {
	var wire queryJSON
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	if wire.Type == "" || wire.Condition != nil && !wire.Condition.isValid() {
		return errors.New("the query of a collector is malformed, or comes from a later release")
	}
	*q = Query{typeName: wire.Type, condition: wire.Condition}
	return nil
}

func (c *Condition) isValid() bool {
	if c == nil {
		return false
	}
	if c.Operator == "and" || c.Operator == "or" {
		return c.Left.isValid() && c.Right.isValid()
	}
	return c.Name != "" && (c.Operator == "==" || c.Operator == "!=")
}
