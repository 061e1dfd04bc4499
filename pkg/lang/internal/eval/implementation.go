package eval

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Implementation says how a function or a resource type is implemented.
type Implementation struct {
	// Ruby is the file that defines it, if it runs in Ruby.
	Ruby string
	// Schema is set for a native type.
	Schema *resource.Schema
	// Missing is set if nothing has the name.
	Missing bool
}

// FindFunction looks a function up as a call would. It fails if the file that should define the function has a mistake.
func (p *Program) FindFunction(name string) (Implementation, error) {
	found, err := p.function(name)
	return Implementation{Ruby: found.ruby, Missing: found == callable{}}, err
}

// FindType is [Program.FindFunction] for a resource type. It does not ask Ruby.
func (p *Program) FindType(name string) (Implementation, error) {
	found, err := p.findResourceType(name)
	if found == nil {
		return Implementation{Missing: true}, err
	}
	return Implementation{Ruby: found.ruby, Schema: found.schema}, err
}

// LoadType runs the declaration of a type that is written in Ruby, as the first resource of that type would.
func (p *Program) LoadType(ctx context.Context, name string) error {
	const compile = false
	return p.InTopScope(ctx, Node{Name: "survey"}, compile, func(top function.Scope) error {
		_, err := top.(*scope).resourceType(name)
		return err
	})
}
