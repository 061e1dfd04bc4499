package survey

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/eval"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// code surveys a manifest or a template, and ignores any other file.
func (s *surveyor) code(path string) {
	extension := filepath.Ext(path)
	if extension != ".pp" && extension != ".epp" && extension != ".erb" {
		return
	}
	s.part.Files++
	source, err := environment.ReadSource(path)
	dialect := syntax.Options{Legacy: s.env.LegacySyntax}
	switch {
	case err != nil:
	case extension == ".pp":
		var program *syntax.Program
		if program, err = syntax.Parse(source, dialect); err == nil {
			syntax.Walk(program.Body, s.node)
		}
	case extension == ".epp":
		var template *syntax.Template
		if template, err = syntax.ParseTemplate(source, dialect); err == nil {
			syntax.Walk(syntax.Block{template}, s.node)
		}
	default:
		var unsupported []*diag.Error
		unsupported, err = erb.Validate(source)
		for _, construct := range unsupported {
			s.needsRuby(construct.Location, "ERB beyond the built-in interpreter")
		}
	}
	s.recordErrors(path, err)
}

func (s *surveyor) node(n syntax.Node) {
	switch n := n.(type) {
	case *syntax.Call:
		name := strings.TrimPrefix(n.Name, "::")
		if name != "" {
			s.function(n.Position().Location(), "the function "+name, name)
		}
		if name == "create_resources" && len(n.Arguments) > 0 {
			// The type's name may start with "@" or "@@", for virtual or exported resources.
			typeName := strings.TrimLeft(constant(n.Arguments[0]), "@")
			s.resourceType(n, typeName, nil)
		}
	case *syntax.Resource:
		var attributes []syntax.Attribute
		for _, body := range n.Bodies {
			attributes = append(attributes, body.Attributes...)
		}
		s.resourceType(n, constant(n.Type), attributes)
	case *syntax.Defaults:
		s.resourceType(n, constant(n.Type), n.Attributes)
	case *syntax.TypeName:
		if n.Name == "TypeSet" {
			s.unsupported(n.Position().Location(), "the data type TypeSet")
		}
	}
}

// constant returns the text of a name or a string, or "" if only evaluation could tell.
func constant(n syntax.Node) string {
	switch n := n.(type) {
	case *syntax.Word:
		return n.Text
	case *syntax.TypeName:
		return n.Name
	case *syntax.Literal:
		text, _ := n.Value.(value.String)
		return string(text)
	}
	return ""
}

func (s *surveyor) function(at diag.Location, what, name string) {
	found, err := s.program.FindFunction(name)
	if found.Ruby != "" && s.runsInInterpreter(found.Ruby) {
		return
	}
	s.recordImplementation(at, what, found, err)
}

// runsInInterpreter reports whether a file of Ruby has no syntax and no constant that the interpreter lacks.
func (s *surveyor) runsInInterpreter(path string) bool {
	runs, known := s.interpreted[path]
	if !known {
		refusals, err := ruby.Check(vm.ParseFile(path))
		runs = err == nil && len(refusals) == 0
		s.interpreted[path] = runs
	}
	return runs
}

func (s *surveyor) resourceType(n syntax.Node, name string, attributes []syntax.Attribute) {
	name = strings.ToLower(strings.TrimPrefix(name, "::"))
	if name == "" || name == "class" {
		return
	}
	found, err := s.program.FindType(name)
	if err == nil && found.Ruby != "" {
		s.rubyType(n.Position().Location(), name)
		return
	}
	s.recordImplementation(n.Position().Location(), "the resource type "+name, found, err)
	if found.Schema == nil || found.Schema.Providers == nil {
		return
	}
	for _, attribute := range attributes {
		if attribute.Name != "provider" {
			continue
		}
		provider := constant(attribute.Value)
		if provider != "" && !slices.Contains(found.Schema.Providers, provider) {
			s.provider(attribute.Position().Location(), name, provider)
		}
	}
}

// rubyType notes the use of a module's type, whose declaration the compiler must be able to run.
func (s *surveyor) rubyType(at diag.Location, name string) {
	err, known := s.declared[name]
	if !known {
		err = s.program.LoadType(context.Background(), name)
		s.declared[name] = err
	}
	if err != nil {
		reason, _, _ := strings.Cut(err.Error(), "\n")
		s.unsupported(at, "the resource type "+name+", which cannot be loaded: "+reason)
		return
	}
	s.needsLibrary(at, "the resource type "+name)
}

func (s *surveyor) recordImplementation(at diag.Location, what string, found eval.Implementation, err error) {
	switch {
	case err != nil:
		s.unsupported(at, what+", which cannot be loaded")
	case found.Missing:
		s.unsupported(at, what+", which is neither built in nor in a module here")
	case found.Ruby != "":
		s.needsRuby(at, what)
	}
}
