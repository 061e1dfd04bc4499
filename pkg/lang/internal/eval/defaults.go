package eval

import (
	"errors"

	"github.com/bunraku-project/bunraku/internal/diag"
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
	if s.defaults == nil {
		s.defaults = map[string]*table.Of[attribute]{}
	}
	if s.defaults[kind.name] == nil {
		s.defaults[kind.name] = &table.Of[attribute]{}
	}
	defaults := s.defaults[kind.name]
	for _, a := range attributes {
		if earlier := defaults.Find(a.name()); earlier != nil {
			return nil, diag.Errorf(a.pos, "this scope already has a default for '%s' of %s, at %s", a.name(), kind.name, earlier.pos)
		}
		defaults.Set(a.name(), a)
	}
	return reference, nil
}

// applyDefaults gives r the defaults that are in force now. Those that are set later do not reach it.
func (s *scope) applyDefaults(r *declared) error {
	for ; s != nil; s = s.parent {
		defaults := s.defaults[r.ref.Type]
		if defaults == nil {
			continue
		}
		for _, entry := range defaults.Entries() {
			if r.parameters.Find(entry.Name) != nil {
				continue
			}
			if err := r.set(entry.Value); err != nil {
				return alsoAt(err, r, entry.Value)
			}
		}
	}
	return nil
}

// isDefault reports whether some scope that r sees gives the attribute this value as its default.
func (r *declared) isDefault(a attribute) bool {
	for s := r.scope; s != nil; s = s.parent {
		if defaults := s.defaults[r.ref.Type]; defaults != nil {
			if found := defaults.Find(a.name()); found != nil && value.Identical(found.value, a.value) {
				return true
			}
		}
	}
	return false
}
