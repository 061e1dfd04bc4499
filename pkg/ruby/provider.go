package ruby

import (
	"context"
	"errors"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// provider applies the resources of a module's type, by passing each step (read, change, refresh) to the Ruby worker.
type provider struct {
	types  *Types
	schema *resource.Schema
	// isBuiltIn is set if only the provider is in Ruby. Its resources then share their names with the resources of the built-in type.
	isBuiltIn bool
}

func (p *provider) typeName() value.String { return value.String(p.schema.Name) }

// mustFinish reports whether a change must run to its end, because half of one would damage the system's database of packages or accounts.
func (p *provider) mustFinish() bool {
	return p.schema.Name == "package" || p.schema.Name == "user" || p.schema.Name == "group"
}

func (p *provider) Declare(ctx context.Context, r *catalog.Resource) (resource.Instance, error) {
	member := describe(resource.Member{Resource: r})
	answer, err := p.types.call(ctx, "declare", member)
	if err != nil {
		return nil, err
	}
	p.types.declared = append(p.types.declared, member)
	traits, _ := answer.(*value.Hash)
	trait := func(name string) value.Value {
		v, _ := traits.Lookup(name)
		return v
	}
	i := &instance{provider: p, ref: r.Ref, identity: trait("identity").String()}
	if p.isBuiltIn {
		i.identity = p.schema.Identity(r.Title, r.Parameters)
	}
	// Package apply finds out what an instance can do from the methods that it has, so each combination needs a type of its own.
	refreshes := value.Truthy(trait("refreshes"))
	generates := value.Truthy(trait("generates"))
	switch {
	case refreshes && generates:
		return struct {
			*instance
			refresher
			generator
		}{i, refresher{i}, generator{i}}, nil
	case refreshes:
		return struct {
			*instance
			refresher
		}{i, refresher{i}}, nil
	case generates:
		return struct {
			*instance
			generator
		}{i, generator{i}}, nil
	}
	return i, nil
}

func (p *provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	rows, err := p.types.rows(ctx, "list", p.typeName())
	found := make([]*catalog.Resource, len(rows))
	for i, row := range rows {
		found[i] = &catalog.Resource{Ref: catalog.NewRef(row[0].String(), row[1].String()), Parameters: value.NewHash(0)}
	}
	return found, err
}

func (p *provider) Inspect(ctx context.Context, title string) ([]*catalog.Resource, error) {
	rows, err := p.types.rows(ctx, "inspect_resources", p.typeName(), value.String(title))
	found := make([]*catalog.Resource, len(rows))
	for i, row := range rows {
		found[i] = resourceIn(row)
	}
	return found, err
}

// resourceIn reads a row of a type, a title and parameters.
func resourceIn(row value.Array) *catalog.Resource {
	parameters, _ := row[2].(*value.Hash)
	return &catalog.Resource{Ref: catalog.NewRef(row[0].String(), row[1].String()), Parameters: parameters}
}

// Close lets the type's providers tidy up, unless their worker is gone.
func (p *provider) Close() error {
	if p.types.worker.Broken() {
		return nil
	}
	_, err := p.types.call(context.Background(), "finish", p.typeName())
	return err
}

// instance is one resource that the worker applies.
type instance struct {
	provider *provider
	ref      catalog.Ref
	identity string
	// relationshipErr is why the automatic relationships could not be read. If it is set, Read fails.
	relationshipErr error
}

func (i *instance) call(ctx context.Context, operation string, args ...value.Value) (value.Value, error) {
	return i.provider.types.call(ctx, operation, append(value.Strings(i.ref.Type, i.ref.Title), args...)...)
}

func (i *instance) rows(ctx context.Context, operation string, args ...value.Value) ([]value.Array, error) {
	return i.provider.types.rows(ctx, operation, append(value.Strings(i.ref.Type, i.ref.Title), args...)...)
}

func (i *instance) Identity() string { return i.identity }

func (i *instance) Check(ctx context.Context) error {
	_, err := i.call(ctx, "check")
	return err
}

func (i *instance) Relationships() []resource.Relationship {
	var rows []value.Array
	rows, i.relationshipErr = i.rows(context.Background(), "relationships")
	implied := make([]resource.Relationship, len(rows))
	for n, row := range rows {
		kind := resource.RelationshipKind(row[0].String())
		target := catalog.NewRef(row[1].String(), row[2].String())
		implied[n] = resource.Relationship{Kind: kind, Target: target}
	}
	return implied
}

func (i *instance) Suitable(ctx context.Context) error {
	answer, err := i.call(ctx, "unsuitable")
	if reason, unsuitable := answer.(value.String); unsuitable {
		return errors.New(string(reason))
	}
	return err
}

func (i *instance) Read(ctx context.Context) ([]resource.Property, error) {
	if i.relationshipErr != nil {
		return nil, i.relationshipErr
	}
	rows, err := i.rows(ctx, "read")
	properties := make([]resource.Property, len(rows))
	for n, row := range rows {
		// The columns are those that the method compare returns, in the worker's providers.rb.
		properties[n] = resource.Property{
			Name:           row[0].String(),
			Current:        row[1],
			Desired:        row[2],
			Message:        row[3].String(),
			InSync:         func(_, _ value.Value) bool { return value.Truthy(row[4]) },
			Sensitive:      value.Truthy(row[5]),
			NeedsRefresh:   value.Truthy(row[6]),
			AbsorbsRefresh: value.Truthy(row[7]),
		}
	}
	return properties, err
}

func (i *instance) Change(ctx context.Context, property resource.Property) error {
	if i.provider.mustFinish() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		ctx = context.WithoutCancel(ctx)
	}
	_, err := i.call(ctx, "change", value.String(property.Name))
	return err
}

func (i *instance) Flush(ctx context.Context) error {
	if i.provider.mustFinish() {
		ctx = context.WithoutCancel(ctx)
	}
	_, err := i.call(ctx, "flush")
	return err
}

func (i *instance) Expand(ctx context.Context) ([]resource.Generated, error) {
	return i.generate(ctx, "eval_generate")
}

func (i *instance) generate(ctx context.Context, method value.String) ([]resource.Generated, error) {
	rows, err := i.rows(ctx, "generate", method)
	made := make([]resource.Generated, len(rows))
	for n, row := range rows {
		generated := resourceIn(row)
		generated.Parameters = withoutNeedlessProvider(i.provider.types.host, generated.Type, generated.Parameters)
		made[n] = resource.Generated{Resource: generated, Part: value.Truthy(row[3])}
	}
	return made, err
}

// refresher adds Refresh to an instance whose Ruby type has a refresh method.
type refresher struct{ of *instance }

func (r refresher) Refresh(ctx context.Context) error {
	_, err := r.of.call(ctx, "refresh")
	return err
}

// generator adds Generate to an instance whose Ruby type has a generate method.
type generator struct{ of *instance }

func (g generator) Generate(ctx context.Context) ([]resource.Generated, error) {
	return g.of.generate(ctx, "generate")
}
