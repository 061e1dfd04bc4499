package plugins

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// generatedOutline reads the file that `puppet generate types` wrote for a type, or returns nil if there is no such
// file. It holds one call:
//
//	ResourceType3.new(name, [properties], [parameters], {pattern => [names]}, isomorphic)
func (b *Bridge) generatedOutline(name string) (*typeOutline, error) {
	source, err := environment.ReadSource(filepath.Join(b.env.Dir, ".resource_types", name+".pp"))
	if b.env.Dir == "" || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	program, err := syntax.Parse(source, syntax.Options{})
	if err != nil {
		return nil, err
	}
	var arguments value.Array
	if len(program.Body) == 1 {
		arguments, _ = constant(program.Body[0]).(value.Array)
	}
	// The first of the call's arguments is the type's name, and the others follow as shown above.
	const argumentCount = 6
	if len(arguments) < argumentCount {
		return nil, diag.Errorf(source.At(0), "this is not the description of a type; run `puppet generate types` again")
	}
	properties, parameters, titlePatterns, isomorphic := arguments[2], arguments[3], arguments[4], arguments[5]
	o := &typeOutline{SharedIdentity: !value.Truthy(isomorphic)}
	for _, list := range []value.Value{properties, parameters} {
		attributes, _ := list.(value.Array)
		for _, attribute := range attributes {
			// Each attribute is written as Param(type, name, is_namevar).
			if given := value.Flatten(attribute); len(given) > 1 {
				isNamevar := len(given) > 2 && value.Truthy(given[2])
				o.addAttribute(given[1].String(), isNamevar)
			}
		}
	}
	if len(b.providerFiles(name)) > 0 {
		// A provider may have come since the file was written.
		o.addAttribute("provider", false)
	}
	patterns, _ := titlePatterns.(*value.Hash)
	for regexp, groups := range patterns.All() {
		o.addPattern(regexp, value.Flatten(groups))
	}
	return o, nil
}

// constant returns the value of a literal. For a call it returns the array of the arguments, and for anything else
// undef.
func constant(node syntax.Node) value.Value {
	var elements []syntax.Node
	switch node := node.(type) {
	case *syntax.Literal:
		return node.Value
	case *syntax.HashLiteral:
		hash := value.NewHash(len(node.Entries))
		for _, entry := range node.Entries {
			hash.Set(constant(entry.Key), constant(entry.Value))
		}
		return hash
	case *syntax.ArrayLiteral:
		elements = node.Elements
	case *syntax.Call:
		elements = node.Arguments
	default:
		return value.Undef{}
	}
	array := make(value.Array, len(elements))
	for i, element := range elements {
		array[i] = constant(element)
	}
	return array
}
