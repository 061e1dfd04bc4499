package ruby

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// TemplateVariables are the variables of a template's scope, by the names of its instance variables without their "@".
type TemplateVariables interface {
	// Variable returns the named variable, or undef if there is no such variable.
	Variable(name string) Lent
	// All returns the variables that are not undef.
	All() *value.Hash
}

const templateClass = "Puppet::Parser::TemplateWrapper"

// templateVariables converts a template's instance variables only when it reads them, since a template reads few of
// them.
type templateVariables struct {
	*interpreter
	attempt *attempt
}

func (in *interpreter) render(a *attempt) vm.Value {
	self := vm.NewObject(in.class(templateClass), templateVariables{interpreter: in, attempt: a})
	return in.Render(a.request.Template.Program, self)
}

// file returns the path of the template, or undef for an inline one.
func (a *attempt) file() value.Value {
	if a.request.Template.IsInline {
		return value.Undef{}
	}
	return value.String(a.request.Template.Source.Name)
}

// Variable implements [vm.LazyVariables].
func (t templateVariables) Variable(name string) (vm.Value, bool) {
	switch name {
	case "@__scope__":
		return t.handleOf(t.attempt.request.Args[0]), true
	case "@__file__":
		return t.toRuby(t.attempt.file(), nil), true
	}
	name = strings.TrimPrefix(name, "@")
	lent := t.attempt.request.Variables.Variable(name)
	if value.IsUndef(lent.Value) {
		return nil, false
	}
	t.attempt.read = append(t.attempt.read, readVariable{name, lent.Value})
	return t.lentToRuby(lent), true
}

// Names implements [vm.LazyVariables].
func (t templateVariables) Names() []string {
	names := []string{"@__scope__"}
	if !t.attempt.request.Template.IsInline {
		names = append(names, "@__file__")
	}
	for name := range t.attempt.startVariables().All() {
		names = append(names, "@"+name.String())
	}
	return names
}

// readVariable is an instance variable as a template first read it.
type readVariable struct {
	name  string
	value value.Value
}

// startVariables returns the variables as they were when a template started, before it changed anything in place.
func (a *attempt) startVariables() *value.Hash {
	all := a.request.Variables.All()
	for _, read := range a.read {
		all.Put(read.name, read.value)
	}
	return all
}
