package eval

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Functions returns the functions that are part of the evaluator: those that
// build the catalog, ask about other nodes, leave a block, or render EPP.
func Functions() []function.Function {
	const templateSignature = "String $template, Optional[Hash[String, Any]] $parameters?"
	return []function.Function{
		function.Define("include", "Any *$classes", "Declares classes, unless they are declared already.",
			declaresClasses(func(*function.Call, *scope, *declaredResource) {})),
		function.Define("contain", "Any *$classes", "Includes classes, and makes the calling class contain them.",
			declaresClasses(func(_ *function.Call, s *scope, class *declaredResource) { s.contain(s.container, class) })),
		function.Define("require", "Any *$classes", "Includes classes, and orders them before the calling class.",
			declaresClasses(func(c *function.Call, s *scope, class *declaredResource) {
				s.requireClass(class, c.Pos)
			})),
		function.Define("realize", "Any +$references",
			"Puts virtual resources in the catalog, whether they are declared before or after the call.", realize),
		function.Define("create_resources", "String $type, Hash $resources, Hash $defaults?",
			"Declares a resource for each entry of a hash of titles and attributes.", createResources),
		function.Define("defined", "Variant[String, Type] +$things",
			"Tells whether any of the named classes, types, resources or variables exists.", defined),
		function.Define("tag", "Any *$tags", "Adds tags to the calling class or defined resource, and to everything that it declares.", tag),
		function.Define("tagged", "Any *$tags", "Tells whether each of the tags is on the calling container or on the catalog.", tagged),
		function.Define("puppetdb_query", "Variant[String, Array] $query",
			"Answers a PuppetDB query from what the server has stored about each node.", puppetDBQuery),
		function.Define("break", "", "Ends the innermost iteration.", startJump),
		function.Define("next", "Any $value?", "Ends the current call of a lambda, which then returns the given value.", startJump),
		function.Define("return", "Any $value?", "Ends the current function, class or defined resource.", startJump),
		function.Define("epp", templateSignature, "Renders an EPP template of a module.", epp),
		function.Define("inline_epp", templateSignature, "Renders a string as an EPP template, which sees the caller's variables.", inlineEPP),
	}
}

func startJump(c *function.Call) (value.Value, error) {
	return nil, &jump{function: c.Name, pos: c.Pos, value: c.Arg(0)}
}

func puppetDBQuery(c *function.Call) (value.Value, error) {
	s := c.Scope.(*scope)
	if s.node.Query == nil {
		return nil, errors.New("puppetdb_query needs a fleet's stored facts and catalogs, which only `bunraku server` and `bunraku dev` have")
	}
	return s.node.Query(s.ctx, c.Arg(0))
}

// declaresClasses returns the body of include(), contain() or require(), which differ in what they then do with each class.
func declaresClasses(then func(*function.Call, *scope, *declaredResource)) func(*function.Call) (value.Value, error) {
	return func(c *function.Call) (value.Value, error) {
		s := c.Scope.(*scope)
		var names []string
		for _, arg := range value.Flatten(c.Args...) {
			name, err := className(arg)
			if err != nil {
				return nil, fmt.Errorf("%s() %w", c.Name, err)
			}
			names = append(names, name)
		}
		classes, err := s.addClasses(c.Pos, names)
		if err == nil {
			err = s.evaluateClasses(classes)
		}
		if err != nil {
			return nil, err
		}
		references := make(value.Array, len(classes))
		for i, class := range classes {
			then(c, s, class)
			references[i] = class.reference()
		}
		return references, nil
	}
}

func className(v value.Value) (string, error) {
	switch v := v.(type) {
	case value.String:
		if v == "" {
			return "", errors.New("needs the name of a class, and was given an empty string")
		}
		return string(v), nil
	case value.Reference:
		if v.Type == "Class" && v.Title != "" {
			return v.Title, nil
		}
	}
	return "", fmt.Errorf("needs the name of a class, and was given %s", describe(v))
}

func realize(c *function.Call) (value.Value, error) {
	s := c.Scope.(*scope)
	for _, arg := range value.Flatten(c.Args...) {
		target, err := targetOf(arg)
		if err != nil {
			return nil, err
		}
		s.realizations = append(s.realizations, realization{target: target, pos: c.Pos, scope: s})
	}
	return value.Undef{}, nil
}

func createResources(c *function.Call) (value.Value, error) {
	s := c.Scope.(*scope)
	typeName := c.Text(0)
	form := syntax.Regular
	if name, exported := strings.CutPrefix(typeName, "@@"); exported {
		typeName = name
		form = syntax.Exported
	} else if name, virtual := strings.CutPrefix(typeName, "@"); virtual {
		typeName = name
		form = syntax.Virtual
	}
	resources := c.Arg(1).(*value.Hash)
	defaults, _ := c.Arg(2).(*value.Hash)
	kind, err := s.resourceTypeOf(value.String(typeName))
	if err != nil {
		return nil, err
	}
	// The defaults are converted once, so that the resources share their arrays as they do in Puppet.
	shared, err := s.attributesOfCall(c, defaults)
	if err != nil && resources.Len() > 0 {
		return nil, err
	}
	for titles, given := range resources.All() {
		hash, ok := given.(*value.Hash)
		if !ok {
			return nil, fmt.Errorf("create_resources() needs a Hash of attributes for '%s', and was given %s", titles, describe(given))
		}
		own, err := s.attributesOfCall(c, hash)
		if err != nil {
			return nil, err
		}
		attributes := overlay(shared, own)
		for _, title := range value.Flatten(titles) {
			if err := s.createResource(c.Pos, kind, title, attributes, form); err != nil {
				return nil, err
			}
		}
	}
	return value.Undef{}, nil
}

// attributesOfCall returns the attributes in one of the hashes that create_resources was given. After a direct call the
// parameters are Ruby's own arrays, so the resources that get one array share later arrows and changes.
func (s *scope) attributesOfCall(c *function.Call, hash *value.Hash) ([]attribute, error) {
	attributes, err := s.splatAttributes(c.Pos, hash, nil)
	if err != nil || !c.IsDirect {
		return attributes, err
	}
	for i := range attributes {
		if _, given := hash.At(i); !valuetree.Contains(given, isUnpassedReference) {
			attributes[i].value = given
		}
	}
	return attributes, nil
}

// createResource also takes a number or a Boolean for a title, as the keys of YAML often are.
func (s *scope) createResource(pos diag.Pos, kind *resourceType, title value.Value, attributes []attribute, form syntax.Form) error {
	var typed value.Value
	switch title.(type) {
	case value.Integer, value.Float, value.Boolean:
		typed = title
	case value.Default:
	default:
		if err := checkTitle(title); err != nil {
			return err
		}
	}
	r, err := s.declare(pos, kind, title.String(), attributes, form)
	if err != nil || typed == nil {
		return err
	}
	// Such a title is not a tag.
	r.typedTitle = typed
	r.tags = tagSet{}
	r.tags.addName(kind.name)
	return r.tags.addValue(r.get("tag"))
}

func defined(c *function.Call) (value.Value, error) {
	found, err := anyPasses(c.Args, c.Scope.(*scope).isDefined)
	return value.Boolean(found), err
}

func (s *scope) isDefined(thing value.Value) (bool, error) {
	switch thing := thing.(type) {
	case value.String:
		// A match variable such as $1 counts as defined whenever a match is in force.
		if name, isVariable := strings.CutPrefix(string(thing), "$"); isVariable {
			if group, err := strconv.Atoi(name); err == nil && group >= 0 {
				return !value.IsUndef(s.matchGroup(0)), nil
			}
			v, found := s.Variable(name)
			return found, notUnknown(v)
		}
		return s.hasDefinition(string(thing))
	case value.Reference:
		if thing.Title != "" {
			return s.find(refOf(thing)) != nil, nil
		}
		if thing.Type != "" && thing.Type != "Class" {
			return true, nil
		}
	case value.Type:
		inner, isReference := types.Inner(thing).(value.Reference)
		if isReference && inner.Type == "Class" {
			return s.hasDefinition(inner.Title)
		}
		if isReference {
			return s.hasDefinition(inner.Type)
		}
	}
	return false, fmt.Errorf("defined() cannot look for %s", thing)
}

func (s *scope) hasDefinition(name string) (bool, error) {
	name = plainName(name)
	if _, inRuby := s.rubyType(name); inRuby || name == "main" || name == "settings" {
		return true, nil
	}
	if kind, err := s.resourceType(name); kind != nil || err != nil {
		return true, err
	}
	definition, err := s.loader.Definition(name)
	return definition != nil, err
}

func tag(c *function.Call) (value.Value, error) {
	s := c.Scope.(*scope)
	return value.Undef{}, s.container.tags.addValue(c.Args)
}

func tagged(c *function.Call) (value.Value, error) {
	s := c.Scope.(*scope)
	isMissing := func(arg value.Value) bool {
		tag := strings.ToLower(arg.String())
		return !s.container.tags.has(tag) && !s.catalogTags.has(tag)
	}
	return value.Boolean(!slices.ContainsFunc(c.Args, isMissing)), nil
}
