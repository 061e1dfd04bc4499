package loader

import (
	"strings"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Manifest is one file of a module, or all the files of the main manifest.
type Manifest struct {
	Body syntax.Block
	// Nodes has an entry for each name of each node definition, in order.
	Nodes    []*Definition
	Warnings []*diag.Error

	module      string
	defined     []syntax.Node
	nodes       map[string]*Definition
	definitions map[string]*Definition
	functions   map[string]*syntax.FunctionDefinition
	aliases     map[string]*syntax.TypeAlias
}

// Definition is a class, a defined type, or a node under one of its names.
type Definition struct {
	*syntax.Definition
	// Module is empty in the main manifest.
	Module string
	// ModuleName is Module as a value, made once for all compiles.
	ModuleName value.Value
	Manifest   *Manifest
	IsNode     bool
	// Pattern is set for a node that is chosen by a regular expression.
	Pattern *value.Regexp
	// Variables is how many variables its body had when it was last evaluated. The next scope allocates that many in
	// advance.
	Variables atomic.Int32
	// Announced is set once the files that it needs have been queued for reading ahead.
	Announced atomic.Bool

	parameters map[string]bool
}

// HasParameter reports whether the definition declares the named parameter.
func (d *Definition) HasParameter(name string) bool { return d.parameters[name] }

// Node returns the node definition of exactly that name, or nil.
func (m *Manifest) Node(name string) *Definition { return m.nodes[name] }

func newManifest(module string) *Manifest {
	return &Manifest{
		module: module, nodes: map[string]*Definition{}, definitions: map[string]*Definition{},
		functions: map[string]*syntax.FunctionDefinition{}, aliases: map[string]*syntax.TypeAlias{},
	}
}

func (m *Manifest) add(source *diag.Source, options syntax.Options) error {
	program, err := syntax.Parse(source, options)
	if err != nil {
		return err
	}
	m.Body = append(m.Body, program.Body...)
	m.Warnings = append(m.Warnings, program.Warnings...)
	m.defined = append(m.defined, program.Definitions...)
	for _, node := range program.Definitions {
		switch node := node.(type) {
		case *syntax.Definition:
			err = define(m.definitions, node.Name, m.newDefinition(node))
		case *syntax.FunctionDefinition:
			err = define(m.functions, node.Name, node)
		case *syntax.TypeAlias:
			err = define(m.aliases, strings.ToLower(node.Name), node)
		case *syntax.NodeDefinition:
			err = m.addNode(node)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Manifest) newDefinition(node *syntax.Definition) *Definition {
	d := &Definition{
		Definition: node,
		Module:     m.module,
		ModuleName: value.String(m.module),
		Manifest:   m,
		parameters: make(map[string]bool, len(node.Parameters)),
	}
	for _, parameter := range node.Parameters {
		d.parameters[parameter.Name] = true
	}
	return d
}

func define[T syntax.Node](table map[string]T, name string, node T) error {
	if earlier, taken := table[name]; taken {
		return diag.Errorf(node.Position(), "'%s' is already defined at %s", name, earlier.Position())
	}
	table[name] = node
	return nil
}

func (m *Manifest) addNode(node *syntax.NodeDefinition) error {
	for _, match := range node.Matches {
		d := m.newDefinition(&syntax.Definition{At: node.At, Name: match.Value.String(), Parent: node.Parent, Body: node.Body})
		d.IsNode = true
		if pattern, ok := match.Value.(value.Regexp); ok {
			d.Name = patternNodeName(pattern.Source())
			d.Pattern = &pattern
		}
		if err := define(m.nodes, d.Name, d); err != nil {
			return err
		}
		m.Nodes = append(m.Nodes, d)
	}
	return nil
}

// patternNodeName makes a title, which is also a valid tag, from a regular expression.
func patternNodeName(source string) string {
	kept := strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || strings.ContainsRune("_-:.", c) {
			return c
		}
		return -1
	}, strings.ToLower(source))
	return "__node_regexp__" + strings.TrimLeft(kept, ".")
}

// checkAutoloaded refuses, in a module's file, definitions outside its namespace and code outside any definition.
// Either would make a catalog depend on which files happen to be loaded.
func (m *Manifest) checkAutoloaded(namespace string) error {
	for _, node := range m.defined {
		name := namespace
		switch node := node.(type) {
		case *syntax.Definition:
			name = node.Name
		case *syntax.FunctionDefinition:
			name = node.Name
		case *syntax.TypeAlias:
			name = strings.ToLower(node.Name)
		}
		if !strings.HasPrefix(name, namespace) {
			return diag.Errorf(node.Position(), "'%s' cannot be defined in this file, whose path stands for '%s'", name, namespace)
		}
	}
	for _, statement := range m.Body {
		switch statement.(type) {
		case *syntax.Definition, *syntax.FunctionDefinition, *syntax.TypeAlias, *syntax.NodeDefinition:
		default:
			return diag.Errorf(statement.Position(), "in a module, code must stand inside a class, a defined type or a function")
		}
	}
	return nil
}
