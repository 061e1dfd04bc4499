package catalog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/formatversion"
	"github.com/bunraku-project/bunraku/internal/model/richdata"
	"github.com/bunraku-project/bunraku/pkg/value"
)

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
		c.Edges = append(c.Edges, Edge{Source: source, Target: target})
	}
	return nil
}

func (r resourceJSON) decode() (*Resource, error) {
	if r.Type == "" {
		return nil, errors.New("it has no type")
	}
	parameters := value.NewHash(r.Parameters.Len())
	for name, data := range r.Parameters.All() {
		v, err := richdata.Decode(data)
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
