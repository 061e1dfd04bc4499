package vm

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
)

// frame is one run of a script, class body, method or block.
type frame struct {
	code    *syntax.Function
	slots   []Value
	self    Value
	lexical *lexical
	// outer is the frame in which a block was written, and home is the nearest enclosing frame that does not belong to a block.
	outer, home *frame
	caller      *frame
	// method is the method that is running, for super.
	method *method
	// block is the block that yield calls, and match is $~. Both are kept in the home frame.
	block *Proc
	match *Match
	// at is the offset of the call that is being made.
	at int
	// returnable is set while a return can end this frame, which is a method's, a lambda's or a script's.
	returnable bool
	// isLambda is set if a return within the block ends the block itself.
	isLambda bool
	// captured is set once something that may outlive the call refers to the frame, such as a block that was written in
	// it.
	captured bool
	// inlineSlots backs the slots of a frame with few variables, which saves most frames a second allocation.
	inlineSlots [6]Value
}

func (m *Machine) newFrame(code *syntax.Function, self Value, scope *lexical) *frame {
	f := m.spareFrames
	if f == nil {
		f = &frame{}
	}
	m.spareFrames = f.caller
	f.code = code
	f.self = self
	f.lexical = scope
	f.at = code.Offset()
	f.home = f
	f.caller = nil
	if code.Slots <= len(f.inlineSlots) {
		f.slots = f.inlineSlots[:code.Slots]
	} else {
		f.slots = make([]Value, code.Slots)
	}
	return f
}

// pushFrame makes f the running frame. Setting m.frame to f.caller undoes that.
func (m *Machine) pushFrame(f *frame) {
	f.caller = m.frame
	m.frame = f
}

// release keeps a frame that has ended for the next call. Frames would otherwise make up most of Ruby code's allocations.
func (m *Machine) release(f *frame) {
	if !f.captured {
		*f = frame{caller: m.spareFrames}
		m.spareFrames = f
	}
}

// releaseAbove releases the frames that a panic has ended, which are the frames that were called since f.
func (m *Machine) releaseAbove(f *frame) {
	// The body of a for loop runs in an earlier frame, so f need not be among the callers.
	for ended := m.frame; ended != f; ended = ended.caller {
		if ended == nil {
			return
		}
	}
	for m.frame != f {
		ended := m.frame
		m.frame = ended.caller
		m.release(ended)
	}
}

func (f *frame) local(node *syntax.Local) *Value {
	for range node.Depth {
		f = f.outer
	}
	return &f.slots[node.Slot]
}

// eval returns the value of an expression. A node that is nil gives nil.
func (m *Machine) eval(node syntax.Node, f *frame) Value {
	switch node := node.(type) {
	case nil:
		return nil
	case *syntax.Local:
		return *f.local(node)
	case *syntax.Literal:
		return node.Value
	case *syntax.Text:
		m.Spend(stepsPerCall)
		program := f.lexical.program
		return &String{Header: Header{Frozen: program.FrozenStrings}, text: node.Text, Encoding: Encoding(program.Encoding)}
	case *syntax.Self:
		return f.self
	case *syntax.InstanceVariable:
		f.at = node.Offset()
		v, _ := m.InstanceVariable(f.self, node.Name)
		return v
	case *syntax.Call:
		m.descend()
		v := m.call(node, f)
		m.depth--
		return v
	}
	m.descend()
	v := m.evalCompound(node, f)
	m.depth--
	return v
}

func (m *Machine) evalCompound(node syntax.Node, f *frame) Value {
	switch node := node.(type) {
	case *syntax.Output:
		return m.output(node, f)
	case *syntax.Constant:
		return m.constant(node, f)
	case *syntax.Assign:
		return m.assignment(node, f)
	case *syntax.Interpolation:
		return m.interpolation(node, f)
	case *syntax.Array:
		return m.arrayLiteral(node, f)
	case *syntax.Hash:
		return m.hashLiteral(node, f)
	case *syntax.Not:
		return m.not(m.eval(node.Value, f))
	case *syntax.Regexp:
		return &Regexp{Header: Header{Frozen: true}, Compiled: node.Compiled}
	case *syntax.Range:
		return m.NewRange(m.eval(node.From, f), m.eval(node.To, f), node.Exclusive)
	case *syntax.Splat:
		items := m.splatted(m.eval(node.Value, f))
		return NewArray(slices.Clone(items)...)
	case *syntax.Global:
		f.at = node.Offset()
		return m.Global(node.Name)
	case *syntax.ClassVariable:
		f.at = node.Offset()
		return m.classVariable(m.classVariableScope(f), node.Name)
	case *syntax.Yield:
		return m.yield(node, f)
	case *syntax.Super:
		return m.super(node, f)
	case *syntax.Lambda:
		f.captured = true
		return &Proc{code: node.Function, frame: f, IsLambda: true}
	case *syntax.Capture:
		return m.capture(node, f)
	case *syntax.Defined:
		return m.definedText(node.Value, f)
	case *syntax.Def, *syntax.Class, *syntax.SingletonClass, *syntax.Alias, *syntax.Undef:
		return m.definition(node, f)
	case *syntax.Unsupported:
		f.at = node.Offset()
		return m.Refuse("%s", node.What)
	case *syntax.Sequence, *syntax.If, *syntax.Logic, *syntax.Case, *syntax.While, *syntax.For, *syntax.Begin, *syntax.Jump:
		v, kind := m.exec(node, f)
		if kind != 0 {
			// This value is needed by an expression, so the jump has to go past it as a panic.
			m.unwind(&jump{target: f, kind: kind, value: v})
		}
		return v
	}
	return m.Refuse("the syntax %T", node)
}

func (m *Machine) not(v Value) Value {
	if _, isObject := v.(*Object); isObject {
		return m.Send(v, "!")
	}
	return !Truthy(v)
}

// output appends a piece of a template to its buffer.
func (m *Machine) output(node *syntax.Output, f *frame) Value {
	buffer, ok := m.eval(node.Buffer, f).(*String)
	if !ok {
		m.Refuse("a template whose _erbout is not a string")
	}
	f.at = node.Offset()
	if text, plain := node.Value.(*syntax.Text); plain {
		m.concatText(buffer, text.Text, UTF8)
	} else {
		added := m.Stringify(m.eval(node.Value, f))
		m.Concat(buffer, added)
	}
	return buffer
}

// Concat appends one string to another, and settles the encoding as Ruby does.
func (m *Machine) Concat(target, added *String) { m.concatText(target, added.text, added.Encoding) }

func (m *Machine) concatText(target *String, text string, encoding Encoding) {
	if target.Frozen || target.Watcher != nil {
		m.Modify(target)
	}
	m.CheckBytes(len(target.text) + len(text))
	m.Spend(1 + len(text)/bytesPerStep)
	if target.Encoding != encoding && !IsASCII(text) {
		m.checkJoin(target.text)
		target.Encoding = encoding
	}
	target.Append(text)
}

// checkJoin refuses to join two texts of different encodings unless the first is ASCII. It is given the first text, and must
// be called before the result takes on the encoding of a non-ASCII second text.
func (m *Machine) checkJoin(text string) {
	if !IsASCII(text) {
		m.Refuse("joining strings of different encodings")
	}
}

func (m *Machine) interpolation(node *syntax.Interpolation, f *frame) Value {
	// All parts are evaluated before any is copied, since a later one may change an earlier one.
	var buffer [8]*String
	evaluated := buffer[:0]
	size := 0
	for _, part := range node.Parts {
		if plain, ok := part.(*syntax.Text); ok {
			size += len(plain.Text)
			continue
		}
		text := m.Stringify(m.eval(part, f))
		evaluated = append(evaluated, text)
		size += len(text.text)
	}
	f.at = node.Offset()
	m.CheckBytes(size)
	m.Spend(len(node.Parts) + size/bytesPerStep)
	var joined strings.Builder
	joined.Grow(size)
	encoding := Encoding(f.lexical.program.Encoding)
	for _, part := range node.Parts {
		var added *String
		if plain, ok := part.(*syntax.Text); ok {
			added = &String{text: plain.Text}
		} else {
			added = evaluated[0]
			evaluated = evaluated[1:]
		}
		if added.Encoding != encoding && !added.IsASCII() {
			m.checkJoin(joined.String())
			encoding = added.Encoding
		}
		joined.WriteString(added.text)
	}
	switch {
	case node.Symbol:
		return Symbol(joined.String())
	case node.Regexp:
		pattern := m.NewRegexp(joined.String(), node.Flags)
		pattern.Frozen = true
		return pattern
	}
	return NewEncoded(joined.String(), encoding)
}

func (m *Machine) arrayLiteral(node *syntax.Array, f *frame) Value {
	m.Spend(stepsPerCall + len(node.Elements))
	return NewArray(m.arguments(node.Elements, f).Args...)
}

func (m *Machine) hashLiteral(node *syntax.Hash, f *frame) *Hash {
	m.Spend(stepsPerCall)
	hash := NewSizedHash(len(node.Pairs))
	for _, pair := range node.Pairs {
		if pair.Key != nil {
			key := m.eval(pair.Key, f)
			hash.Set(m, key, m.eval(pair.Value, f))
			continue
		}
		splatted := m.ToHash(m.eval(pair.Value, f))
		for key, v := range splatted.All(m) {
			hash.Set(m, key, v)
		}
		m.splattedHash = splatted
	}
	return hash
}

// NewRange returns a range, and raises if its ends cannot be compared.
func (m *Machine) NewRange(from, to Value, exclusive bool) *Range {
	_, fromInteger := from.(int)
	_, toInteger := to.(int)
	isPlain := fromInteger && toInteger || from == nil || to == nil
	if !isPlain && m.Send(from, "<=>", to) == nil {
		m.Raise("ArgumentError", "bad value for range")
	}
	return &Range{Header: Header{Frozen: true}, From: from, To: to, Exclusive: exclusive}
}

// capture runs a match of a literal regular expression, and assigns its named groups to local variables.
func (m *Machine) capture(node *syntax.Capture, f *frame) Value {
	result := m.eval(node.Match, f)
	for i, name := range node.Names {
		var v Value
		if match := f.home.match; match != nil {
			if text, matched := match.Found.Named(name); matched {
				v = NewEncoded(text, match.Encoding)
			}
		}
		m.assign(node.Targets[i], v, f)
	}
	return result
}

func (m *Machine) topScope(program *syntax.Program) *lexical {
	return &lexical{program: program, sites: m.sitesOf(program), module: m.core.object, visibility: private}
}

func (m *Machine) topFrame(program *syntax.Program, self Value) *frame {
	f := m.newFrame(program.Main, self, m.topScope(program))
	f.lexical.owner = f
	f.captured = true
	return f
}

// Execute runs a script at the top level.
func (m *Machine) Execute(program *syntax.Program) Value {
	return m.runMethodBody(m.topFrame(program, m.main))
}

// Render runs a template as if its code stood in a method of self, and returns its output.
func (m *Machine) Render(template *syntax.Program, self Value) *String {
	f := m.newFrame(template.Main, self, m.templateScope(template, m.ClassOf(self)))
	output := &String{builder: &strings.Builder{}}
	// The output is guessed to be about as long as the template. The bound only limits the memory that a wrong guess wastes.
	output.builder.Grow(min(len(template.Source.Text), 1024))
	f.slots[syntax.BufferSlot] = output
	m.pushFrame(f)
	if _, kind := m.execBody(f.code.Body, f); kind != 0 {
		m.Refuse("a jump out of a template")
	}
	result := m.Stringify(f.slots[syntax.BufferSlot])
	m.frame = f.caller
	m.release(f)
	return result
}

// templateScope returns the scope of a method of the class, for a template's code.
func (m *Machine) templateScope(template *syntax.Program, class *Class) *lexical {
	sites := m.sitesOf(template)
	if sites.template == nil || sites.template.module != class {
		sites.template = &lexical{program: template, sites: sites, module: class, outer: m.topScope(template)}
	}
	return sites.template
}
