package lang

import (
	"context"
	"fmt"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/hiera"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Query asks Hiera for a value, as the function lookup does.
type Query struct {
	// Keys are tried in order.
	Keys []string
	// Type, if set, is the data type that the value must have, as "Array[String]".
	Type string
	// Merge, if set, is a strategy's name or a hash of its options. Otherwise lookup_options decide.
	Merge value.Value
	// Default, if set, is the answer when no key is found.
	Default value.Value
	// Compile evaluates the node's code first, for hierarchies that read its top-scope variables.
	Compile bool
	// ExplainOptions adds the search for lookup_options to the explanation.
	ExplainOptions bool
}

// Answer is the result of a [Query].
type Answer struct {
	// Value is nil if nothing was found.
	Value value.Value
	// Explanation says, for people, where Hiera looked. It shows the values that it found.
	Explanation string
}

// Lookup looks a key up for a node. Even with an error, the answer explains how far it came.
func (e *Environment) Lookup(ctx context.Context, node Node, query Query) (Answer, error) {
	options := value.NewHash(4).Put("name", value.Strings(query.Keys...))
	if query.Merge != nil {
		options.Put("merge", query.Merge)
	}
	if query.Default != nil {
		options.Put("default_value", query.Default)
	}
	var answer Answer
	explanation := &hiera.Explanation{Options: query.ExplainOptions}
	err := e.program.InTopScope(ctx, e.evalNode(node), query.Compile, func(scope function.Scope) (err error) {
		if query.Type != "" {
			wanted, err := types.Parse(query.Type, scope.ResolveType)
			if err != nil {
				return fmt.Errorf("the type %s: %w", query.Type, err)
			}
			options.Put("value_type", wanted)
		}
		answer.Value, err = hiera.Lookup(scope, options, explanation)
		return err
	})
	answer.Explanation = explanation.String()
	return answer, err
}
