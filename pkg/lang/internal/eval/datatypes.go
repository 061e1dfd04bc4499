package eval

import (
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// memoized evaluates a constant type expression once for all compiles.
func (s *scope) memoized(memo *syntax.Memo, evaluate func() (value.Value, error)) (value.Value, error) {
	if known := memo.Load(); known != nil {
		return *known, nil
	}
	v, err := evaluate()
	// A type that refers to an alias which is still being resolved must not be shared with another compile.
	if err == nil && s.pendingAliases == nil {
		memo.Store(&v)
	}
	return v, err
}

// ResolveType implements [function.Scope].
func (s *scope) ResolveType(name string) (value.Type, bool) {
	t, err := s.findType(name)
	return t, err == nil && t != nil
}

func (s *scope) namedType(name string) (value.Value, error) {
	t, err := s.findType(name)
	if err == nil && t == nil && s.pendingAliases != nil {
		return unknownType(name), nil
	}
	if err == nil && t == nil {
		err = fmt.Errorf("there is no data type or resource type %s%s", name, s.resourceTypeHint(strings.ToLower(name)))
	}
	return t, err
}

// unknownType stands in an alias for a type that is not installed. The alias's other alternatives still work.
type unknownType string

func (unknownType) TypeName() string            { return "Type" }
func (unknownType) IsInstance(value.Value) bool { return false }
func (t unknownType) String() string            { return "TypeReference['" + string(t) + "']" }

// findType returns nil if no type has the name.
func (s *scope) findType(name string) (value.Type, error) {
	key := plainName(name)
	switch key {
	case "resource":
		return value.Reference{}, nil
	case "class", "node":
		return value.NewReference(key, ""), nil
	}
	if t, found := types.Builtin(name); found {
		return t, nil
	}
	if t, found := s.library.Type(key); found {
		return t, nil
	}
	if t, found := s.aliases.Load(key); found {
		return t.(value.Type), nil
	}
	definition, err := s.loader.TypeAlias(key)
	if err != nil {
		return nil, err
	}
	if definition != nil {
		return s.resolveAlias(key, definition)
	}
	kind, err := s.findResourceType(key)
	if kind == nil || err != nil {
		return nil, err
	}
	return value.Reference{Type: kind.name}, nil
}

// resolveAlias resolves an alias and the aliases that it names. Other compiles see them only once all are resolved.
func (c *compiler) resolveAlias(key string, definition *syntax.TypeAlias) (value.Type, error) {
	if c.pendingAliases != nil {
		return c.defineAlias(key, definition)
	}
	c.aliasMutex.Lock()
	c.pendingAliases = map[string]value.Type{}
	defer func() {
		c.pendingAliases = nil
		c.aliasMutex.Unlock()
	}()
	if t, found := c.aliases.Load(key); found {
		return t.(value.Type), nil
	}
	t, err := c.defineAlias(key, definition)
	if err != nil {
		return nil, err
	}
	for name, resolved := range c.pendingAliases {
		c.aliases.Store(name, resolved)
	}
	return t, nil
}

// defineAlias evaluates an alias. It registers the alias first, so that the definition can refer to it.
func (c *compiler) defineAlias(key string, definition *syntax.TypeAlias) (value.Type, error) {
	if t, found := c.pendingAliases[key]; found {
		return t, nil
	}
	alias := types.NewAlias(definition.Name)
	c.pendingAliases[key] = alias
	// An alias is the same for every node, so it sees no variables.
	bare := &scope{compiler: c, container: c.top.container}
	if spec, isObject := objectSpecification(definition.Type); isObject {
		return bare.defineObject(key, definition, alias, spec)
	}
	t, err := bare.dataType(definition.Type)
	if err == nil {
		err = alias.Resolve(t)
	}
	return alias, locate(definition.Position(), err)
}

// objectSpecification returns the hash of an expression of the form Object[{...}].
func objectSpecification(node syntax.Node) (*syntax.HashLiteral, bool) {
	access, ok := node.(*syntax.Access)
	if !ok || len(access.Keys) != 1 {
		return nil, false
	}
	target, named := access.Target.(*syntax.TypeName)
	spec, isHash := access.Keys[0].(*syntax.HashLiteral)
	return spec, named && isHash && target.Name == "Object"
}

// defineObject makes an Object type, and registers it under the alias's name. The alias is used only where the type
// refers to itself.
func (s *scope) defineObject(key string, definition *syntax.TypeAlias, alias *types.Alias, spec *syntax.HashLiteral) (value.Type, error) {
	hash, err := s.evaluate(spec)
	if err != nil {
		return nil, err
	}
	object, err := types.NewObject(definition.Name, hash.(*value.Hash))
	if err == nil {
		s.pendingAliases[key] = object
		err = alias.Resolve(object)
	}
	return object, locate(definition.Position(), err)
}

func (s *scope) dataType(node syntax.Node) (value.Type, error) {
	v, err := s.evaluate(node)
	if err != nil {
		return nil, err
	}
	t, ok := v.(value.Type)
	if !ok {
		return nil, diag.Errorf(node.Position(), "a data type is needed here, and this is %s", describe(v))
	}
	return t, nil
}

// mismatch describes how v is not of the declared type, or returns "". The type may be nil.
func (s *scope) mismatch(declaredType syntax.Node, v value.Value) (string, error) {
	return s.mismatchBy(value.Type.IsInstance, declaredType, v)
}

// namedMismatch is mismatch for a parameter of a class, a defined type or a template.
func (s *scope) namedMismatch(declaredType syntax.Node, v value.Value) (string, error) {
	return s.mismatchBy(types.FitsNamedParameter, declaredType, v)
}

func (s *scope) mismatchBy(fits func(value.Type, value.Value) bool, declaredType syntax.Node, v value.Value) (string, error) {
	if declaredType == nil {
		return "", nil
	}
	t, err := s.dataType(declaredType)
	s.lastPos = declaredType.Position()
	if err != nil || fits(t, v) {
		return "", err
	}
	if err := s.checkFullyKnown(v); err != nil {
		return "", locate(declaredType.Position(), err)
	}
	return types.DescribeMismatch(t, v), nil
}
