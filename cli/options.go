package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/providers"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Options are a program's additions to Bunraku. The zero value adds nothing.
type Options struct {
	// Types are resource types beside the built-in ones.
	Types []resource.Type
	// Functions are Puppet functions beside the built-in ones.
	Functions []lang.Function
}

var typeName = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// check refuses a type or a function that is malformed, or whose name is taken.
func (o Options) check() error {
	for i, t := range o.Types {
		if t.Schema == nil {
			return errors.New("a resource type has no Schema")
		}
		name := t.Schema.Name
		hasName := func(other resource.Type) bool { return other.Schema.Name == name }
		isNamevar := func(attribute resource.Attribute) bool { return attribute.Namevar }
		switch {
		case !typeName.MatchString(name):
			return fmt.Errorf("'%s' cannot name a resource type: use lower-case letters, digits and underscores", name)
		case name == "class" || name == "node" || slices.ContainsFunc(providers.Types(), hasName):
			return fmt.Errorf("the resource type %s is built in: give yours another name", name)
		case slices.ContainsFunc(o.Types[:i], hasName):
			return fmt.Errorf("the resource type %s is given twice", name)
		case !slices.ContainsFunc(t.Schema.Attributes, isNamevar):
			return fmt.Errorf("the resource type %s has no attribute that is its Namevar", name)
		}
	}
	return lang.CheckFunctions(o.Functions)
}

// allTypes returns the built-in resource types and the added ones.
func (o Options) allTypes() []resource.Type { return append(providers.Types(), o.Types...) }

// allSchemas returns the schemas of [Options.allTypes].
func (o Options) allSchemas() []*resource.Schema {
	schemas := providers.Schemas()
	for _, t := range o.Types {
		schemas = append(schemas, t.Schema)
	}
	return schemas
}
