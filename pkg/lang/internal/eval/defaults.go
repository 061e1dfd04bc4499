package eval

import (
	"errors"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/table"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func (s *scope) setDefaults(node *syntax.Defaults) (value.Value, error) {
	reference, err := s.evaluate(node.Type)
	if err != nil {
		return nil, err
	}
	kind, err := s.resourceTypeOf(reference)
	if err != nil {
		return nil, err
	}
	if kind.name == "Class" {
		return nil, errors.New("classes take no resource defaults")
	}
	attributes, err := s.attributes(node.Attributes)
	if err != nil {
		return nil, err
	}
	for _, a := range attributes {
		if err := s.addDefault(kind.name, a); err != nil {
			return nil, err
		}
	}
	return reference, nil
}

func (s *scope) addDefault(typeName string, a attribute) error {
	if s.defaults == nil {
		s.defaults = map[string]*table.Of[attribute]{}
	}
	if s.defaults[typeName] == nil {
		s.defaults[typeName] = &table.Of[attribute]{}
	}
	if earlier := s.defaults[typeName].Find(a.name()); earlier != nil {
		return diag.Errorf(a.pos, "this scope already has a default for '%s' of %s, at %s", a.name(), typeName, earlier.pos)
	}
	s.defaults[typeName].Set(a.name(), a)
	return nil
}

// Defaults implements [function.Scope].
func (s *scope) Defaults(typeName string) *value.Hash {
	own := value.NewHash(0)
	if defaults := s.defaults[typeName]; defaults != nil {
		for _, entry := range defaults.Entries() {
			own.Set(entry.Value.key, entry.Value.value)
		}
	}
	return own
}

// SetDefault implements [function.Scope].
func (s *scope) SetDefault(pos diag.Pos, typeName, name string, v value.Value) error {
	return s.addDefault(typeName, s.attributeAt(pos, name, v))
}

// OverrideDefaults implements [function.Scope].
func (s *scope) OverrideDefaults(override function.DefaultsOverride) { s.defaultsOverride = override }

func (s *scope) attributeAt(pos diag.Pos, name string, v value.Value) attribute {
	return attribute{key: value.String(name), value: asParameter(v), pos: pos, setBy: s.container.kind.definition}
}

// applyOverriddenDefaults gives r its defaults from the override that Ruby code has set on this scope.
func (s *scope) applyOverriddenDefaults(r *declaredResource) error {
	defaults, err := s.defaultsOverride(r.ref.Type)
	if err != nil {
		return locate(r.pos, err)
	}
	for name, v := range defaults.All() {
		if r.parameters.Find(name.String()) != nil {
			continue
		}
		a := s.attributeAt(r.pos, name.String(), v)
		if err := r.set(a); err != nil {
			return err
		}
	}
	return nil
}

// countDefaults returns how many attributes, at most, a new resource of a type gets from the defaults in Puppet code.
func (s *scope) countDefaults(typeName string) int {
	count := 0
	for ; s != nil; s = s.parent {
		if defaults := s.defaults[typeName]; defaults != nil {
			count += len(defaults.Entries())
		}
	}
	return count
}

// applyDefaults gives r the defaults that are in force now. Defaults that are set later do not apply to r.
func (s *scope) applyDefaults(r *declaredResource) error {
	for ; s != nil; s = s.parent {
		if s.defaultsOverride != nil {
			return s.applyOverriddenDefaults(r)
		}
		defaults := s.defaults[r.ref.Type]
		if defaults == nil {
			continue
		}
		for _, entry := range defaults.Entries() {
			if r.parameters.Find(entry.Name) != nil {
				continue
			}
			if err := r.set(entry.Value); err != nil {
				return withDeclaration(err, r, entry.Value)
			}
		}
	}
	return nil
}

// isDefault reports whether some scope that r sees gives the attribute this value as its default.
func (r *declaredResource) isDefault(a attribute) bool {
	for s := r.scope; s != nil; s = s.parent {
		if s.defaultsOverride != nil {
			// An error here has been reported already, when the resource was declared.
			defaults, _ := s.defaultsOverride(r.ref.Type)
			v, found := defaults.Lookup(a.name())
			return found && value.Identical(v, a.value)
		}
		if defaults := s.defaults[r.ref.Type]; defaults != nil {
			if found := defaults.Find(a.name()); found != nil && value.Identical(found.value, a.value) {
				return true
			}
		}
	}
	return false
}
