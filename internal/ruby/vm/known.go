package vm

import (
	_ "embed"
	"strings"
	"sync"
)

// knownText lists the classes, methods and constants of real Ruby. With it, a name that the interpreter lacks can be
// told from a name that does not exist. testdata/known.rb writes it. Each line is a class, a kind of name, and the
// names.
//
//go:embed known.txt
var knownText string

// knownNames is knownText by class.
type knownNames struct {
	classes map[string]*knownClass
	// features are the standard libraries whose names are listed, and otherFeatures are the rest.
	features, otherFeatures nameSet
}

// knownClass lists the methods and constants that a class or module of real Ruby defines itself.
type knownClass struct {
	instance, class knownMethods
	constants       nameSet
}

type knownMethods struct {
	public, protected, private nameSet
	// undefined are the methods of its ancestors that the class undefines.
	undefined nameSet
}

// nameSet is a list of names that is indexed when it is first asked.
type nameSet struct {
	text  string
	once  sync.Once
	names map[string]bool
}

func (s *nameSet) has(name string) bool {
	s.once.Do(func() {
		s.names = make(map[string]bool, strings.Count(s.text, " ")+1)
		for name := range strings.FieldsSeq(s.text) {
			s.names[name] = true
		}
	})
	return s.names[name]
}

func readKnownNames() *knownNames {
	known := &knownNames{classes: map[string]*knownClass{}}
	for line := range strings.Lines(knownText) {
		owner, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		kind, names, _ := strings.Cut(rest, " ")
		switch kind {
		case "features":
			known.features.text = names
			continue
		case "other-features":
			known.otherFeatures.text = names
			continue
		}
		if known.classes[owner] == nil {
			known.classes[owner] = &knownClass{}
		}
		known.classes[owner].setOf(kind).text = names
	}
	return known
}

func (k *knownClass) setOf(kind string) *nameSet {
	methods := &k.instance
	kind, onClass := strings.CutPrefix(kind, "class-")
	if onClass {
		methods = &k.class
	}
	switch kind {
	case "public":
		return &methods.public
	case "protected":
		return &methods.protected
	case "private":
		return &methods.private
	case "undefined":
		return &methods.undefined
	}
	return &k.constants
}
