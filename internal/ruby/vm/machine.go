package vm

import (
	"context"

	"github.com/bunraku-project/bunraku/internal/ruby/singletons"
	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value/rubyregexp"
)

// Limits on one value.
const (
	// MaxLength bounds the elements of an array or a hash.
	MaxLength = 10_000_000
	// MaxBytes bounds a string.
	MaxBytes = 256 << 20
	// MaxNesting bounds how deep collections nest, where they are walked without calling methods.
	MaxNesting = 1000
)

const (
	// maxDepth bounds expressions within expressions, through all calls. Simple recursion gets about as deep as in Ruby.
	maxDepth = 40_000
	// Steps are charged in batches. The rates keep the memory that code can allocate in proportion to its steps.
	stepsPerBatch = 1024
	stepsPerCall  = 4
	stepsPerEntry = 4
	bytesPerStep  = 16
)

// Options connect a machine to its surroundings. All may be left out.
type Options struct {
	// Context ends the commands and the waits of Ruby code.
	Context context.Context
	// Spend is called with the number of steps of work that were done. If it returns an error, the run ends.
	Spend func(steps int) error
	// LoadPath returns the folders in which require looks.
	LoadPath func() []string
	// Parse returns the tree of a file, which lets machines share it.
	Parse func(path string) (*syntax.Program, error)
	// Memo, if set, lets machines share results that they have computed from the same text, such as parsed YAML.
	Memo *Memo
	// Print receives the text that the code writes to its standard output and error.
	Print func(text string)
	// HasRuby reports whether real Ruby can run the code that the interpreter refuses.
	HasRuby func() bool
	// OnShared, if set, is called before users' code reads or writes state that any other file could reach.
	OnShared func()
}

// Machine is one instance of the interpreter, with its own classes, constants and globals.
type Machine struct {
	options Options
	library *Library
	core    coreClasses
	classes map[string]*Class
	// classesWithCache lists the classes that have a cache of methods.
	classesWithCache []*Class
	// cachedNames holds the names that any of those caches has held.
	cachedNames map[string]bool
	sites       map[*syntax.Program]*sites
	// methodGeneration grows with any change to methods or ancestors, and constantGeneration with any to constants or ancestors.
	methodGeneration, constantGeneration int
	main                                 *Object

	// base is the context without the deadlines that Ruby code has set.
	base      context.Context
	deadlines []*deadline

	frame *frame
	// spareFrames is a list, linked by their callers, of frames that can be used again.
	spareFrames *frame
	// stack holds the arguments of the calls that are under way.
	stack []Value
	depth int
	steps int
	// unwinding is the exception or jump that a panic carries, if Ruby code may see it.
	unwinding unwinder
	// handling is the exception that is being rescued: $!.
	handling *Object
	// splattedHash is the hash that ** was last applied to.
	splattedHash *Hash
	// missing is why method_missing was called last.
	missing missingReason

	globals   map[string]Value
	loaded    map[string]error
	objectIDs map[*Header]int
	visiting  map[visit]bool
	patterns  map[pattern]*rubyregexp.Regexp
	state     singletons.Set
}

// coreClasses are the classes that the evaluator uses without looking them up by name.
type coreClasses struct {
	basicObject, object, kernel, module, class          *Class
	nilClass, trueClass, falseClass, integer, float     *Class
	str, symbol, array, hash, span, regexp, match, proc *Class
}

// New returns a machine in which no code has run.
func New(library *Library, options Options) *Machine {
	if options.Context == nil {
		options.Context = context.Background()
	}
	m := &Machine{options: options, base: options.Context, library: library, classes: make(map[string]*Class, 32)}
	m.core = coreClasses{
		basicObject: m.Class("BasicObject"), object: m.Class("Object"), kernel: m.Class("Kernel"),
		module: m.Class("Module"), class: m.Class("Class"),
		nilClass: m.Class("NilClass"), trueClass: m.Class("TrueClass"), falseClass: m.Class("FalseClass"),
		integer: m.Class("Integer"), float: m.Class("Float"), str: m.Class("String"), symbol: m.Class("Symbol"),
		array: m.Class("Array"), hash: m.Class("Hash"), span: m.Class("Range"),
		regexp: m.Class("Regexp"), match: m.Class("MatchData"), proc: m.Class("Proc"),
	}
	m.main = NewObject(m.core.object, nil)
	m.defineMainMethods()
	m.frame = m.topFrame(&syntax.Program{Source: &diag.Source{}, Main: &syntax.Function{}}, m.main)
	return m
}

// Main returns the object that is self at the top of a script.
func (m *Machine) Main() Value { return m.main }

// Context ends when the work of this machine is cancelled.
func (m *Machine) Context() context.Context { return m.options.Context }

// Print writes text to the machine's standard output, which is [Options.Print].
func (m *Machine) Print(text string) {
	if m.options.Print != nil {
		m.options.Print(text)
	}
}

// HasRuby reports whether real Ruby can run the code that the interpreter refuses.
func (m *Machine) HasRuby() bool { return m.options.HasRuby != nil && m.options.HasRuby() }

// BeforeEffect must be called before a method changes anything outside the machine, as by writing a file or running a command.
// Where real Ruby could later run the same code again, it refuses now, so that nothing is done twice.
func (m *Machine) BeforeEffect(what string) {
	if m.HasRuby() {
		m.Refuse("%s where Ruby may have to take over", what)
	}
}

// BeforeChance must be called before a method draws a random number that does not follow from a seed. Real Ruby would
// draw a different number if it repeated the call.
func (m *Machine) BeforeChance() { m.BeforeEffect("a random value") }

// touchShared must be called before code uses state that other files can reach too: globals, the variables of classes,
// constants that can change, and additions to built-in classes.
func (m *Machine) touchShared() {
	if m.options.OnShared == nil || m.frame == nil {
		return
	}
	if program := m.frame.lexical.program; program != nil && isUserCode(program.Source) {
		m.options.OnShared()
	}
}

// touchIfShared is touchShared for code that uses the variables or the singleton methods of an object.
func (m *Machine) touchIfShared(v Value) {
	if object, isObject := v.(*Object); isObject && m.ClassOf(object).SharesInstances {
		m.touchShared()
	}
}

// State returns the one T of a machine, which starts as its zero value.
func State[T any](m *Machine) *T { return singletons.Get[T](&m.state) }

// put sets an entry of a map that is made when it is first needed.
func put[K comparable, V any](table *map[K]V, key K, v V) {
	if *table == nil {
		*table = map[K]V{}
	}
	(*table)[key] = v
}

// Spend counts steps of work. A method that loops or allocates calls it with the number of elements.
func (m *Machine) Spend(steps int) {
	m.steps += steps
	if m.steps >= stepsPerBatch {
		m.charge()
	}
}

// SpendBytes counts the work of reading or making the given number of bytes.
func (m *Machine) SpendBytes(bytes int) { m.Spend(bytes / bytesPerStep) }

// charge reports a batch of steps to the caller's limit, and checks the time.
func (m *Machine) charge() {
	steps := m.steps
	m.steps = 0
	if m.options.Spend != nil {
		if err := m.options.Spend(steps); err != nil {
			m.Abort(err)
		}
	}
	m.CheckTime()
}

// CheckBytes ends the run if a string of that size is beyond the limit. Call it before making the string.
func (m *Machine) CheckBytes(size int) {
	if size > MaxBytes || size < 0 {
		m.Abort(diag.Errorf(m.Position(), "this string would have more than %d MiB, which is the limit", MaxBytes>>20))
	}
}

// CheckLength ends the run if a collection of that length is beyond the limit. Call it before making the collection.
func (m *Machine) CheckLength(length int) {
	if length > MaxLength || length < 0 {
		m.Abort(diag.Errorf(m.Position(), "this collection would have more than %d elements, which is the limit", MaxLength))
	}
}

// descend counts one more level of Go's stack. The caller takes it off again, unless it unwinds.
func (m *Machine) descend() {
	m.depth++
	if m.depth >= maxDepth {
		m.stopRecursion()
	}
}

// stopRecursion raises the exception for too deep a stack. It leaves some depth for the code that makes and rescues
// that exception.
func (m *Machine) stopRecursion() {
	if m.depth == maxDepth {
		m.Raise("SystemStackError", "stack level too deep")
	}
	const depthForRescue = 1000
	if m.depth > maxDepth+depthForRescue {
		m.Abort(diag.Errorf(m.Position(), "this code recurses without end"))
	}
}

// visit is a walk through one object, or through two that are compared.
type visit struct {
	purpose     string
	left, right *Header
}

// Visit runs body, unless a Visit with the same purpose and the same objects is already in progress. It reports whether body
// ran. This is how methods such as inspect survive an array that holds itself. Right may be nil.
func (m *Machine) Visit(purpose string, left, right Value, body func()) bool {
	key := visit{purpose: purpose, left: HeaderOf(left), right: HeaderOf(right)}
	if m.visiting[key] {
		return false
	}
	m.descend()
	put(&m.visiting, key, true)
	defer delete(m.visiting, key)
	body()
	m.depth--
	return true
}

func (m *Machine) objectID(v Value) int {
	header := HeaderOf(v)
	if header == nil {
		m.Refuse("the object_id of a value of the class %s", m.ClassName(m.ClassOf(v)))
	}
	if m.objectIDs[header] == 0 {
		// As in Ruby, these ids are multiples of 8. They start above the id of nil, which is 8.
		put(&m.objectIDs, header, 8*(len(m.objectIDs)+8))
	}
	return m.objectIDs[header]
}

type pattern struct {
	source string
	flags  rubyregexp.Flags
}

// maxCachedPatterns bounds the cache of regular expressions that are made at run time.
const maxCachedPatterns = 1000

// NewRegexp compiles a regular expression. One that we cannot compile is refused, since real Ruby might be able to compile it.
func (m *Machine) NewRegexp(source string, flags rubyregexp.Flags) *Regexp {
	key := pattern{source, flags}
	compiled := m.patterns[key]
	if compiled == nil {
		m.Spend(len(source))
		var err error
		if compiled, err = rubyregexp.Compile(source, flags); err != nil {
			m.Refuse("this regular expression: %v", err)
		}
		if len(m.patterns) == maxCachedPatterns {
			clear(m.patterns)
		}
		put(&m.patterns, key, compiled)
	}
	return &Regexp{Compiled: compiled}
}
