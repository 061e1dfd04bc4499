package eval

import (
	"context"
	"errors"
	"runtime"
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/internal/ruby/singletons"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/exported"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/loader"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/table"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// maxReserved bounds the room for resources that a compile starts with.
const maxReserved = 4096

// Node describes the node that one compile is for. Any of its hashes may be nil.
type Node struct {
	Name                        string
	Facts, Trusted, ServerFacts *value.Hash
	// Parameters become top-scope variables. Classes maps class names to their parameters, or to undef.
	Parameters, Classes *value.Hash
	// Settings are the variables of the class settings.
	Settings *value.Hash
	// Query answers puppetdb_query. It is nil if nothing can answer.
	Query func(context.Context, value.Value) (value.Array, error)
	// Exports is nil if there is no store of exports.
	Exports exported.Source
	// Collected, if set, is told of each export that the compile takes in.
	Collected func(exported.Resource)
	// Log receives the code's log messages, and warnings about the code.
	Log func(level string, where diag.Location, message string)
	// Main, if set, replaces the main manifest. It may define nodes, and nothing else.
	Main *loader.Manifest
	// KeepsReferences leaves the references in parameters as they are, and does not turn them into strings.
	KeepsReferences bool
	// Debug and ExplainRuby ask for the messages at those levels.
	Debug, ExplainRuby bool
}

// Result is the output of a compile.
type Result struct {
	Catalog *catalog.Catalog
	Exports []*catalog.Resource
	Queries []exported.Query
}

// compiler is the state of one compile.
type compiler struct {
	*Program
	ctx  context.Context
	node Node
	budget
	ahead readAhead

	top, nodeScope *scope
	classScopes    map[string]*scope
	classes        []string
	catalogTags    tagSet

	resources []*declaredResource
	byRef     map[catalog.Ref]*declaredResource
	byType    map[string][]*declaredResource
	edges     []edge
	// contained holds the edges that contain() has added.
	contained map[edge]bool
	// queue holds the defined resources whose bodies have not been evaluated.
	queue         []*declaredResource
	collectors    []*collector
	queries       []exported.Query
	realizations  []realization
	relationships []relationship
	overrides     []*override
	// collecting holds the definitions in which a collector has overridden something.
	collecting map[*loader.Definition]bool

	functions map[string]callable
	// resourceTypes holds the resource types that were used, by their names as written.
	resourceTypes   table.Of[*resourceType]
	patterns        map[string]value.Regexp
	inlineTemplates map[string]*syntax.Template
	pendingAliases  map[string]value.Type
	warned          map[string]bool
	shared          singletons.Set
	changes         valuetree.Changes
	// output is where the template that is being rendered writes.
	output *templateOutput
	// callSites holds the calls in Puppet code that are under way, outermost first.
	callSites []diag.Pos
	// inMain is set while the statements of the main manifest are being evaluated.
	inMain bool
	// lastPos is where evaluation last made a call or checked a type, for errors that arrive as panics.
	lastPos diag.Pos
}

func (p *Program) newCompiler(ctx context.Context, node Node) *compiler {
	size := p.lastSize.Load()
	return &compiler{
		Program:         p,
		ctx:             ctx,
		node:            node,
		ahead:           readAhead{program: p},
		classScopes:     map[string]*scope{},
		resources:       make([]*declaredResource, 0, size),
		byRef:           make(map[catalog.Ref]*declaredResource, size),
		byType:          map[string][]*declaredResource{},
		edges:           make([]edge, 0, size),
		contained:       map[edge]bool{},
		collecting:      map[*loader.Definition]bool{},
		functions:       map[string]callable{},
		patterns:        map[string]value.Regexp{},
		inlineTemplates: map[string]*syntax.Template{},
		warned:          map[string]bool{},
	}
}

// Compile evaluates the program for a node.
func (p *Program) Compile(ctx context.Context, node Node) (result Result, err error) {
	growStack()
	c := p.newCompiler(ctx, node)
	defer c.recoverInto(&err)
	defer c.ahead.stop()
	c.start()
	defer c.library.Ruby.Release(c.top)
	if err := c.evaluateAll(); err != nil {
		return Result{Queries: c.queries}, err
	}
	size := min(len(c.byRef), maxReserved)
	p.lastSize.Store(int32(size))
	return Result{Catalog: c.catalog(), Exports: c.exports(), Queries: c.queries}, nil
}

// growStack grows a new goroutine's stack to the size that real manifests need, while there are few frames to copy.
// Otherwise the stack would double several times during evaluation.
//
//go:noinline
func growStack() {
	var frame [96 << 10]byte
	runtime.KeepAlive(&frame)
}

func (c *compiler) evaluateAll() error {
	for _, phase := range []func() error{c.evaluateMain, c.evaluateNode, c.evaluateClassified, c.evaluateQueued, c.finish} {
		if err := phase(); err != nil {
			return err
		}
	}
	return nil
}

// InTopScope calls use with a top scope that has the node's variables. If compile is set, it evaluates the code first.
func (p *Program) InTopScope(ctx context.Context, node Node, compile bool, use func(function.Scope) error) (err error) {
	c := p.newCompiler(ctx, node)
	defer c.recoverInto(&err)
	defer c.ahead.stop()
	c.start()
	defer c.library.Ruby.Release(c.top)
	if compile {
		if err := c.evaluateAll(); err != nil {
			return err
		}
	}
	return use(c.top)
}

// recoverInto turns a panic into the compile's error, so that one compile cannot end a process that serves many nodes.
func (c *compiler) recoverInto(err *error) {
	switch caught := recover().(type) {
	case nil:
	case types.ComparisonTooDeepError:
		*err = diag.Errorf(c.lastPos, "%w", caught)
	case *rubyregexp.TimeoutError:
		*err = diag.Errorf(c.lastPos, "%w", caught)
	default:
		*err = diag.Errorf(c.lastPos, "the compiler failed near here, which is a fault in Bunraku: %v", caught)
	}
}

func (c *compiler) mainManifest() (*loader.Manifest, error) {
	if c.node.Main != nil {
		return c.node.Main, nil
	}
	return c.loader.Site()
}

// ParseMain parses code for [Node.Main].
func (p *Program) ParseMain(source *diag.Source) (*loader.Manifest, error) {
	return p.loader.ParseMain(source)
}

// CatalogOf returns the catalog of the compile that a scope belongs to, as it stands.
func CatalogOf(top function.Scope) *catalog.Catalog { return top.(*scope).catalog() }

func (c *compiler) evaluateMain() error {
	site, err := c.mainManifest()
	if err != nil {
		return err
	}
	c.logWarnings(site)
	c.ahead.addSite(site)
	c.inMain = true
	_, err = c.top.block(site.Body)
	c.inMain = false
	return strayJump(err)
}

func (c *compiler) logWarnings(manifest *loader.Manifest) {
	for _, warning := range manifest.Warnings {
		c.warnOnce(warning.Location, warning.Message)
	}
}

// evaluateQueued runs the collectors and the queued definitions in turn, until neither has anything new. A virtual
// resource stays in the queue until it is realized.
func (c *compiler) evaluateQueued() error {
	for range maxRounds {
		collected, err := c.collect()
		if err != nil {
			return err
		}
		var ready []*declaredResource
		waiting := c.queue
		c.queue = nil
		for _, r := range waiting {
			if r.virtual {
				c.queue = append(c.queue, r)
			} else {
				ready = append(ready, r)
			}
		}
		if !collected && len(ready) == 0 {
			return nil
		}
		for _, r := range ready {
			if err := c.evaluateDefinition(r); err != nil {
				return withContainers(err, r.scope.container)
			}
		}
	}
	last := c.resources[len(c.resources)-1]
	return diag.Errorf(last.pos, "defined types are still declaring each other after %d rounds, at %s", maxRounds, last.ref)
}

// evaluateClassified declares the classes that a node classifier gave with parameters, then the rest.
// Their bodies are queued behind the defined resources of the main manifest and the node.
func (c *compiler) evaluateClassified() error {
	s := c.top
	if c.nodeScope != nil {
		s = c.nodeScope
	}
	var classes []*declaredResource
	var plain []string
	for name, given := range c.node.Classes.All() {
		parameters, _ := given.(*value.Hash)
		if parameters.Len() == 0 {
			plain = append(plain, name.String())
			continue
		}
		attributes, err := s.splatAttributes(diag.Pos{}, parameters, nil)
		if err != nil {
			return err
		}
		class, err := s.declareClass(diag.Pos{}, name.String(), attributes)
		if err != nil {
			return classifierError(err)
		}
		classes = append(classes, class)
	}
	included, err := s.addClasses(diag.Pos{}, plain)
	if err != nil {
		return classifierError(err)
	}
	c.queue = slices.Concat(c.queue, classes, included)
	return nil
}

func classifierError(err error) error {
	if located, ok := errors.AsType[*diag.Error](err); ok && located.File != "" {
		return err
	}
	// The error is not wrapped, since only the message of a located error would be shown.
	return errors.New("from the node classifier: " + err.Error())
}
