package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

var errNoResolver = errors.New("this run cannot call Deferred functions")

// resolveAll is the value of the argument lazily with which [run.resolveDeferred] leaves no value for later.
const resolveAll = false

// resolveDeferred replaces the Deferred values of n with their results. If lazily is set, it resolves only the values that are needed to
// order the run, and sets n.lazy if any are left.
func (r *run) resolveDeferred(ctx context.Context, n *node, lazily bool) error {
	n.lazy = false
	for key, given := range n.Parameters.All() {
		if !hasDeferred(given) || n.isContainer() && !resource.IsMetaparameter(key.String()) {
			continue
		}
		if lazily && !n.neededToPlan(key.String()) {
			n.lazy = true
			continue
		}
		resolved, err := r.resolve(ctx, given, nil)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		r.secrets.AddSensitive(resolved)
		if r.secrets.HeldBy(given) {
			// A value that is derived from a secret is secret too.
			r.secrets.AddSensitive(value.NewSensitive(resolved))
		}
		changed := *n.Resource
		changed.Parameters = n.Parameters.Clone()
		secret, isSecret := resolved.(value.Sensitive)
		isUndef := value.IsUndef(resolved) || isSecret && value.IsUndef(secret.Unwrap())
		if isUndef {
			changed.Parameters.Delete(key)
		} else {
			changed.Parameters.Set(key, resolved)
		}
		n.Resource = &changed
	}
	return nil
}

// neededToPlan reports whether a parameter must be known before the run, because it decides the order or the resource's identity.
func (n *node) neededToPlan(parameter string) bool {
	if resource.IsMetaparameter(parameter) || n.Type == "Schedule" {
		return true
	}
	schema := n.resourceType.Schema
	attribute, _ := schema.Attribute(parameter)
	return attribute.Namevar && !schema.SharedIdentity
}

// resolve returns v with every Deferred call in it replaced by its result. A result is secret if any argument of its call
// is. At the top level, where secrets is nil, such a result is wrapped as Sensitive. A result that is an argument of
// another call stays unwrapped, as that function expects, and is added to secrets instead.
func (r *run) resolve(ctx context.Context, v value.Value, secrets *value.Array) (_ value.Value, err error) {
	switch v := v.(type) {
	case value.Sensitive:
		secret, err := r.resolve(ctx, v.Unwrap(), secrets)
		return value.NewSensitive(secret), err
	case value.Array:
		resolved := make(value.Array, len(v))
		for i := 0; i < len(v) && err == nil; i++ {
			resolved[i], err = r.resolve(ctx, v[i], secrets)
		}
		return resolved, err
	case *value.Hash:
		resolved := value.NewHash(v.Len())
		for key, element := range v.All() {
			pair, err := r.resolve(ctx, value.Array{key, element}, secrets)
			if err != nil {
				return nil, err
			}
			resolved.Set(pair.(value.Array)[0], pair.(value.Array)[1])
		}
		return resolved, nil
	case value.Deferred:
		if r.Resolve == nil {
			return nil, errNoResolver
		}
		var inner value.Array
		arguments, err := r.resolve(ctx, v.Arguments, &inner)
		if err != nil {
			return nil, err
		}
		result, err := r.Resolve(ctx, value.Deferred{Function: v.Function, Arguments: arguments.(value.Array)})
		given := value.Array{inner, arguments}
		if err != nil {
			return nil, fmt.Errorf("the Deferred call of %s failed: %s", v.Function, redact(err.Error(), given))
		}
		if value.HasSensitive(given) {
			if secrets == nil {
				return value.NewSensitive(result), nil
			}
			*secrets = append(*secrets, value.NewSensitive(result))
		}
		return result, nil
	}
	return v, nil
}

func hasDeferred(v value.Value) bool {
	switch v := v.(type) {
	case value.Deferred:
		return true
	case value.Sensitive:
		return hasDeferred(v.Unwrap())
	case value.Array:
		return slices.ContainsFunc(v, hasDeferred)
	case *value.Hash:
		return hasDeferred(v.Keys()) || hasDeferred(v.Values())
	}
	return false
}

// withoutDeferred returns a copy of r that lacks the parameters which hold a Deferred value.
func withoutDeferred(r *catalog.Resource) *catalog.Resource {
	known := *r
	known.Parameters = value.NewHash(r.Parameters.Len())
	for name, given := range r.Parameters.All() {
		if !hasDeferred(given) {
			known.Parameters.Set(name, given)
		}
	}
	return &known
}
