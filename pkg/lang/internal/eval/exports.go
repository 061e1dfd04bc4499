package eval

import (
	"errors"
	"fmt"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/exported"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// importFor declares the exports of other nodes that a collector matches. As in Puppet, each belongs to the first
// collector that finds it, so the overrides and arrows of later collectors do not apply to it.
func (c *compiler) importFor(collector *collector) error {
	candidates, err := c.node.Exports(c.ctx, collector.kind.name)
	if err != nil {
		return fmt.Errorf("cannot collect exported resources: %w", err)
	}
	if err := c.Spend(len(candidates) / elementsPerStep); err != nil {
		return err
	}
	for _, export := range candidates {
		if export.Node == c.node.Name || !collector.remote.Matches(export.Resource) {
			continue
		}
		if earlier := c.byRef[export.Ref]; earlier != nil && earlier.origin.Resource == export.Resource {
			continue
		}
		if c.node.Collected != nil {
			c.node.Collected(export)
		}
		r, err := collector.override.scope.declareImport(collector.override.pos, collector.kind, export)
		if err == nil {
			err = collector.take(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// declareImport declares an export where its collector stands, so that it takes the defaults and tags of that place. It keeps only the
// exporter's tags that are in its tag parameter.
func (s *scope) declareImport(pos diag.Pos, kind *resourceType, export exported.Resource) (*declaredResource, error) {
	attributes := make([]attribute, 0, export.Parameters.Len())
	attributes, err := s.splatAttributes(pos, export.Parameters, attributes)
	var r *declaredResource
	if err == nil {
		r, err = s.newResource(pos, kind, export.Title, attributes)
	}
	if err != nil {
		return nil, withExporter(locate(pos, err), export)
	}
	r.origin = export
	return r, s.add(r)
}

// withExporter says in an error that an export led to it. It copies the error, which a cache may share.
func withExporter(err error, export exported.Resource) error {
	located, ok := errors.AsType[*diag.Error](err)
	if !ok || export.Resource == nil {
		return err
	}
	longer := *located
	longer.Message += fmt.Sprintf("; %s is %s", export.Ref, provenance(export))
	return &longer
}

// provenance says which node exported a resource, and where in the code.
func provenance(export exported.Resource) string {
	if export.File == "" {
		return "exported by " + export.Node
	}
	return fmt.Sprintf("exported by %s at %s:%d", export.Node, export.File, export.Line)
}

func (r *declaredResource) isImported() bool { return r.origin.Resource != nil }

// duplicateImport is the error for two resources that clash, of which at least one is another node's.
func (c *compiler) duplicateImport(r, earlier *declaredResource) error {
	source := func(r *declaredResource) string {
		switch {
		case r.isImported():
			return provenance(r.origin)
		case r.exported:
			return provenance(exported.Resource{Node: c.node.Name, Resource: r.final()})
		}
		return fmt.Sprintf("declared by %s at %s", c.node.Name, r.pos)
	}
	if earlier.ref != r.ref {
		return diag.Errorf(r.pos, "%s, %s, is a duplicate of %s, %s", r.ref, source(r), earlier.ref, source(earlier))
	}
	return diag.Errorf(r.pos, "%s is a duplicate: it is %s, and also %s", r.ref, source(earlier), source(r))
}

// exports returns the node's exported resources, whether or not the node has also collected them.
func (c *compiler) exports() []*catalog.Resource {
	var exports []*catalog.Resource
	for _, r := range c.resources {
		if !r.exported {
			continue
		}
		final := r.final()
		final.Tags = r.tags.list()
		// A container hands its stage down, but no resource can be declared with one.
		final.Parameters.Delete(value.String("stage"))
		final.Parameters = forExport(final.Parameters).(*value.Hash)
		exports = append(exports, final)
	}
	return exports
}

// forExport converts to text, as PuppetDB does, the rich values that cannot be read back from a stored catalog.
func forExport(v value.Value) value.Value {
	return valuetree.Map(v, func(v value.Value) value.Value {
		switch v := v.(type) {
		case value.Sensitive:
			return value.NewSensitive(forExport(v.Unwrap()))
		case value.Deferred, value.Binary, value.Regexp, value.Timestamp:
		case value.Rich:
			return value.String(v.String())
		}
		return v
	})
}
