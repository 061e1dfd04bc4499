package eval

import (
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// readAhead parses, in another goroutine, the files that a compile is likely to need next.
//
// It only fills the environment's caches, with the same entries that the evaluator would put there, and so drops every error: the evaluator
// meets the same error if it gets that far.
type readAhead struct {
	program *Program
	stopped atomic.Bool
	done    sync.WaitGroup

	mutex sync.Mutex
	// waiting is a stack, since the evaluator finishes the latest class first.
	waiting []*syntax.Definition
	running bool
}

// addSite is called before the main manifest is evaluated.
func (r *readAhead) addSite(site *loader.Manifest) {
	if r.program.siteQueued.CompareAndSwap(false, true) {
		r.add(&syntax.Definition{Body: site.Body})
	}
}

// addDefinition is called before a class, a defined type or a node is evaluated.
func (r *readAhead) addDefinition(definition *loader.Definition) {
	if definition.Announced.CompareAndSwap(false, true) {
		r.add(definition.Definition)
	}
}

func (r *readAhead) add(definition *syntax.Definition) {
	// With one processor, reading ahead could only take time from the compile.
	if runtime.GOMAXPROCS(0) == 1 {
		return
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.waiting = append(r.waiting, definition)
	if !r.running {
		r.running = true
		r.done.Go(r.run)
	}
}

// stop is called when the compile ends, so that no file is read outside one. It waits for the file that is being parsed.
func (r *readAhead) stop() {
	r.stopped.Store(true)
	r.done.Wait()
}

// take removes the latest definition from the stack and returns it.
// It returns nil if nothing is waiting, and the goroutine must then end.
func (r *readAhead) take() *syntax.Definition {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	last := len(r.waiting) - 1
	if last < 0 || r.stopped.Load() {
		r.running = false
		return nil
	}
	next := r.waiting[last]
	r.waiting = r.waiting[:last]
	return next
}

func (r *readAhead) run() {
	// A fault in a parser ends the reading ahead. The compile that needs the file reports it.
	defer func() { _ = recover() }()
	for next := r.take(); next != nil; next = r.take() {
		r.definition(next)
	}
}

func (r *readAhead) definition(definition *syntax.Definition) {
	if definition.IsClass && definition.Parent != "" {
		r.class(definition.Parent)
	}
	for _, parameter := range definition.Parameters {
		r.node(parameter.Type)
	}
	r.nodes(definition.Body)
}

func (r *readAhead) nodes(nodes []syntax.Node) {
	for _, node := range nodes {
		r.node(node)
	}
}

// node follows both branches of an if, but none of a case, whose branches are mostly for other systems.
func (r *readAhead) node(node syntax.Node) {
	if r.stopped.Load() {
		return
	}
	switch node := node.(type) {
	case *syntax.Call:
		r.nodes(node.Arguments)
		r.call(node)
		if node.Lambda != nil {
			r.nodes(node.Lambda.Body)
		}
	case *syntax.Resource:
		r.resource(node)
	case *syntax.TypeName:
		if strings.Contains(node.Name, "::") {
			_, _ = r.program.loader.TypeAlias(plainName(node.Name))
		}
	case *syntax.Access:
		r.node(node.Target)
		r.nodes(node.Keys)
	case *syntax.Assignment:
		r.node(node.Value)
	case *syntax.Relationship:
		r.node(node.Left)
		r.node(node.Right)
	case *syntax.If:
		r.node(node.Condition)
		r.nodes(node.Then)
		r.nodes(node.Else)
	}
}

func (r *readAhead) call(node *syntax.Call) {
	if node.Type != nil {
		return
	}
	called, _ := r.program.function(strings.TrimPrefix(node.Name, "::"))
	if called.ruby != "" {
		r.program.library.Ruby.Prepare(called.ruby)
	}
	for _, argument := range node.Arguments {
		name, isConstant := constantText(argument)
		// A file outside the modules may be written by the code that comes before the call.
		if !isConstant || filepath.IsAbs(name) {
			continue
		}
		switch node.Name {
		case "include", "contain", "require":
			r.class(name)
		case "template":
			r.program.library.PrepareTemplate(r.program.env, name)
		case "epp":
			r.epp(name)
		}
	}
}

func (r *readAhead) epp(name string) {
	if path, found := r.program.findEPP(name); found {
		_, _ = r.program.loader.Template(path)
	}
}

func (r *readAhead) resource(node *syntax.Resource) {
	typeName, isConstant := constantText(node.Type)
	for _, body := range node.Bodies {
		for _, attribute := range body.Attributes {
			r.node(attribute.Value)
		}
		if title, isPlain := constantText(body.Title); isPlain && typeName == "class" {
			r.class(title)
		}
	}
	if !isConstant || typeName == "class" {
		return
	}
	kind, _ := r.program.findResourceType(plainName(typeName))
	switch {
	case kind == nil:
	case kind.ruby != "":
		r.program.library.Ruby.PrepareType(kind.ruby)
	case node.Form == syntax.Regular:
		r.enter(kind.definition)
	}
}

func (r *readAhead) class(name string) {
	// Few modules do without Ruby, and the interpreter takes longer to set up than a class takes to parse.
	r.program.library.Ruby.PrepareInterpreter()
	definition, _ := r.program.loader.Definition(plainName(name))
	r.enter(definition)
}

// enter goes on into a definition, which may be nil.
func (r *readAhead) enter(definition *loader.Definition) {
	if definition != nil && definition.Announced.CompareAndSwap(false, true) {
		r.definition(definition.Definition)
	}
}

func constantText(node syntax.Node) (string, bool) {
	switch node := node.(type) {
	case *syntax.Word:
		return node.Text, true
	case *syntax.Literal:
		text, isText := node.Value.(value.String)
		return string(text), isText
	}
	return "", false
}
