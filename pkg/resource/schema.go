// Package resource says what a resource type declares and what its provider implements.
//
// A [Schema] is all that the compiler needs: attribute names, and how a resource gets its identity. A [Provider]
// is the other half, on the node. It turns each resource into an [Instance], which only reads and changes the
// machine. The [Host] gives providers the facts, the catalog and the log.
//
// Comparing, noop, redaction and events belong to package apply, so no provider can get them wrong. A
// resource's turn is the point in the run at which that package applies it.
package resource

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Schema describes a resource type. It is immutable and shared.
type Schema struct {
	// Name is in lower case, as in a declaration.
	Name string
	Doc  string
	// Module names the module that brings the type in Puppet, as "puppetlabs-stdlib". It is empty for a built-in type. A module whose name
	// ends in "_core" need not be installed.
	Module string
	// ModuleOptional lets code use the type without its module, unless the code defines a type of that name itself.
	ModuleOptional bool
	// Original is set if the type replaces a module's Ruby type. It does so only
	// while the module's source is one that Original lists.
	Original *Original
	// WithQuirks returns a provider that behaves as an older source of the Original does. It is nil if all sources behave alike.
	WithQuirks func(host *Host, quirks Quirks) Provider
	// Attributes leaves out the metaparameters. The first namevar is the main
	// one, for which "name" also stands.
	Attributes []Attribute
	// ParseTitle returns the attributes that a title implies, or nil if the
	// title is not valid. Without it, the title is the main namevar.
	ParseTitle func(title string) *value.Hash
	// SharedIdentity lets several resources have the same namevars, as execs may.
	SharedIdentity bool
	// Providers lists the values of the attribute "provider" that are implemented, on any system.
	// It is nil if the type has no choice of back ends, or does not say.
	Providers []string
}

// Attribute describes one attribute of a type.
type Attribute struct {
	Name string
	Doc  string
	// Property is set if the attribute is state that is read and changed, and not a parameter that controls how the resource is applied.
	Property bool
	// Namevar is set if the attribute is part of the resource's identity.
	Namevar bool
	// Secret is set if the value is a secret even where code does not mark it as Sensitive.
	Secret bool
}

// Attribute returns the named attribute.
func (s *Schema) Attribute(name string) (Attribute, bool) {
	for i := range s.Attributes {
		if s.Attributes[i].Name == name {
			return s.Attributes[i], true
		}
	}
	return Attribute{}, false
}

// Namevar returns the name of the main namevar.
func (s *Schema) Namevar() string {
	for i := range s.Attributes {
		if s.Attributes[i].Namevar {
			return s.Attributes[i].Name
		}
	}
	return "name"
}

// TitleAttributes returns the attributes that title implies, or nil if it is not valid.
func (s *Schema) TitleAttributes(title string) *value.Hash {
	if s.ParseTitle != nil {
		return s.ParseTitle(title)
	}
	return value.NewHash(1).Put(s.Namevar(), value.String(title))
}

// Identity returns a text that two resources of this type share if they manage the same thing.
func (s *Schema) Identity(title string, parameters *value.Hash) string {
	var implied *value.Hash
	if s.ParseTitle != nil {
		implied = s.ParseTitle(title)
	}
	identity := ""
	isMainNamevar := true
	for i := range s.Attributes {
		attribute := &s.Attributes[i]
		if !attribute.Namevar {
			continue
		}
		part, found := parameters.Lookup(attribute.Name)
		if !found {
			part, found = implied.Lookup(attribute.Name)
		}
		if secret, ok := part.(value.Sensitive); ok {
			part = secret.Unwrap()
		}
		switch {
		case isMainNamevar && !found:
			identity = title
		case isMainNamevar:
			identity = part.String()
		case found:
			identity += "\x00" + attribute.Name + "=" + part.String()
		}
		isMainNamevar = false
	}
	if isMainNamevar {
		// The type has no namevar.
		return title
	}
	return identity
}

// Metaparameters returns the names of the attributes that every resource takes.
func Metaparameters() []string {
	return []string{"alias", "audit", "before", "loglevel", "noop", "notify", "require", "schedule", "stage", "subscribe", "tag"}
}

// IsMetaparameter reports whether every resource takes the named attribute.
func IsMetaparameter(name string) bool { return slices.Contains(Metaparameters(), name) }
