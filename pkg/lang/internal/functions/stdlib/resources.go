package stdlib

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func resourceFunctions(r release) []function.Function {
	const (
		attributes = "Variant[Hash, String[0, 0], Boolean[false]] $attributes?" + ignored
		reference  = "Variant[String, Type[CatalogEntry]] $reference, "
		privateDoc = "Fails unless the calling class or defined type was declared from its own module."
	)
	return slices.Concat([]function.Function{
		legacy("defined_with_params", reference+attributes, "Tells whether a resource has been declared with the given attributes.", definedWithParams),
		legacy("getparam", reference+"String $name"+ignored, "Returns an attribute of a declared resource, or an empty string.", getParameter),
		legacy("ensure_resource", "String $type, Any $titles, "+attributes, "Declares resources, unless they are already declared with those attributes.",
			func(c *function.Call) (value.Value, error) {
				return value.Undef{}, ensureResource(c, c.Text(0), c.Args[1], c.Arg(2))
			}),
		legacy("ensure_resources", "String $type, Hash $resources, "+attributes, "Does what ensure_resource does for each entry of a hash of titles and attributes.",
			func(c *function.Call) (value.Value, error) {
				return value.Undef{}, ensureResources(c, c.Text(0), arg[*value.Hash](c, 1), arg[*value.Hash](c, 2))
			}),
		legacy("assert_private", "Any $message?", privateDoc, assertPrivate),
	},
		r.namespaced(ensurePackagesFunction(r)),
		r.before(9, 0, deprecated(legacy("private", "Any *$message", privateDoc, assertPrivate), "assert_private()", false)),
		r.since(8, 2, function.Define("stdlib::str2resource", "String $reference", "Returns the reference to a declared resource that a string such as 'File[/a]' spells.", stringToResource)),
	)
}

// referenceOf also reads a string such as "File[/a]".
func referenceOf(c *function.Call, v value.Value) (value.Reference, error) {
	if reference, ok := v.(value.Reference); ok {
		return reference, nil
	}
	typeName, rest, _ := strings.Cut(v.String(), "[")
	title, closed := strings.CutSuffix(rest, "]")
	if typeName == "" || title == "" || !closed {
		return value.Reference{}, needs(c, "a reference such as File['/a']", v)
	}
	return value.NewReference(typeName, title), nil
}

// attribute gives undef for one that is not set.
func attribute(reference value.Reference, parameters *value.Hash, name string) value.Value {
	if name == "title" {
		return value.String(reference.Title)
	}
	v, _ := parameters.Lookup(name)
	return v
}

// isDeclaredWith does not count the resource whose body is being evaluated.
func isDeclaredWith(c *function.Call, reference value.Reference, wanted *value.Hash) bool {
	parameters, found := c.Scope.Parameters(reference)
	if !found || reference.Key() == c.Scope.Container().Key() {
		return false
	}
	for name, v := range wanted.All() {
		if !same(attribute(reference, parameters, name.String()), v) {
			return false
		}
	}
	return true
}

func definedWithParams(c *function.Call) (value.Value, error) {
	reference, err := referenceOf(c, c.Args[0])
	if err != nil {
		return nil, err
	}
	candidates := []value.Reference{reference}
	if reference.Title == "" {
		candidates = c.Scope.Declared(reference.Type)
	}
	return value.Boolean(slices.ContainsFunc(candidates, func(candidate value.Reference) bool {
		return isDeclaredWith(c, candidate, arg[*value.Hash](c, 1))
	})), c.Scope.Spend(len(candidates))
}

func getParameter(c *function.Call) (value.Value, error) {
	reference, err := referenceOf(c, c.Args[0])
	if err != nil {
		return nil, err
	}
	parameters, found := c.Scope.Parameters(reference)
	if v := attribute(reference, parameters, c.Text(1)); found && !value.IsUndef(v) {
		return v, nil
	}
	return value.String(""), nil
}

func stringToResource(c *function.Call) (value.Value, error) {
	reference, err := referenceOf(c, c.Args[0])
	if err != nil {
		return nil, err
	}
	if _, found := c.Scope.Parameters(reference); !found {
		return nil, failf(c, "finds no %s among the resources declared so far", reference)
	}
	reference.Passed = true
	return reference, nil
}

func ensureResource(c *function.Call, typeName string, titles, attributes value.Value) error {
	if !value.Truthy(attributes) {
		attributes = value.NewHash(0)
	}
	wanted, _ := attributes.(*value.Hash)
	for _, title := range value.Flatten(titles) {
		if isBlank(title) {
			return needs(c, "a title", title)
		}
		if isDeclaredWith(c, value.NewReference(typeName, title.String()), wanted) {
			continue
		}
		args := value.Array{value.String(typeName), hashOf(value.Array{title, attributes})}
		if _, err := c.Scope.Call(c.Pos, "create_resources", args, nil); err != nil {
			return err
		}
	}
	return nil
}

func ensureResources(c *function.Call, typeName string, resources, defaults *value.Hash) error {
	for title, given := range resources.All() {
		attributes, ok := given.(*value.Hash)
		if !ok && value.Truthy(given) {
			return needs(c, "a Hash of attributes for '"+title.String()+"'", given)
		}
		if err := ensureResource(c, typeName, title, defaults.Merge(attributes)); err != nil {
			return err
		}
	}
	return nil
}

func ensurePackagesFunction(r release) function.Function {
	const name, doc = "ensure_packages", "Declares packages, unless they are already declared with those attributes."
	ensure := func(c *function.Call) (value.Value, error) { return value.Undef{}, ensurePackages(c, r) }
	if !r.atLeast(8, 3) {
		return legacy(name, "Variant[String[1], Array, Hash] $packages, Hash $attributes?", doc, ensure)
	}
	return function.Define(name, "Variant[String[1], Array[String[1]], Hash[String[1], Any]] $packages, Hash $attributes?", doc, ensure)
}

// spellEnsure sets ensure to one word for "installed", if it is unset or is either word for it.
func spellEnsure(attributes *value.Hash, word value.String) *value.Hash {
	spelled := value.NewHash(1).Put("ensure", word).Merge(attributes)
	if given, _ := spelled.Lookup("ensure"); same(given, value.String("present")) || same(given, value.String("installed")) {
		spelled.Put("ensure", word)
	}
	return spelled
}

func ensurePackages(c *function.Call, r release) error {
	args := function.LegacyArguments(value.Array{c.Args[0], value.NewHash(0).Merge(arg[*value.Hash](c, 1))})
	defaults := args[1].(*value.Hash)
	packages, isHash := args[0].(*value.Hash)
	if !isHash {
		packages = setOf(args[0])
	}
	switch {
	case !r.atLeast(8, 0):
		return ensureResources(c, "package", packages, spellEnsure(defaults, "present"))
	case !r.atLeast(9, 0):
		return ensureResources(c, "package", packages, spellEnsure(defaults, "installed"))
	}
	// From 9 on, the word is the one that an earlier declaration of the package used.
	present := spellEnsure(nil, "present")
	for name, given := range packages.All() {
		attributes, ok := given.(*value.Hash)
		if isHash && !ok {
			return needs(c, "a Hash of attributes for '"+name.String()+"'", given)
		}
		word := value.String("installed")
		if isDeclaredWith(c, value.NewReference("package", name.String()), present) {
			word = "present"
		}
		if err := ensureResource(c, "package", name, spellEnsure(defaults.Merge(attributes), word)); err != nil {
			return err
		}
	}
	return nil
}

func assertPrivate(c *function.Call) (value.Value, error) {
	module := variable(c, "module_name")
	if same(module, variable(c, "caller_module_name")) {
		return value.Undef{}, nil
	}
	if message := arg[value.String](c, 0); message != "" {
		return nil, errors.New(string(message))
	}
	return nil, fmt.Errorf("%s may be declared only from within the module '%s'", c.Scope.Container(), module)
}
