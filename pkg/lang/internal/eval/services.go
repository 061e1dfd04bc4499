package eval

import (
	"context"
	"reflect"
	"slices"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// This file holds what a scope offers to functions alone.
var _ function.Scope = (*scope)(nil)

// Context implements [function.Scope].
func (c *compiler) Context() context.Context { return c.ctx }

// Environment implements [function.Scope].
func (c *compiler) Environment() *environment.Environment { return c.env }

// Top implements [function.Scope].
func (c *compiler) Top() function.Scope { return c.top }

// Shared implements [function.Scope].
func (c *compiler) Shared() map[reflect.Type]any { return c.shared }

// Log implements [function.Scope].
func (c *compiler) Log(pos diag.Pos, level, message string) {
	if c.node.Log != nil {
		c.node.Log(level, pos.Location(), message)
	}
}

// Container implements [function.Scope].
func (s *scope) Container() value.Reference { return s.container.reference() }

// Parameters implements [function.Scope].
func (c *compiler) Parameters(ref value.Reference) (*value.Hash, bool) {
	r := c.find(refOf(ref))
	if r == nil {
		return nil, false
	}
	return r.parameterHash(), true
}

// Declared implements [function.Scope].
func (c *compiler) Declared(typeName string) []value.Reference {
	references := make([]value.Reference, len(c.byType[typeName]))
	for i, r := range c.byType[typeName] {
		references[i] = r.reference()
	}
	return references
}

// HasFunction implements [function.Scope]. One that cannot be loaded still exists.
func (c *compiler) HasFunction(name string) bool {
	f, err := c.function(name)
	return err != nil || f != callable{}
}

// Classes implements [function.Scope].
func (c *compiler) Classes() []string { return slices.Clone(c.classes) }

// Tags implements [function.Scope].
func (s *scope) Tags() (container, all []string) {
	return s.container.tags.list(), s.catalogTags.list()
}
