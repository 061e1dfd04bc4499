package ruby

import "strings"

// part is one of Puppet's own objects behind scope, by its class. Templates ask these for little but names.
type part class

const (
	compilerPart    part = "Puppet::Parser::Compiler"
	environmentPart part = "Puppet::Node::Environment"
	catalogPart     part = "Puppet::Resource::Catalog"
	sourcePart      part = "Puppet::Resource::Type"
)

func (c *call) partMethod(p part) object {
	switch {
	case p == compilerPart && (c.name == "environment" || c.name == "catalog"):
		return c.as(scopeObject{}, c.name)
	case p == environmentPart && c.name == "name":
		return symbol(c.scope.Environment().Name)
	case p == catalogPart && c.name == "classes":
		return c.as(wrapper{}, "classes")
	case p == catalogPart && c.name == "tags":
		return c.as(wrapper{}, "all_tags")
	case p == sourcePart && c.name == "name":
		return c.str(c.sourceName())
	case p == sourcePart && c.name == "module_name":
		if name, _ := c.scope.Variable("module_name"); name.String() != "" {
			return c.str(name.String())
		}
	}
	return missing
}

// sourceName names the class, defined type or node whose code renders the template.
func (c *call) sourceName() string {
	switch container := c.scope.Container(); {
	case container.Type != "Class" && container.Type != "Node":
		return strings.ToLower(container.Type)
	case container.Title != "main":
		return strings.ToLower(container.Title)
	}
	return ""
}
