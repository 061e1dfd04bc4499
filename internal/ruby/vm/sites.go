package vm

import "github.com/bunraku-project/bunraku/internal/ruby/syntax"

// sites holds the inline caches of one program: the method that each call last found, and the value that each constant
// last had, indexed by their site numbers. Machines share trees, so this cannot be kept in the nodes.
type sites struct {
	calls     []callSite
	constants []constantSite
	// template is the scope in which the program last ran as a template. Using it again keeps its constants valid.
	template *lexical
}

// callSite is the method that a call found for a class. It holds until [Machine.methodGeneration] grows.
type callSite struct {
	class      *Class
	method     *method
	generation int
}

// constantSite is the value that a constant had in a scope, or within a class. It holds until [Machine.constantGeneration] grows.
type constantSite struct {
	scope      *lexical
	within     *Class
	value      Value
	generation int
}

func newSites(program *syntax.Program) *sites {
	return &sites{calls: make([]callSite, program.CallSites), constants: make([]constantSite, program.ConstantSites)}
}

// sitesOf returns the same sites each time that a file or a template runs.
func (m *Machine) sitesOf(program *syntax.Program) *sites {
	known := m.sites[program]
	if known == nil {
		known = newSites(program)
		put(&m.sites, program, known)
	}
	return known
}

// methodAt returns the method of a call that may simply be invoked, or nil.
func (m *Machine) methodAt(node *syntax.Call, f *frame, receiver Value) *method {
	class := m.lookupClass(receiver)
	site := &f.lexical.sites.calls[node.Site]
	if site.class == class && site.generation == m.methodGeneration {
		return site.method
	}
	found := m.findMethod(class, node.Name)
	if found == nil || found.visibility != public && styleOf(node) == explicitCall {
		return nil
	}
	if !class.isLeaf() {
		*site = callSite{class: class, method: found, generation: m.methodGeneration}
	}
	return found
}
