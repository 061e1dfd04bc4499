package eval

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/singletons"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
)

// This file holds the methods of a scope that only functions use.
var _ function.Scope = (*scope)(nil)

// Context implements [function.Scope].
func (c *compiler) Context() context.Context { return c.ctx }

// Environment implements [function.Scope].
func (c *compiler) Environment() *environment.Environment { return c.env }

// Top implements [function.Scope].
func (c *compiler) Top() function.Scope { return c.top }

// Shared implements [function.Scope].
func (c *compiler) Shared() *singletons.Set { return &c.shared }

// Log implements [function.Scope].
func (c *compiler) Log(pos diag.Pos, level, message string) {
	if c.node.Log != nil {
		c.node.Log(level, pos.Location(), message)
	}
}

// TypeName implements [value.Value].
func (*scope) TypeName() string { return "Runtime" }

func (s *scope) String() string { return "Scope(" + s.container.String() + ")" }

// Node implements [function.Scope].
func (c *compiler) Node() function.NodeDetails {
	hasLog := c.node.Log != nil
	return function.NodeDetails{
		Name:        c.node.Name,
		Facts:       c.node.Facts,
		Debug:       hasLog && c.node.Debug,
		ExplainRuby: hasLog && c.node.ExplainRuby,
	}
}

// Changes implements [function.Scope].
func (c *compiler) Changes() *valuetree.Changes { return &c.changes }

// IsBuiltInFunction implements [function.Scope].
func (c *compiler) IsBuiltInFunction(name string) bool {
	_, found := c.Program.functions[name]
	return found
}

// HasFunction implements [function.Scope]. A function that cannot be loaded still counts as existing.
func (c *compiler) HasFunction(name string) bool {
	f, err := c.function(name)
	return err != nil || f != callable{}
}
