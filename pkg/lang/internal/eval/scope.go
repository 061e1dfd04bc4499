package eval

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/table"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// scope holds the variables and resource defaults of the top level, the node, a class or a defined resource.
type scope struct {
	*compiler
	container *declaredResource
	// parent is where resource defaults come from: the inherited class, or else the declaring scope.
	parent *scope
	// inherited is the scope of the parent class or node, if there is one.
	inherited *scope
	// outer is where variables are looked for next: the inherited, node or top scope.
	outer *scope

	variables table.Of[value.Value]
	defaults  map[string]*table.Of[attribute]
	// defaultsOverride, if Ruby code has set it, gives all the defaults that this scope sees.
	defaultsOverride function.DefaultsOverride
	// required is the array that the function require last gave the container.
	required value.Array
	callState
	// seesUnknowns is set on the top scope alone, if any value of this compile may hold an unknown fact.
	seesUnknowns bool
}

// callState is the part of a scope that a lambda, function or template replaces while it runs, and restores when it
// ends.
type callState struct {
	locals *frame
	match  *rubyregexp.Match
	// unbound lists the parameters whose defaults are still to be evaluated.
	unbound []*syntax.Parameter
}

// frame holds the variables of one call.
type frame struct {
	variables table.Of[value.Value]
	outer     *frame
}

// global returns the nearest scope that is the node's or the top.
func (s *scope) global() *scope {
	for s.parent != nil && !s.container.isNode() {
		s = s.parent
	}
	return s
}

// local finds a variable in s and the lambdas that are running in it, without looking in outer scopes.
func (s *scope) local(name string) *value.Value {
	for f := s.locals; f != nil; f = f.outer {
		if v := f.variables.Find(name); v != nil {
			return v
		}
	}
	return s.variables.Find(name)
}

// Variable implements [function.Scope].
func (s *scope) Variable(name string) (value.Value, bool) {
	if _, v := s.binding(name); v != nil {
		if s.changes.Any() {
			*v = s.changes.Current(*v)
		}
		return *v, true
	}
	return value.Undef{}, false
}

// binding finds where a variable's value is kept, and in which scope. Both are nil if there is no such variable.
func (s *scope) binding(name string) (*scope, *value.Value) {
	if separator := lastSeparator(name); separator >= 0 {
		className := strings.TrimPrefix(name[:separator], "::")
		class := s.classScopes[className]
		leaf := name[separator+len("::"):]
		for ; class != nil; class = class.inherited {
			v := class.variables.Find(leaf)
			if v == nil && class != s.top {
				// While a lambda of the class runs, its variables count as the class's.
				v = class.local(leaf)
			}
			if v != nil {
				return class, v
			}
		}
		return nil, nil
	}
	for ; s != nil; s = s.outer {
		if v := s.local(name); v != nil {
			return s, v
		}
	}
	return nil, nil
}

// lastSeparator finds the last "::". Most names have none, so it first makes the faster search for a single colon.
func lastSeparator(name string) int {
	if strings.IndexByte(name, ':') < 0 {
		return -1
	}
	return strings.LastIndex(name, "::")
}

// ReplaceVariable implements [function.Scope].
func (s *scope) ReplaceVariable(name string, v value.Value) {
	owner, slot := s.binding(name)
	if slot == nil {
		return
	}
	*slot = v
	leaf := name[strings.LastIndex(name, ":")+1:]
	// If the variable is a parameter of its class or defined resource, the catalog gets the new value too.
	if a := owner.container.parameters.Find(leaf); a != nil && slot == owner.variables.Find(leaf) {
		a.value = v
	}
}

func isReserved(name string) bool {
	return name == "facts" || name == "trusted" || name == "server_facts"
}

// SetVariable implements [function.Scope].
func (s *scope) SetVariable(name string, v value.Value) error {
	variables := &s.variables
	if s.locals != nil {
		variables = &s.locals.variables
	}
	switch {
	case isReserved(name):
		return fmt.Errorf("$%s is reserved, and cannot be assigned", name)
	case variables.Find(name) != nil:
		return fmt.Errorf("$%s already has a value in this scope, and a variable cannot change", name)
	}
	variables.Add(name, v)
	return nil
}

func (s *scope) variable(node *syntax.Variable) (value.Value, error) {
	for _, parameter := range s.unbound {
		if parameter.Name == node.Name && s.local(node.Name) == nil {
			return nil, diag.Errorf(node.Position(), "this default reads $%s, a parameter that has no value yet", node.Name)
		}
	}
	v, found := s.Variable(node.Name)
	if found || node.Name == "caller_module_name" {
		return v, locate(node.Position(), notUnknown(v))
	}
	message := "there is no variable $" + node.Name
	if separator := strings.LastIndex(node.Name, "::"); separator > 0 {
		if class := strings.TrimPrefix(node.Name[:separator], "::"); s.classScopes[class] == nil {
			message += ": the class " + class + " has not been evaluated"
		}
	}
	if s.env.StrictVariables || s.env.Strict == environment.StrictError {
		var names []string
		for name := range s.VisibleVariables().Hash().All() {
			names = append(names, name.String())
		}
		err := mistake.New(mistake.UnknownVariable, node.Name, "%s%s", message, diag.Suggest(node.Name, names))
		return nil, diag.Errorf(node.Position(), "%w", err)
	}
	return v, s.reportStrict(node.Position(), message)
}

// matchGroup returns a match variable, such as $1, from the nearest scope that has a match.
func (s *scope) matchGroup(group int) value.Value {
	for ; s != nil; s = s.outer {
		if s.match == nil {
			continue
		}
		if group < s.match.Len() {
			if text, matched := s.match.Group(group); matched {
				return value.String(text)
			}
		}
		break
	}
	return value.Undef{}
}

// assign assigns a value to a variable, or takes it apart for an array of variables.
func (s *scope) assign(pos diag.Pos, target syntax.Node, v value.Value) error {
	targets, several := target.(*syntax.ArrayLiteral)
	if !several {
		name := target.(*syntax.Variable).Name
		return locate(pos, s.SetVariable(name, v))
	}
	if array, ok := v.(value.Array); ok && len(array) != len(targets.Elements) {
		return diag.Errorf(pos, "%d variables cannot be assigned from an array of %d", len(targets.Elements), len(array))
	}
	for i, element := range targets.Elements {
		part, err := s.partFor(v, i, element)
		if err == nil {
			err = notUnknown(part)
		}
		if err == nil {
			err = s.assign(pos, element, part)
		}
		if err != nil {
			return locate(pos, err)
		}
	}
	return nil
}

// partFor picks the value for one variable in an assignment such as [$a, $b] = v: by position from an array, and by
// name from a hash or a class.
func (s *scope) partFor(v value.Value, position int, target syntax.Node) (value.Value, error) {
	if array, ok := v.(value.Array); ok {
		return array[position], nil
	}
	var lookup func(string) (value.Value, bool)
	if hash, ok := v.(*value.Hash); ok {
		lookup = hash.Lookup
	} else if class, ok := v.(value.Reference); ok && class.Type == "Class" && class.Title != "" {
		lookup = func(name string) (value.Value, bool) { return s.Variable(class.Title + "::" + name) }
	}
	variable, ok := target.(*syntax.Variable)
	if !ok || lookup == nil {
		return nil, fmt.Errorf("an array of variables cannot be assigned from %s", describe(v))
	}
	part, found := lookup(variable.Name)
	if !found {
		return nil, fmt.Errorf("the value has nothing named '%s' to assign to $%[1]s", variable.Name)
	}
	return part, nil
}
