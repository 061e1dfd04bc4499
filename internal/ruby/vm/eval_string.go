package vm

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/pkg/diag"
)

// lastEvalLine bounds the line number that code in a string may claim to start at.
const lastEvalLine = 100_000

// kernelEval is Kernel#eval, which runs in the scope of its caller.
func kernelEval(c Call) Value {
	if c.Arg(1) != nil {
		c.Refuse("eval with a binding")
	}
	scope := *c.frame.lexical
	if c.frame.scopeWithVisibility() == nil {
		scope.visibility = public
	}
	location := c.Args[min(2, len(c.Args)):]
	source := c.sourceToEval(c.Args[0], location)
	return c.evalSource(source, c.Self, &scope)
}

func instanceEval(c Call) Value {
	if c.evaluatesBlock() {
		return c.InstanceExec(c.Self, c.Block, Arguments{Args: []Value{c.Self}})
	}
	if HeaderOf(c.Self) == nil {
		c.Refuse("instance_eval of a string on a value of the class %s", c.ClassName(c.ClassOf(c.Self)))
	}
	source := c.sourceToEval(c.Args[0], c.Args[1:])
	scope := &lexical{module: c.SingletonClass(c.Self), singletonOf: c.Self, outer: c.frame.lexical}
	return c.evalSource(source, c.Self, scope)
}

func classEval(c Call, class *Class) Value {
	if c.evaluatesBlock() {
		return c.ClassExec(class, c.Block, Arguments{Args: []Value{class}})
	}
	source := c.sourceToEval(c.Args[0], c.Args[1:])
	return c.evalSource(source, class, &lexical{module: class, outer: c.frame.lexical})
}

// evaluatesBlock checks the arguments of instance_eval or class_eval, which take either a block or a string.
func (c Call) evaluatesBlock() bool {
	if c.Block == nil {
		c.CheckArity(len(c.Args), 1, 3)
		return false
	}
	c.CheckArity(len(c.Args), 0, 0)
	return true
}

// sourceToEval makes a source of the code that was passed to eval. The location holds the optional arguments: the name
// of the file, and the number of the first line.
func (c Call) sourceToEval(code Value, location []Value) *diag.Source {
	text := c.ToString(code)
	name := "(eval)"
	line := 1
	if len(location) > 0 && location[0] != nil {
		name = c.Text(location[0])
	}
	if len(location) > 1 {
		line = c.ToInt(location[1])
	}
	if line < 1 || line > lastEvalLine {
		c.Refuse("evaluating code that starts at line %d", line)
	}
	// The empty lines that are put before the code would hide a comment that names its encoding.
	if text.Encoding != UTF8 || line > 1 && strings.Contains(text.text, "coding") {
		c.Refuse("evaluating code that may not be UTF-8")
	}
	c.Spend(len(text.text) + line/bytesPerStep)
	return &diag.Source{Name: name, Text: strings.Repeat("\n", line-1) + text.text}
}

// evalSource runs code as if it were a block written at the place of the call, so that it sees the variables there.
func (m *Machine) evalSource(source *diag.Source, self Value, scope *lexical) Value {
	var around []*syntax.Function
	for f := m.frame; f != nil; f = f.outer {
		around = append(around, f.code)
	}
	program, err := syntax.ParseWithin(source, around)
	if err != nil {
		// The interpreter cannot reproduce the message of Ruby's SyntaxError.
		m.Refuse("this code in a string: %v", err)
	}
	f := m.newFrame(program.Main, self, scope)
	f.outer = m.frame
	f.home = m.frame.home
	f.captured = true
	f.outer.captured = true
	scope.program = program
	scope.sites = newSites(program)
	scope.owner = f
	m.pushFrame(f)
	v, kind := m.execBody(f.code.Body, f)
	if kind != 0 {
		m.Refuse("a jump out of code in a string")
	}
	m.frame = f.caller
	return v
}

// isEval reports whether this is the frame of code that came as a string.
func (f *frame) isEval() bool { return f.outer != nil && f.code == f.lexical.program.Main }
