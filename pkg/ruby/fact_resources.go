package ruby

import (
	"context"
	"fmt"

	plugin "github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Inspector describes the resources of built-in types as the machine has them, and changes nothing.
// It is given the facts so far, which choose the providers.
type Inspector interface {
	One(ctx context.Context, typeName, title string, facts *value.Hash) (*catalog.Resource, error)
	All(ctx context.Context, typeName string, facts *value.Hash) ([]*catalog.Resource, error)
}

// readableProperties lists the properties of a type that a fact may read, and is empty for a type that facts may not ask about. These are
// the properties that our providers and Puppet's give in the same form. None is secret.
func readableProperties(typeName string) []string {
	switch typeName {
	case "user":
		return []string{"ensure", "uid", "gid", "home", "shell", "comment"}
	case "group":
		return []string{"ensure", "gid"}
	case "package":
		return []string{"ensure"}
	case "service":
		return []string{"ensure", "enable"}
	}
	return nil
}

// resourceState answers a fact that asks for the properties of one resource. The question has a type and a title.
func (h factHost) resourceState(q *plugin.Question) (value.Value, error) {
	typeName, title := q.Text(0), q.Text(1)
	if h.Inspector == nil {
		return nil, plugin.Unimplemented("asking for the state of a " + typeName + " here")
	}
	found, err := h.Inspector.One(q.Context, typeName, title, h.builtIn.Merge(h.external))
	if err != nil {
		// Puppet's provider might have had an answer, so the fact must not rescue this and give another.
		return nil, plugin.Fatal{Err: fmt.Errorf("cannot read the %s %s: %w", typeName, title, err)}
	}
	return readableState(typeName, found), nil
}

// resourceStates answers a fact that asks for all the resources of a type. It returns their properties by title.
func (h factHost) resourceStates(q *plugin.Question) (value.Value, error) {
	typeName := q.Text(0)
	// Puppet lists the packages and services of all its providers, such as gems, so our list would be shorter.
	if h.Inspector == nil || typeName != "user" && typeName != "group" {
		return nil, plugin.Unimplemented("listing the instances of the type " + typeName + " in a fact")
	}
	all, err := h.Inspector.All(q.Context, typeName, h.builtIn.Merge(h.external))
	if err != nil {
		return nil, plugin.Fatal{Err: fmt.Errorf("cannot list the instances of the type %s: %w", typeName, err)}
	}
	states := value.NewHash(len(all))
	for _, found := range all {
		states.Put(found.Title, readableState(typeName, found))
	}
	return states, nil
}

// readableState returns the properties that a fact may read, with undef for any that the provider did not report.
func readableState(typeName string, found *catalog.Resource) *value.Hash {
	state := value.NewHash(0)
	for _, name := range readableProperties(typeName) {
		current, _ := found.Parameters.Lookup(name)
		state.Put(name, current)
	}
	return state
}
