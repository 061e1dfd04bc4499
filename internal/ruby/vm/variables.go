package vm

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/model/keyindex"
)

// variables is a table of names that keeps the order in which they were first set. A nil table reads as empty.
type variables struct {
	entries []variable
	index   *keyindex.Index
}

type variable struct {
	name  string
	value Value
}

func (t *variables) position(name string) int {
	if t == nil {
		return -1
	}
	if t.index == nil {
		return slices.IndexFunc(t.entries, func(entry variable) bool { return entry.name == name })
	}
	for i := range t.index.Candidates(name) {
		if t.entries[i].name == name {
			return i
		}
	}
	return -1
}

func (t *variables) get(name string) (Value, bool) {
	i := t.position(name)
	if i < 0 {
		return nil, false
	}
	return t.entries[i].value, true
}

func (t *variables) set(name string, v Value) {
	if i := t.position(name); i >= 0 {
		t.entries[i].value = v
		return
	}
	t.entries = append(t.entries, variable{name: name, value: v})
	if t.index != nil {
		t.index.Add(name, len(t.entries)-1)
	} else {
		t.reindex()
	}
}

// with is like set, but accepts a table that may be nil. It returns the table, or a new one.
func (t *variables) with(name string, v Value) *variables {
	if t == nil {
		t = &variables{}
	}
	t.set(name, v)
	return t
}

func (t *variables) remove(name string) {
	if i := t.position(name); i >= 0 {
		t.entries = slices.Delete(t.entries, i, i+1)
		t.reindex()
	}
}

func (t *variables) reindex() {
	t.index = nil
	if len(t.entries) <= keyindex.MaxScanned {
		return
	}
	t.index = keyindex.New(cap(t.entries))
	for i, entry := range t.entries {
		t.index.Add(entry.name, i)
	}
}

func (t *variables) list() []string {
	if t == nil {
		return nil
	}
	names := make([]string, len(t.entries))
	for i, entry := range t.entries {
		names[i] = entry.name
	}
	return names
}

func (t *variables) clone() *variables {
	if t == nil {
		return nil
	}
	copied := &variables{entries: slices.Clone(t.entries)}
	copied.reindex()
	return copied
}

// LazyVariables is the Native of an object whose instance variables are made when they are first read.
type LazyVariables interface {
	// Variable returns the first value of an instance variable. The name includes its "@".
	Variable(name string) (Value, bool)
	// Names lists the instance variables that Variable has a value for.
	Names() []string
}

// InstanceVariable reads an instance variable. The name includes its "@".
func (m *Machine) InstanceVariable(owner Value, name string) (Value, bool) {
	header := HeaderOf(owner)
	if header == nil {
		return nil, false
	}
	m.touchVariablesOf(owner)
	if v, found := header.variables.get(name); found {
		return v, true
	}
	lazy, ok := As[LazyVariables](owner)
	if !ok {
		return nil, false
	}
	v, found := lazy.Variable(name)
	if found {
		header.setVariable(name, v)
	}
	return v, found
}

// SetInstanceVariable assigns an instance variable. The name includes its "@".
func (m *Machine) SetInstanceVariable(owner Value, name string, v Value) {
	header := HeaderOf(owner)
	if header == nil || header.Frozen {
		m.raiseFrozen(owner)
	}
	m.touchVariablesOf(owner)
	header.setVariable(name, v)
}

// touchVariablesOf is touchShared for an owner whose instance variables other files can reach too.
func (m *Machine) touchVariablesOf(owner Value) {
	if _, isClass := owner.(*Class); isClass {
		m.touchShared()
	}
	m.touchIfShared(owner)
}

func (h *Header) setVariable(name string, v Value) {
	h.variables = h.variables.with(name, v)
}

// InstanceVariableNames lists the instance variables of an object, in the order in which they were set.
func (m *Machine) InstanceVariableNames(owner Value) []string {
	header := HeaderOf(owner)
	if header == nil {
		return nil
	}
	lazy, ok := As[LazyVariables](owner)
	if !ok {
		return header.variables.list()
	}
	var all variables
	for _, name := range slices.Concat(lazy.Names(), header.variables.list()) {
		all.set(name, nil)
	}
	return all.list()
}

// classVariableOwner finds the class that holds a class variable, or returns nil.
func (m *Machine) classVariableOwner(class *Class, name string) *Class {
	m.touchShared()
	if attached, ok := class.attached.(*Class); ok {
		class = attached
	}
	for _, ancestor := range slices.Backward(m.Ancestors(class)) {
		if _, found := ancestor.classVariables.get(name); found {
			return ancestor
		}
	}
	return nil
}

// soleClassVariableOwner is classVariableOwner for reading and writing, which raise if an ancestor has since got the same variable.
func (m *Machine) soleClassVariableOwner(class *Class, name string) *Class {
	owner := m.classVariableOwner(class, name)
	for _, nearest := range m.Ancestors(class) {
		if _, found := nearest.classVariables.get(name); found && owner != nil && nearest != owner {
			m.Raise("RuntimeError", "class variable %s of %s is overtaken by %s", name, m.ClassName(nearest), m.ClassName(owner))
		}
	}
	return owner
}

func (m *Machine) classVariable(class *Class, name string) Value {
	owner := m.soleClassVariableOwner(class, name)
	if owner == nil {
		m.raiseName(name, class, "uninitialized class variable %s in %s", name, m.ClassName(class))
	}
	v, _ := owner.classVariables.get(name)
	return v
}

func (m *Machine) setClassVariable(class *Class, name string, v Value) {
	owner := m.soleClassVariableOwner(class, name)
	if owner == nil {
		owner = class
	}
	m.Modify(owner)
	owner.classVariables.set(name, v)
}

// classVariableScope returns the class whose class variables the code of a frame sees.
func (m *Machine) classVariableScope(f *frame) *Class {
	for scope := f.lexical; scope.outer != nil; scope = scope.outer {
		if !scope.isFromEval && !scope.module.isSingleton {
			return scope.module
		}
	}
	m.Raise("RuntimeError", "class variable access from toplevel")
	return nil
}

// isName reports whether text is the given sigil followed by an identifier.
func isName(text, sigil string) bool {
	name, hasSigil := strings.CutPrefix(text, sigil)
	if !hasSigil || name == "" || name[0] >= '0' && name[0] <= '9' {
		return false
	}
	return !strings.ContainsFunc(name, func(r rune) bool {
		isLetter := r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= 0x80
		return !isLetter && r != '_' && (r < '0' || r > '9')
	})
}

func isConstantName(text string) bool {
	first, _ := utf8.DecodeRuneInString(text)
	return isName(text, "") && unicode.In(first, unicode.Upper, unicode.Title, unicode.Other_Uppercase)
}
