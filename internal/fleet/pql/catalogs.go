package pql

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (s *search) eachResourceRow(ctx context.Context, nodes []Node, needed catalog.Ref, visit visitor) error {
	for _, n := range nodes {
		c, err := s.source.Catalog(ctx, n.Name, needed)
		if err != nil {
			return err
		}
		for _, r := range c.Resources {
			fields := newFields(n.Name).Put("environment", value.String(n.Environment))
			r.putFields(fields)
			complete := func() error {
				fields.Put("resource", r.digest())
				return nil
			}
			if err := visit(row{fields: fields, complete: complete}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r Resource) putFields(fields *value.Hash) {
	fields.Put("type", value.String(r.Type)).
		Put("title", value.String(r.Title)).
		Put("exported", value.Boolean(r.Exported)).
		Put("tags", value.Strings(r.Tags...)).
		Put("file", orUndef(value.String(r.File))).
		Put("line", orUndef(value.Integer(r.Line))).
		Put("parameters", r.Parameters)
}

// digest covers only the parameters that a query can see, so it cannot confirm a guess at a secret.
func (r Resource) digest() value.String {
	return digestOf(value.Array{value.String(r.Type), value.String(r.Title), r.Parameters})
}

func (s *search) eachEdgeRow(ctx context.Context, nodes []Node, visit visitor) error {
	for _, n := range nodes {
		c, err := s.source.Catalog(ctx, n.Name, catalog.Ref{})
		if err != nil {
			return err
		}
		for _, e := range edgesOf(c) {
			fields := newFields(n.Name)
			e.putFields(fields)
			if err := visit(row{fields: fields}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *search) eachCatalogRow(ctx context.Context, nodes []Node, visit visitor) error {
	for _, n := range nodes {
		if n.Compiled.IsZero() {
			continue
		}
		fields := newFields(n.Name).
			Put("environment", value.String(n.Environment)).
			Put("version", value.String(n.CatalogVersion)).
			Put("catalog_uuid", orUndef(value.String(n.CatalogUUID))).
			Put("producer_timestamp", timeValue(n.Compiled)).
			Put("transaction_uuid", value.Undef{}).
			Put("code_id", value.Undef{}).
			Put("job_id", value.Undef{}).
			Put("producer", value.Undef{})
		complete := func() error { return s.putCatalogContent(ctx, n.Name, fields) }
		if err := visit(row{fields: fields, complete: complete}); err != nil {
			return err
		}
	}
	return nil
}

// putCatalogContent reads a node's catalog, and adds its resources and edges to its row.
func (s *search) putCatalogContent(ctx context.Context, node string, fields *value.Hash) error {
	c, err := s.source.Catalog(ctx, node, catalog.Ref{})
	if err != nil {
		return err
	}
	var resources, edges value.Array
	for _, r := range c.Resources {
		resource := value.NewHash(0).Put("resource", r.digest())
		r.putFields(resource)
		resources = append(resources, resource)
	}
	for _, e := range edgesOf(c) {
		edge := value.NewHash(0)
		e.putFields(edge)
		edges = append(edges, edge)
	}
	fields.Put("hash", digestOf(value.Array{resources, edges})).
		Put("resources", nestedValue("catalogs/"+node+"/resources", resources)).
		Put("edges", nestedValue("catalogs/"+node+"/edges", edges))
	return nil
}
