package eval

import (
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// override changes the attributes of a resource that is declared elsewhere.
type override struct {
	target     catalog.Ref
	pos        diag.Pos
	scope      *scope
	attributes []attribute
}

func (s *scope) overrideExpression(node *syntax.Override) (value.Value, error) {
	targets, err := s.evaluate(node.Targets)
	if err != nil {
		return nil, err
	}
	attributes, err := s.attributes(node.Attributes)
	if err != nil {
		return nil, err
	}
	for _, target := range value.Flatten(targets) {
		reference, ok := target.(value.Reference)
		if !ok || reference.Title == "" || reference.Type == "Class" {
			return nil, fmt.Errorf("only a resource can be overridden, and '%.80s' is not a reference to one", target.String())
		}
		o := &override{target: refOf(reference), pos: node.Position(), scope: s, attributes: attributes}
		if r := s.find(o.target); r == nil {
			s.overrides = append(s.overrides, o)
		} else if err := o.apply(r); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// apply sets the override's attributes on a resource, if the place where the override stands is allowed to.
func (o *override) apply(r *declaredResource) error {
	c := o.scope.compiler
	if r.evaluated && r.kind.definition != nil {
		message := fmt.Sprintf("%s has already been evaluated, so its body does not see this override", r.ref)
		if err := c.reportStrict(o.pos, message); err != nil {
			return err
		}
	}
	overrider := o.scope.container.kind.definition
	declarer := r.declaredBy()
	if overrider != declarer && !c.mayOverride(overrider, declarer) {
		return diag.Errorf(o.pos, "%s is declared at %s, and only that class, a subclass or a collector can override it", r.ref, r.pos)
	}
	for _, a := range o.attributes {
		if current := r.parameters.Find(a.name()); current != nil {
			// Puppet treats a value that equals a resource default as that default, and a default never replaces a value.
			if r.isDefault(a) {
				continue
			}
			// A class may also replace a value that its own resource default has set.
			mayChange := c.mayOverride(overrider, current.setBy) || overrider == current.setBy && r.isDefault(*current)
			if !mayChange {
				return diag.Errorf(o.pos, "'%s' of %s is already set at %s, and only a subclass or a collector can change it",
					a.name(), r.ref, current.pos)
			}
			if a.appends {
				a.value = value.Flatten(current.value, a.value)
			}
		}
		if err := r.set(a); err != nil {
			return within(err, "the override of "+r.ref.String(), o.pos)
		}
	}
	return nil
}

func (r *declaredResource) declaredBy() *loader.Definition {
	if r.scope == nil {
		return nil
	}
	return r.scope.container.kind.definition
}

// mayOverride reports whether descendant inherits ancestor, directly or not. Either may be nil, for the top scope. As
// in Puppet, a class whose collector has overridden something may from then on override anything.
func (c *compiler) mayOverride(descendant, ancestor *loader.Definition) bool {
	if c.collecting[descendant] {
		return true
	}
	for descendant != nil {
		// The descendant has been evaluated, so its parents are known to be there.
		descendant, _ = c.parentOf(descendant)
		if descendant != nil && descendant == ancestor {
			return true
		}
	}
	return false
}

// applyEarlyOverrides applies the overrides that came before their resources.
func (c *compiler) applyEarlyOverrides() error {
	for _, o := range c.overrides {
		r := c.find(o.target)
		if r == nil {
			return withContainers(diag.Errorf(o.pos, "%s is overridden here, but is never declared", o.target), o.scope.container)
		}
		if err := o.apply(r); err != nil {
			return withContainers(err, o.scope.container)
		}
	}
	return nil
}
