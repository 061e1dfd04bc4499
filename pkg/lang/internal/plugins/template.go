package plugins

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// templateVariables offers the variables of a scope as the instance variables of a template.
type templateVariables struct {
	scope function.Scope
	// visible holds the variables as they were when the template started. A variable that the template assigns later
	// is not an instance variable.
	visible      function.Visible
	compileState *compileState
}

// Variable implements [ruby.TemplateVariables]. A fact's name may have other characters where an instance variable has "_".
func (t *templateVariables) Variable(name string) ruby.Lent {
	v := t.visible.Lookup(name)
	if value.IsUndef(v) {
		if fact, isRenamed := t.renamedFacts()[name]; isRenamed {
			name = fact
			v = t.visible.Lookup(fact)
		}
	}
	return lend(t.scope, name, v)
}

// lend prepares a variable for Ruby: it says whether the value is frozen, and how a change gets back to the scope.
func lend(scope function.Scope, name string, v value.Value) ruby.Lent {
	plain := strings.TrimPrefix(name, "::")
	frozen := plain == "facts" || plain == "trusted" || plain == "server_facts" || isFact(scope, plain, v)
	return ruby.Lent{Value: v, Frozen: frozen, Replace: func(changed value.Value) { scope.ReplaceVariable(name, changed) }}
}

// isFact reports whether a variable holds the fact of the same name. Puppet freezes such variables along with $facts.
func isFact(scope function.Scope, name string, v value.Value) bool {
	fact, found := scope.Node().Facts.Lookup(name)
	if !found {
		return false
	}
	return valuetree.IsOneObject(scope.Changes().Current(fact), v)
}

func (t *templateVariables) renamedFacts() map[string]string {
	if t.compileState.renamedFacts == nil {
		t.compileState.renamedFacts = map[string]string{}
		facts, _ := t.scope.Variable("::facts")
		all, _ := facts.(*value.Hash)
		for key := range all.All() {
			if plain := instanceName(key.String()); plain != key.String() {
				t.compileState.renamedFacts[plain] = key.String()
			}
		}
	}
	return t.compileState.renamedFacts
}

// All implements [ruby.TemplateVariables].
func (t *templateVariables) All() *value.Hash {
	visible := t.visible.Hash()
	all := value.NewHash(visible.Len())
	for key, v := range visible.All() {
		name := instanceName(key.String())
		switch {
		case value.IsUndef(v) || name == "" || name[0] <= '9':
			// The name of an instance variable cannot be empty or start with a digit.
		case name == key.String():
			all.Set(key, v)
		default:
			all.Put(name, v)
		}
	}
	return all
}

// instanceName returns a variable's name with "_" for each character that an instance variable cannot have.
func instanceName(variable string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' {
			return r
		}
		return '_'
	}, variable)
}
