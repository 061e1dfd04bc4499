package syntax

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/pkg/diag"
)

const (
	// maxNesting protects the stack; see [parser.enter].
	maxNesting = 1000
	// maxErrors bounds the mistakes that are reported for one template.
	maxErrors = 20
)

type parser struct {
	program        *Program
	script         *script
	src            string
	pos            int
	scope          *scope
	depth          int
	reservedTokens reservedTokens

	// afterHeredocs is where the next line starts, if heredocs were opened on this one.
	afterHeredocs int
	// plainLineEnd is the last line end that was found to have no leading dot after it.
	plainLineEnd int
	// spaceEnd is where the space that was skipped last ends.
	spaceEnd int

	// statementStart is where the latest statement starts. Only an assignment that starts there may take several values, as in "a = 1, 2".
	statementStart int
	// commandStart is the latest position at which a command, that is a call with arguments but no parentheses, may start.
	// That includes the first argument of a call, as in "f(g 1)" or "f g 1".
	commandStart int
	// jumpValueStart is where the value of the latest jump starts. Ruby sees no "name:" there.
	jumpValueStart int
	// argumentsStart is where the arguments of the latest call without parentheses start. A "(" at this position, as in "f
	// (1)", may enclose only one statement.
	argumentsStart int
	// operandEnd is for a call such as "a b", where a is also the name of a local variable. It is the position at which b
	// ends in the latest such call. Ruby reads the text after that b as if b were a variable too.
	operandEnd int

	// The tree does not show how a node was written, so these remember the latest of each form.
	lastCommand Node
	lastBegin   Node
	lastQuoted  struct{ start, end int }
	lastRefused refusedRegexp

	// encoding is the encoding that a magic comment names, unless it names UTF-8.
	encoding string
	// first holds the nodes that run before the first statement.
	first []Node
}

// reservedTokens says which tokens belong to an enclosing construct, and so end the expression that is being read. For
// example, in "while f do ... end" the do belongs to the loop, and does not start a block for f.
type reservedTokens struct {
	// do is reserved by a loop's head, by a call without parentheses and by a lambda's parameters.
	do bool
	// brace is reserved by a lambda's parameters.
	brace bool
	// in is reserved by the subject of a case.
	in bool
}

// failure is the value of the panic that stops the parser. A follow-on failure is one that an earlier mistake may have
// caused.
type failure struct {
	err      *diag.Error
	followOn bool
}

// Parse reads a Ruby script. The error is its first mistake.
func Parse(source *diag.Source) (*Program, error) {
	return newParser(source, plainScript(source.Text)).wholeScript()
}

func (p *parser) wholeScript() (*Program, error) {
	failed := p.attempt(func() {
		p.magicComments()
		p.main()
	})
	if failed != nil {
		return nil, failed.err
	}
	return p.program, nil
}

// ParseWithin reads code that sees the local variables of some functions, innermost first, as a block would.
func ParseWithin(source *diag.Source, around []*Function) (*Program, error) {
	p := newParser(source, plainScript(source.Text))
	p.scope.hasParameters = true
	inner := p.scope
	for _, function := range around {
		inner.kind = blockScope
		// The enclosing functions' trees are shared, so the parser's notes about them go to a function that is thrown away.
		inner.parent = &scope{function: &Function{}, slots: function.Variables, hasParameters: true}
		inner = inner.parent
	}
	return p.wholeScript()
}

// ParseTemplate reads an ERB template in trim mode "-". The error joins its mistakes, at most one a tag.
func ParseTemplate(source *diag.Source) (*Program, error) {
	p := newParser(source, translate(source.Text))
	p.declare(bufferName)
	failed := p.attempt(p.checkTemplateEncoding)
	if failed != nil {
		return nil, failed.err
	}
	var errs []error
	for len(errs) < maxErrors {
		failed = p.attempt(p.main)
		if failed == nil {
			break
		}
		if len(errs) == 0 || !failed.followOn {
			errs = append(errs, failed.err)
		}
		_, refused := errors.AsType[*UnsupportedError](failed.err)
		if refused || !p.skipTag() {
			break
		}
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return p.program, nil
}

func newParser(source *diag.Source, script *script) *parser {
	main := &Function{Simple: true}
	return &parser{
		program:        &Program{Source: source, Main: main},
		script:         script,
		src:            script.code,
		scope:          &scope{function: main},
		plainLineEnd:   -1,
		spaceEnd:       -1,
		jumpValueStart: -1,
		argumentsStart: -1,
	}
}

// attempt runs a step of the parser and returns the failure that stopped it, or nil.
func (p *parser) attempt(step func()) (failed *failure) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *failure:
			failed = cause
		default:
			failed = &failure{err: p.errorAt(p.here(), "internal error in the Ruby parser: %v", cause)}
		}
	}()
	step()
	return nil
}

// skipTag moves past the tag that holds a mistake, and reports whether there was one to move past.
func (p *parser) skipTag() bool {
	next, _ := slices.BinarySearch(p.script.tagEnds, p.pos+1)
	if next == len(p.script.tagEnds) {
		return false
	}
	p.pos = p.script.tagEnds[next]
	p.depth = 0
	p.reservedTokens = reservedTokens{}
	p.afterHeredocs = 0
	return true
}

func (p *parser) main() {
	body := p.statements()
	if !p.atEnd() {
		p.unexpected("")
	}
	body.Body = slices.Insert(body.Body, 0, p.first...)
	p.program.Main.Body = body
	p.program.Main.Unwinds = true
}

// enter counts a level of nesting. The limit protects the stack of the parser and of whatever walks the tree.
func (p *parser) enter() {
	p.depth++
	if p.depth > maxNesting {
		p.failAt(p.here(), "this code nests more than %d deep, which is the limit", maxNesting)
	}
}

func (p *parser) leave() { p.depth-- }

// reserveTokens sets which tokens are reserved, and returns the previous setting for the caller to restore.
func (p *parser) reserveTokens(inner reservedTokens) reservedTokens {
	outer := p.reservedTokens
	p.reservedTokens = inner
	return outer
}

func (p *parser) here() At { return At(p.script.sourceOffset(p.pos)) }

func (p *parser) line(at At) int { return p.program.Source.At(int(at)).Line() }

func (p *parser) errorAt(at At, format string, args ...any) *diag.Error {
	source := p.program.Source
	return diag.Errorf(source.At(min(int(at), len(source.Text))), format, args...)
}

func (p *parser) failAt(at At, format string, args ...any) {
	panic(&failure{err: p.errorAt(at, format, args...)})
}

// invalid stops the parser at a syntax error, which Ruby would report too.
func (p *parser) invalid(at At, format string, args ...any) {
	p.failAt(at, "Ruby syntax error: "+format, args...)
}

// refuse stops the parser at Ruby that may be valid but is not supported, so that none of the source runs.
func (p *parser) refuse(at At, what string) { p.failAt(at, "%w", &UnsupportedError{what}) }

// unsupported makes a node that is refused only if it is reached.
func (p *parser) unsupported(at At, what string) Node {
	node := &Unsupported{at, what}
	p.program.Unsupported = append(p.program.Unsupported, node)
	return node
}

// unexpected reports the next token. wanted describes the token that was expected, and may be empty.
func (p *parser) unexpected(wanted string) {
	// Ruby stops reading at a NUL, a Ctrl-D or a Ctrl-Z.
	if !p.atEnd() && oneOf(p.peek(0), "\x00\x04\x1a") {
		p.refuse(p.here(), "a control character that ends the script")
	}
	followOn := p.atCloser() && (wanted == "" || p.atEnd())
	if wanted != "" {
		wanted = "; expected " + wanted
	}
	err := p.errorAt(p.here(), "Ruby syntax error: unexpected %s%s", p.describeNext(), wanted)
	panic(&failure{err, followOn})
}

func (p *parser) describeNext() string {
	text := p.program.Source.Text
	rest := text[min(int(p.here()), len(text)):]
	switch {
	case p.atEnd() && p.script.isTemplate:
		return "end of the template"
	case p.atEnd():
		return "end of the file"
	case p.atOutput():
		return "template text"
	case p.peek(0) == '\n':
		return "end of the line"
	case p.script.isTemplate && strings.HasPrefix(rest, "%>"):
		return "end of the tag"
	case p.word() != "":
		return "'" + p.word() + "'"
	}
	r, _ := utf8.DecodeRuneInString(p.src[p.pos:])
	return fmt.Sprintf("%q", r)
}

func (p *parser) nextCallSite() int {
	p.program.CallSites++
	return p.program.CallSites - 1
}

func (p *parser) nextConstantSite() int {
	p.program.ConstantSites++
	return p.program.ConstantSites - 1
}
