package impact

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// predecessor finds the old resource that managed the same thing, under whatever title.
func (c *comparison) predecessor(r *catalog.Resource) *catalog.Resource {
	old := c.from.byRef[r.Ref]
	schema := c.to.schema(r.Type)
	if schema == nil || schema.SharedIdentity {
		return old
	}
	if c.identities == nil {
		c.identities = map[catalog.Ref]*catalog.Resource{}
		for _, old := range c.from.Catalog.Resources {
			if schema := c.from.schema(old.Type); schema != nil && !schema.SharedIdentity {
				c.identities[identity(schema, old)] = old
			}
		}
	}
	// An old resource of the same title that managed something else is not a predecessor.
	return c.identities[identity(schema, r)]
}

// identity names the thing that a resource manages, such as a file's path, whatever the resource's title is.
func identity(schema *resource.Schema, r *catalog.Resource) catalog.Ref {
	if r.Type == "File" {
		return catalog.Ref{Type: r.Type, Title: pathOf(r)}
	}
	parameters := reveal(r.Parameters).(*value.Hash)
	return catalog.Ref{Type: r.Type, Title: schema.Identity(r.Title, parameters)}
}

// changesMachine reports whether a resource would change a machine that matches the old catalog.
func (c *comparison) changesMachine(r *catalog.Resource) bool {
	schema := c.to.schema(r.Type)
	withoutEffect := []string{"Anchor", "Concat_fragment", "Filebucket", "Schedule", "Stage"}
	if schema == nil || slices.Contains(withoutEffect, r.Type) || parameterIs(r, "refreshonly", "true", "yes") {
		return false
	}
	old := c.predecessor(r)
	switch {
	case old == nil || parameterIs(old, "noop", "true") || parameterIs(old, "refreshonly", "true", "yes"):
		return true
	case parameterIs(r, "ensure", "absent") && parameterIs(old, "ensure", "absent", "purged"):
		return false
	case c.rewritten[r.Ref]:
		return true
	}
	isRewrittenConcat := r.Type == "Concat_file" && !parameterIs(r, "replace", "false", "no")
	if isRewrittenConcat && c.from.concatContent(old) != c.to.concatContent(r) {
		return true
	}
	// A parameter that has been removed is no longer managed, so only the new parameters count.
	for key := range r.Parameters.All() {
		name := key.String()
		if !setsState(schema, r, name) {
			continue
		}
		if !satisfies(r.Type, name, parameter(old, name), parameter(r, name)) {
			return true
		}
	}
	// Without its guard, an exec runs.
	lostGuard := func(name string) bool { return parameter(old, name) != nil && parameter(r, name) == nil }
	return r.Type == "Exec" && slices.ContainsFunc(execGuards(), lostGuard)
}

func execGuards() []string { return []string{"creates", "onlyif", "unless"} }

// setsState reports whether an attribute says what the machine's state should be, as opposed to how to reach it.
func setsState(schema *resource.Schema, r *catalog.Resource, name string) bool {
	among := func(names ...string) bool { return slices.Contains(names, name) }
	attribute, _ := schema.Attribute(name)
	switch r.Type {
	case "File":
		if among("purge", "recurse") && purges(r) {
			return true
		}
		// Content is compared apart from the parameters, by compareFiles.
		return attribute.Property && !among("content", "checksum_value")
	case "Concat_file":
		return among("ensure", "owner", "group", "mode", "format", "seluser", "selrole", "seltype", "selrange")
	case "Exec":
		// A guard that kept the exec from running still does, even if the command has changed.
		guarded := slices.ContainsFunc(execGuards(), func(guard string) bool { return parameter(r, guard) != nil })
		return among(execGuards()...) || (!guarded && name == "command")
	case "Augeas":
		return among("changes", "context", "incl", "onlyif")
	case "File_line", "Ini_setting", "Ini_subsetting":
		return attribute.Property || among("path", "section", "setting", "subsetting")
	case "Tidy", "Resources":
		return !resource.IsMetaparameter(name)
	}
	return attribute.Property
}

// satisfies reports whether a machine that has the old value needs no change for the new one.
func satisfies(typeName, name string, old, now value.Value) bool {
	if old == nil {
		// The old resource had no ensure but managed other properties, so the thing already exists.
		return name == "ensure" && slices.Contains([]string{"present", "installed", "file"}, now.String())
	}
	was := normalize(typeName, name, old)
	wanted := normalize(typeName, name, now)
	if name == "ensure" && wanted == "present" {
		return was != "absent" && was != "purged"
	}
	if name == "ensure" && typeName == "File" && was == "present" && wanted == "file" {
		return true
	}
	return was == wanted
}

// normalize returns the same text for the different ways in which one value can be written.
func normalize(typeName, name string, v value.Value) string {
	var words []string
	for _, element := range value.Flatten(v) {
		words = append(words, element.String())
	}
	if name == "groups" || name == "members" {
		slices.Sort(words)
	}
	switch text := strings.Join(words, "\x00"); {
	case name == "mode":
		return strings.TrimLeft(text, "0")
	case name == "ensure" && text == "installed":
		return "present"
	case name == "ensure" && typeName == "Service" && text == "true":
		return "running"
	case name == "ensure" && typeName == "Service" && text == "false":
		return "stopped"
	default:
		return text
	}
}
