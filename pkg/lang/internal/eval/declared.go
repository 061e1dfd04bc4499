package eval

import (
	"fmt"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/exported"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/table"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// declaredResource is a resource, class or node while the compile can still change it.
type declaredResource struct {
	ref  catalog.Ref
	kind *resourceType
	pos  diag.Pos
	// typedTitle is the title as given, if it was not a String.
	typedTitle value.Value
	// implied holds the attributes that its title stands for, if its type parses titles.
	implied *value.Hash
	// scope is where it was declared. It is nil for the implicit resources: the main stage, and the classes main and
	// settings.
	scope *scope
	// body is the scope of its own code, once the code is being evaluated.
	body       *scope
	parameters table.Of[attribute]
	tags       tagSet
	contents   []*declaredResource
	// origin is set if it was collected from another node.
	origin exported.Resource

	virtual, exported bool
	// evaluated is set once the evaluation of its body has begun.
	evaluated bool
	// included is set for a class that was not declared like a resource.
	included bool
	// uncontained is set if a plugin added it straight to the catalog. It then has no container, and gets no tags from its scope.
	uncontained bool
}

// attribute is a parameter's value, and who set it. The value may be undef, which stops a resource default from
// applying.
type attribute struct {
	// key is the name as a String, ready for the catalog's hash.
	key, value value.Value
	pos        diag.Pos
	// setBy is the definition in whose body the attribute was set, or nil for the top scope.
	setBy   *loader.Definition
	appends bool
}

func (a *attribute) name() string { return string(a.key.(value.String)) }

type edge struct{ source, target *declaredResource }

func refOf(reference value.Reference) catalog.Ref {
	return catalog.NewRef(reference.Type, reference.Title)
}

func (r *declaredResource) reference() value.Reference {
	if r.isClass() {
		return value.NewReference(r.ref.Type, r.ref.Title)
	}
	return value.Reference{Type: r.ref.Type, Title: r.ref.Title}
}

func (r *declaredResource) isClass() bool { return r.ref.Type == "Class" }
func (r *declaredResource) isNode() bool  { return r.ref.Type == "Node" }

func (r *declaredResource) title() value.Value {
	if r.typedTitle != nil {
		return r.typedTitle
	}
	return value.String(r.ref.Title)
}

// get returns a parameter's value, or undef.
func (r *declaredResource) get(name string) value.Value {
	if a := r.parameters.Find(name); a != nil {
		return a.value
	}
	return value.Undef{}
}

func (r *declaredResource) set(a attribute) error {
	if !r.kind.accepts(a.name()) {
		return diag.Errorf(a.pos, "%w", r.unknownParameter(a.name()))
	}
	return r.setAccepted(a)
}

// setAccepted is set for an attribute that r's type is known to have.
func (r *declaredResource) setAccepted(a attribute) error {
	r.parameters.Set(a.name(), a)
	if a.name() == "tag" {
		return locate(r.pos, r.tags.addValue(a.value))
	}
	return nil
}

// parameterHash returns the parameters that are not undef.
func (r *declaredResource) parameterHash() *value.Hash {
	hash := value.NewHash(len(r.parameters.Entries()))
	for _, entry := range r.parameters.Entries() {
		if !value.IsUndef(entry.Value.value) {
			hash.Set(entry.Value.key, entry.Value.value)
		}
	}
	return hash
}

// namevars returns the namevar attributes that are set, or nil if none is. r's type must have a schema.
func (r *declaredResource) namevars() (given *value.Hash) {
	for i := range r.kind.schema.Attributes {
		attribute := &r.kind.schema.Attributes[i]
		if attribute.Namevar && !value.IsUndef(r.get(attribute.Name)) {
			// Clone also makes a hash out of nil.
			given = given.Clone().Put(attribute.Name, r.get(attribute.Name))
		}
	}
	return given
}

// container returns the resource in whose body r was declared, or nil.
func (r *declaredResource) container() *declaredResource {
	if r.scope == nil {
		return nil
	}
	return r.scope.container
}

// tagged reports whether r has a tag. It also asks the containers, whose tags are copied to r only when the compile
// ends.
func (r *declaredResource) tagged(tag string) bool {
	return r.tags.has(tag) || r.scope != nil && r.scope.container.tagged(tag)
}

// accepts reports whether a resource of this type may have an attribute of the given name.
func (t *resourceType) accepts(name string) bool {
	if t.definition != nil && t.definition.HasParameter(name) {
		return true
	}
	if t.schema != nil {
		if _, found := t.schema.Attribute(name); found {
			return true
		}
	}
	return name == "name" || resource.IsMetaparameter(name)
}

// realName resolves "name", which may stand for a native type's only namevar.
func (t *resourceType) realName(name string) string {
	if name != "name" || t.schema == nil || t.hasCompositeKey() {
		return name
	}
	return t.schema.Namevar()
}

func (t *resourceType) hasCompositeKey() bool {
	namevars := 0
	for i := range t.schema.Attributes {
		if t.schema.Attributes[i].Namevar {
			namevars++
		}
	}
	return namevars > 1
}

func (r *declaredResource) unknownParameter(name string) error {
	names := resource.Metaparameters()
	if r.kind.definition != nil {
		names = append(names, parameterNames(r.kind.definition.Parameters)...)
	}
	if r.kind.schema != nil {
		for _, attribute := range r.kind.schema.Attributes {
			names = append(names, attribute.Name)
		}
	}
	err := mistake.New(mistake.UnknownParameter, r.ref.String(), "%s has no parameter '%s'%s", r.ref, name, diag.Suggest(name, names))
	return err.WithParameters(mistake.Parameter{Name: name})
}

// identity returns a resource's name according to its namevars. Two declarations with the same identity are
// duplicates, even if their titles differ.
func (t *resourceType) identity(title string, parameters *value.Hash) catalog.Ref {
	identity := catalog.Ref{Type: t.name, Title: t.schema.Identity(title, parameters)}
	if t.hasCompositeKey() {
		// A key of several parts is never the same as a title.
		identity.Title += "\x00"
	}
	return identity
}

// otherNames lists the aliases of r, and its identity.
func (r *declaredResource) otherNames() []catalog.Ref {
	var names []catalog.Ref
	if alias := r.get("alias"); !value.IsUndef(alias) {
		for _, name := range value.Flatten(alias) {
			names = append(names, catalog.Ref{Type: r.ref.Type, Title: name.String()})
		}
	}
	if r.kind.schema != nil && !r.kind.schema.SharedIdentity {
		return append(names, r.kind.identity(r.ref.Title, r.namevars()))
	}
	if name, ok := r.get("name").(value.String); ok && r.kind.schema == nil && !r.isClass() {
		return append(names, catalog.Ref{Type: r.ref.Type, Title: string(name)})
	}
	return names
}

// find returns the resource that ref names by its title, an alias or its identity, or nil.
func (c *compiler) find(ref catalog.Ref) *declaredResource {
	if r := c.byRef[ref]; r != nil {
		return r
	}
	// The resources of a type share their resourceType, so any of them can turn the title into an identity.
	if others := c.byType[ref.Type]; len(others) > 0 && others[0].kind.schema != nil {
		identity := others[0].kind.identity(ref.Title, nil)
		return c.byRef[identity]
	}
	return nil
}

// add puts a resource in the catalog under all its names, and queues it if it has a body to evaluate.
func (c *compiler) add(r *declaredResource) error {
	if earlier := c.byRef[r.ref]; earlier != nil {
		return c.duplicate(r, earlier)
	}
	if len(c.resources) == maxResources {
		return diag.Errorf(r.pos, "the catalog has more than %d resources, which is the limit", maxResources)
	}
	c.byRef[r.ref] = r
	for _, name := range r.otherNames() {
		if earlier := c.byRef[name]; earlier != nil && earlier != r {
			return c.duplicate(r, earlier)
		}
		c.byRef[name] = r
	}
	c.resources = append(c.resources, r)
	c.byType[r.ref.Type] = append(c.byType[r.ref.Type], r)
	// A class gets its edge from its stage when it is evaluated.
	if r.isClass() {
		return nil
	}
	if !value.IsUndef(r.get("stage")) {
		return diag.Errorf(r.pos, "only a class can be put in a stage, and %s is not one", r.ref)
	}
	if r.ref.Type != "Stage" && !r.uncontained {
		c.addEdge(r.scope.container, r)
	}
	if r.kind.definition != nil && !r.isNode() {
		c.queue = append(c.queue, r)
	}
	return nil
}

func (c *compiler) addEdge(container, r *declaredResource) {
	container.contents = append(container.contents, r)
	c.edges = append(c.edges, edge{source: container, target: r})
}

func (c *compiler) contain(container, class *declaredResource) {
	if !c.contained[edge{source: container, target: class}] {
		c.contained[edge{source: container, target: class}] = true
		c.addEdge(container, class)
	}
}

// duplicate returns the error for a resource that clashes with an earlier one.
func (c *compiler) duplicate(r, earlier *declaredResource) error {
	if r.isImported() || earlier.isImported() {
		return c.duplicateImport(r, earlier)
	}
	where := ""
	if earlier.pos.Source != nil {
		where = " at " + earlier.pos.String()
	}
	problem := "is already declared" + where
	switch {
	case earlier.included:
		problem = "is already included" + where + "; a declaration with parameters must come before any include"
	case earlier.ref != r.ref:
		problem = fmt.Sprintf("is the same resource as %s, which is already declared%s", earlier.ref, where)
	}
	duplicate := mistake.New(mistake.Duplicate, r.ref.String(), "%s %s", r.ref, problem)
	return diag.Errorf(r.pos, "%w", duplicate)
}
