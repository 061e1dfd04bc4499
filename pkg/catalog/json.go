package catalog

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/model/richdata"
	"github.com/bunraku-project/bunraku/internal/text/jsontext"
	"github.com/bunraku-project/bunraku/internal/text/rawtext"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// format is the newest catalog_format that this package knows.
const format = 2

// MarshalJSON writes the catalog in Puppet's JSON form. Secrets are written in
// the clear, and marked, since the agent needs them.
//
// Calling it directly is several times faster than json.Marshal, which scans the result again.
//
// A parameter's text that is not UTF-8 is written as Binary. In a title or a Deferred call such text is an error.
func (c *Catalog) MarshalJSON() ([]byte, error) { return c.marshal(richdata.Encode) }

// MarshalExactly is [Catalog.MarshalJSON] for what a compiler will read back, as it does exports.
// A parameter's text that is not UTF-8 then stays a string.
func (c *Catalog) MarshalExactly() ([]byte, error) { return c.marshal(richdata.EncodeExactly) }

func (c *Catalog) marshal(encode func(value.Value) value.Value) ([]byte, error) {
	for _, r := range c.Resources {
		if err := r.checkText(); err != nil {
			return nil, err
		}
	}
	out := make([]byte, 0, c.roughSize())
	out = appendStrings(append(out, `{"tags":`...), c.Tags)
	out = appendString(append(out, `,"name":`...), c.Name)
	var version value.Value = value.String(c.Version)
	if n, err := strconv.ParseInt(c.Version, 10, 64); err == nil && value.Integer(n).String() == c.Version {
		version = value.Integer(n)
	}
	out = value.AppendJSON(append(out, `,"version":`...), version)
	out = appendString(append(out, `,"code_id":null,"catalog_uuid":`...), c.UUID)
	out = strconv.AppendInt(append(out, `,"catalog_format":`...), format, 10)
	out = appendString(append(out, `,"environment":`...), c.Environment)
	out = appendList(append(out, `,"resources":`...), c.Resources, func(out []byte, r *Resource) []byte { return appendResource(out, r, encode) })
	out = appendList(append(out, `,"edges":`...), c.Edges, appendEdge)
	out = appendStrings(append(out, `,"classes":`...), c.Classes)
	if len(c.Decrypted) > 0 {
		// Base64 lets any bytes through.
		out = appendList(append(out, `,"decrypted":`...), c.Decrypted, appendBase64)
	}
	return append(out, '}'), nil
}

// roughSize guesses the length of the JSON, since a buffer that has to grow costs more than writing to it.
func (c *Catalog) roughSize() int {
	size := 512 + 32*(len(c.Tags)+len(c.Classes)) + 160*len(c.Edges)
	for _, r := range c.Resources {
		size += 128 + len(r.Title) + len(r.File) + 20*len(r.Tags) + 32*r.Parameters.Len()
		for _, v := range r.Parameters.All() {
			if text, isString := v.(value.String); isString {
				size += len(text)
			}
		}
	}
	return size
}

func appendResource(out []byte, r *Resource, encode func(value.Value) value.Value) []byte {
	out = appendString(append(out, `{"type":`...), r.Type)
	out = appendString(append(out, `,"title":`...), r.Title)
	out = appendStrings(append(out, `,"tags":`...), r.Tags)
	if r.File != "" {
		out = appendString(append(out, `,"file":`...), rawtext.Show(r.File))
	}
	if r.Line > 0 {
		out = strconv.AppendInt(append(out, `,"line":`...), int64(r.Line), 10)
	}
	out = strconv.AppendBool(append(out, `,"exported":`...), r.Exported)
	out = appendString(append(out, `,"kind":`...), string(cmp.Or(r.Kind, KindUnknown)))
	if r.Parameters.Len() > 0 {
		out = appendParameters(out, r.Parameters, encode)
	}
	return append(out, '}')
}

func appendParameters(out []byte, parameters *value.Hash, encode func(value.Value) value.Value) []byte {
	var sensitive []string
	out = append(out, `,"parameters":{`...)
	for i := range parameters.Len() {
		name, v := parameters.At(i)
		if secret, ok := v.(value.Sensitive); ok {
			sensitive, v = append(sensitive, name.String()), secret.Unwrap()
		}
		if value.IsUndef(v) {
			continue
		}
		if out[len(out)-1] != '{' {
			out = append(out, ',')
		}
		out = value.AppendJSON(append(value.AppendJSON(out, name), ':'), encode(v))
	}
	out = append(out, '}')
	if sensitive != nil {
		out = appendStrings(append(out, `,"sensitive_parameters":`...), sensitive)
	}
	return out
}

func appendEdge(out []byte, edge Edge) []byte {
	out = jsontext.AppendString(append(out, `{"source":`...), edge.Source.Type, "[", edge.Source.Title, "]")
	return append(jsontext.AppendString(append(out, `,"target":`...), edge.Target.Type, "[", edge.Target.Title, "]"), '}')
}

func appendString(out []byte, text string) []byte { return jsontext.AppendString(out, text) }

func appendBase64(out []byte, text string) []byte {
	return appendString(out, base64.StdEncoding.EncodeToString([]byte(text)))
}

func appendStrings(out []byte, texts []string) []byte { return appendList(out, texts, appendString) }

func appendList[T any](out []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	out = append(out, '[')
	for i, item := range items {
		if i > 0 {
			out = append(out, ',')
		}
		out = appendItem(out, item)
	}
	return append(out, ']')
}

type catalogJSON struct {
	Name        string          `json:"name"`
	Environment string          `json:"environment"`
	Version     json.RawMessage `json:"version"`
	UUID        string          `json:"catalog_uuid"`
	Format      int             `json:"catalog_format"`
	Tags        []string        `json:"tags"`
	Classes     []string        `json:"classes"`
	Decrypted   [][]byte        `json:"decrypted"`
	Resources   []resourceJSON  `json:"resources"`
	Edges       []struct {
		Source string `json:"source"`
		Target string `json:"target"`
	} `json:"edges"`
}

type resourceJSON struct {
	Type       string      `json:"type"`
	Title      string      `json:"title"`
	Kind       Kind        `json:"kind"`
	Tags       []string    `json:"tags"`
	Exported   bool        `json:"exported"`
	File       string      `json:"file"`
	Line       int         `json:"line"`
	Parameters *value.Hash `json:"parameters"`
	Sensitive  []string    `json:"sensitive_parameters"`
}

// UnmarshalJSON reads a catalog in Puppet's JSON form, and refuses a newer format.
func (c *Catalog) UnmarshalJSON(data []byte) error {
	var wire catalogJSON
	if err := json.Unmarshal(data, &wire); err != nil {
		return err
	}
	if err := formatversion.Check("the catalog", wire.Format, format); err != nil {
		return err
	}
	*c = Catalog{Name: wire.Name, Environment: wire.Environment, UUID: wire.UUID, Tags: wire.Tags, Classes: wire.Classes}
	if version, err := value.ParseJSON(wire.Version); err == nil {
		c.Version = version.String()
	}
	for _, plaintext := range wire.Decrypted {
		c.Decrypted = append(c.Decrypted, string(plaintext))
	}
	for _, r := range wire.Resources {
		resource, err := r.decode()
		if err != nil {
			return fmt.Errorf("resource %s[%s]: %w", r.Type, r.Title, err)
		}
		c.Resources = append(c.Resources, resource)
	}
	for _, edge := range wire.Edges {
		source, sourceOK := ParseRef(edge.Source)
		target, targetOK := ParseRef(edge.Target)
		if !sourceOK || !targetOK {
			return fmt.Errorf("the edge from %q to %q does not join two resources", edge.Source, edge.Target)
		}
		c.Edges = append(c.Edges, Edge{source, target})
	}
	return nil
}

func (r resourceJSON) decode() (*Resource, error) {
	if r.Type == "" {
		return nil, errors.New("it has no type")
	}
	parameters := value.NewHash(r.Parameters.Len())
	for name, data := range r.Parameters.All() {
		v, err := fromRichData(data)
		if err != nil {
			return nil, fmt.Errorf("parameter %s: %w", name, err)
		}
		if slices.Contains(r.Sensitive, name.String()) {
			v = value.NewSensitive(v)
		}
		if !value.IsUndef(v) {
			parameters.Set(name, v)
		}
	}
	return &Resource{
		Ref: NewRef(r.Type, r.Title), Kind: cmp.Or(r.Kind, KindUnknown), Tags: r.Tags,
		Exported: r.Exported, File: r.File, Line: r.Line, Parameters: parameters,
	}, nil
}
