package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// plainName returns the name of a class or a type as the loader knows it.
func plainName(name string) string { return strings.ToLower(strings.TrimPrefix(name, "::")) }

func (c *compiler) classDefinition(name string) (*loader.Definition, error) {
	name = plainName(name)
	definition, err := c.loader.Definition(name)
	switch {
	case err != nil:
		return nil, err
	case definition == nil:
		return nil, mistake.New(mistake.UnknownClass, name, "there is no class '%s'%s", name, c.classHint(name))
	case !definition.IsClass:
		return nil, fmt.Errorf("'%s' is a defined type, not a class", name)
	}
	return definition, nil
}

// parentOf returns the class or node that a definition inherits, or nil.
func (c *compiler) parentOf(definition *loader.Definition) (*loader.Definition, error) {
	if definition.Parent == "" {
		return nil, nil
	}
	if !definition.IsNode {
		parent, err := c.classDefinition(definition.Parent)
		return parent, locate(definition.Position(), err)
	}
	parent := definition.Manifest.Node(definition.Parent)
	if parent == nil {
		return nil, diag.Errorf(definition.Position(), "there is no node '%s' to inherit", definition.Parent)
	}
	return parent, nil
}

func kindOf(definition *loader.Definition) *resourceType {
	if definition.IsNode {
		return &resourceType{name: "Node", tag: "node", definition: definition}
	}
	return &resourceType{name: "Class", tag: "class", definition: definition}
}

func (s *scope) declareClass(pos diag.Pos, name string, attributes []attribute) (*declaredResource, error) {
	definition, err := s.classDefinition(name)
	if err != nil {
		return nil, withLoadCause(err, name, pos)
	}
	return s.instantiate(pos, definition, attributes, nil)
}

// withLoadCause adds to an error in a class's file the declaration that caused the file to be loaded.
func withLoadCause(err error, name string, pos diag.Pos) error {
	if _, located := errors.AsType[*diag.Error](err); located {
		return within(err, catalog.NewRef("Class", name).String(), pos)
	}
	return locate(pos, err)
}

// instantiate puts a class or node in the catalog, after its ancestors, and evaluates none of them. descendants are the definitions that
// led here by inheriting this one.
func (s *scope) instantiate(
	pos diag.Pos, definition *loader.Definition, attributes []attribute, descendants []*loader.Definition,
) (*declaredResource, error) {
	if slices.Contains(descendants, definition) {
		return nil, diag.Errorf(definition.Position(), "'%s' inherits itself", definition.Name)
	}
	if len(descendants) > maxAncestors {
		return nil, diag.Errorf(pos, "'%s' has more than %d ancestors, which is the limit", descendants[0].Name, maxAncestors)
	}
	r, err := s.newResource(pos, kindOf(definition), definition.Name, attributes)
	if err != nil {
		return nil, err
	}
	parent, err := s.parentOf(definition)
	if err == nil && parent != nil {
		_, err = s.instance(pos, parent, append(descendants, definition))
	}
	if err != nil {
		return nil, within(err, r.ref.String(), pos)
	}
	s.catalogTags.addAll(&r.tags)
	return r, s.add(r)
}

// instance returns the one resource of a class or node, and adds it if it is not there.
func (s *scope) instance(pos diag.Pos, definition *loader.Definition, descendants []*loader.Definition) (*declaredResource, error) {
	ref := catalog.NewRef(kindOf(definition).name, definition.Name)
	if r := s.byRef[ref]; r != nil {
		return r, nil
	}
	r, err := s.instantiate(pos, definition, nil, descendants)
	if err == nil {
		r.included = true
	}
	return r, err
}

// addClasses puts all the classes in the catalog, before any is evaluated.
func (s *scope) addClasses(pos diag.Pos, names []string) ([]*declaredResource, error) {
	classes := make([]*declaredResource, len(names))
	for i, name := range names {
		classes[i] = s.byRef[catalog.NewRef("Class", name)]
		if classes[i] != nil {
			continue
		}
		definition, err := s.classDefinition(name)
		if err != nil {
			return nil, withLoadCause(err, name, pos)
		}
		if classes[i], err = s.instance(pos, definition, nil); err != nil {
			return nil, err
		}
	}
	return classes, nil
}

func (c *compiler) evaluateClasses(classes []*declaredResource) error {
	for _, class := range classes {
		if err := c.evaluateDefinition(class); err != nil {
			return err
		}
	}
	return nil
}

// evaluateDefinition evaluates the body of a class, node or defined resource, once.
func (c *compiler) evaluateDefinition(r *declaredResource) error {
	if r.evaluated {
		return nil
	}
	r.evaluated = true
	c.ahead.addDefinition(r.kind.definition)
	r.tags.addAll(&r.scope.container.tags)
	s, err := c.newScope(r)
	if err == nil {
		err = s.bindParameters()
	}
	if err == nil && r.isClass() {
		err = c.putInStage(r)
	}
	if err == nil {
		err = s.evaluateBodyOf(r.kind.definition)
	}
	if err != nil {
		return withExporter(within(err, r.ref.String(), r.pos), r.origin)
	}
	return nil
}

func (s *scope) evaluateBodyOf(definition *loader.Definition) error {
	s.logWarnings(definition.Manifest)
	if definition.Pattern != nil {
		// Matching the node's name again sets $0, $1 and so on for the body.
		name := value.String(strings.ToLower(s.node.Name))
		if _, err := s.search(name, *definition.Pattern); err != nil {
			return locate(definition.Position(), err)
		}
	}
	_, err := s.block(definition.Body)
	// The next scope of this definition can then reserve room for its variables at once.
	variableCount := len(s.variables.Entries())
	definition.Variables.Store(int32(variableCount))
	_, err = catchJump(nil, err, "next", "return")
	s.match = nil
	return strayJump(err)
}

// newScope makes the scope of r's body, first evaluating the class or node that r inherits.
func (c *compiler) newScope(r *declaredResource) (*scope, error) {
	definition := r.kind.definition
	s := &scope{compiler: c, container: r, parent: r.scope, outer: r.scope.global()}
	parent, err := c.parentOf(definition)
	if err != nil {
		return nil, err
	}
	if parent != nil {
		inherited := c.byRef[catalog.NewRef(r.ref.Type, parent.Name)]
		if err := c.evaluateDefinition(inherited); err != nil {
			return nil, err
		}
		if inherited.body == nil {
			return nil, diag.Errorf(definition.Position(),
				"'%s' inherits '%s', which is itself still waiting for its own parent", definition.Name, parent.Name)
		}
		s.parent = inherited.body
		s.inherited = inherited.body
		s.outer = inherited.body
	}
	r.body = s
	switch {
	case r.isClass():
		c.classScopes[definition.Name] = s
		c.classes = append(c.classes, definition.Name)
	case r.isNode():
		c.nodeScope = s
		c.classes = append(c.classes, definition.Name)
	}
	return s, nil
}

// putInStage puts a class in the stage that it names, or else in the stage of whatever declared it.
func (c *compiler) putInStage(class *declaredResource) error {
	name := class.get("stage")
	if value.IsUndef(name) {
		name = class.scope.container.get("stage")
	}
	title := cmp.Or(name.String(), "main")
	stage := c.find(catalog.Ref{Type: "Stage", Title: title})
	if stage == nil {
		return diag.Errorf(class.pos, "%s is put in the stage '%s', which has not been declared", class.ref, title)
	}
	if title != "main" && value.IsUndef(class.get("stage")) {
		class.parameters.Set("stage", attribute{key: value.String("stage"), value: name})
	}
	c.addEdge(stage, class)
	return nil
}

// evaluateNode evaluates the node definition that has the node's name, or else the first whose pattern matches, or else
// the default.
func (c *compiler) evaluateNode() error {
	site, err := c.mainManifest()
	if err != nil || len(site.Nodes) == 0 {
		return err
	}
	name := strings.ToLower(c.node.Name)
	definition := site.Node(name)
	for i := 0; definition == nil && i < len(site.Nodes); i++ {
		if pattern := site.Nodes[i].Pattern; pattern != nil {
			if matches, err := pattern.MatchString(name); err != nil {
				return locate(site.Nodes[i].Position(), err)
			} else if matches {
				definition = site.Nodes[i]
			}
		}
	}
	definition = cmp.Or(definition, site.Node("default"))
	if definition == nil {
		return diag.Errorf(site.Nodes[0].Position(), "no node definition matches '%s', and there is no node default", c.node.Name)
	}
	node, err := c.top.instance(definition.Position(), definition, nil)
	if err != nil {
		return err
	}
	return c.evaluateDefinition(node)
}
