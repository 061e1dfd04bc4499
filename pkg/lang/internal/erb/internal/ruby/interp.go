package ruby

import (
	"errors"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/internal/rubyregexp"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/erb/internal/parse"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/table"
)

const (
	// maxDepth bounds expressions within expressions, through all calls and templates.
	maxDepth = 30_000
	// Steps are charged to the compile in batches. The rates keep what it can allocate to about a gigabyte.
	stepsPerBatch   = 1024
	stepsPerCall    = 4
	bytesPerStep    = 16
	elementsPerStep = 1
	// A render starts with room for this much output, and this many variables.
	firstOutput    = 256
	firstVariables = 8
)

// session is what the templates of one compile share. Under Puppet, too, a
// method or constant that one template defines is there for the next.
type session struct {
	heap
	depth int
	// effects counts the things done that outlast a render.
	effects int
	// aborts counts the renders that were stopped, which an outer template must not rescue.
	aborts    int
	methods   map[string]*proc
	constants map[string]object
	globals   map[string]object
	copies    map[copyKey]object
	patterns  map[patternKey]*rubyregexp.Regexp
	// borrowed is a stack, whose top part is the innermost render's.
	borrowed []borrowing
	// unknown holds the variables that were asked for and warned of.
	unknown map[string]bool
	// oddFacts maps instance names to the facts that are spelled otherwise.
	oddFacts map[string]string
}

// interp is one render.
type interp struct {
	*session
	scope     function.Scope
	frame     *frame
	at        int
	steps     int
	instances table.Of[object]
	// unwinding is the jump or exception that a panic carries, if it can be caught.
	unwinding any
	// handling is $!.
	handling object
}

// frame is a call of a template or method, which its blocks share.
type frame struct {
	source *diag.Source
	match  *rubyregexp.Match
	block  *proc
}

// env holds local variables, and the places to which its code can jump.
type env struct {
	slots                      []object
	outer                      *env
	nextTo, breakTo, returnsTo *label
}

func (in *interp) newEnv(code *parse.Function, outer *env) *env {
	return in.envs.hold(env{slots: in.objects.take(code.Slots), outer: outer})
}

// label is a place that a jump can reach while it is live.
type label struct{ live bool }

type jump struct {
	to    *label
	value object
}

// abort ends the render; nothing in a template catches it.
type abort struct{ err error }

// Render runs a template. It also tells whether that did anything that outlasts it, such as call a function.
func Render(template *parse.Template, scope function.Scope) (text string, sideEffects bool, err error) {
	s := function.State[session](scope)
	in := &interp{session: s, scope: scope, frame: &frame{source: template.Source}}
	borrowed := len(s.borrowed)
	defer func(depth, effects int) {
		s.depth, s.borrowed, sideEffects = depth, s.borrowed[:borrowed], s.effects != effects
		switch r := recover().(type) {
		case nil:
		case abort:
			s.aborts++
			err = r.err
		case *exception:
			err = r.located()
		default:
			err = diag.Errorf(in.position(), "the ERB engine failed, which is a bug in Bunraku: %v", r)
		}
	}(s.depth, s.effects)
	e, output := in.newEnv(template.Main, nil), &strings.Builder{}
	output.Grow(min(len(template.Source.Text), firstOutput))
	e.slots[parse.BufferSlot] = in.strs.hold(str{tail: output})
	in.instances.Reserve(firstVariables)
	in.eval(template.Main.Body, e)
	text = in.toS(e.slots[parse.BufferSlot])
	in.handBack(s.borrowed[borrowed:])
	in.charge()
	return text, false, nil
}

func (in *interp) position() diag.Pos { return in.frame.source.At(in.at) }

func (in *interp) stop(format string, args ...any) {
	in.unwinding = nil
	panic(abort{diag.Errorf(in.position(), format, args...)})
}

// refuse stops at Ruby that the engine lacks. It does not return.
func (in *interp) refuse(format string, args ...any) object {
	in.stop("%w", &parse.UnsupportedError{What: fmt.Sprintf(format, args...)})
	return nil
}

func (in *interp) spend(steps int) {
	if in.steps += steps; in.steps >= stepsPerBatch {
		in.charge()
	}
}

func (in *interp) charge() {
	steps := in.steps
	in.steps = 0
	in.growOlder(steps)
	in.check(in.scope.Spend(steps))
}

func (in *interp) check(err error) {
	if err != nil {
		in.stop("%w", err)
	}
}

// descend guards a walk through nested values, which may hold themselves.
func (in *interp) descend(depth int) int {
	if in.spend(1); depth > function.MaxNesting {
		in.stop("this value nests more than %d deep, which is the limit; does it hold itself?", function.MaxNesting)
	}
	return depth + 1
}

func (in *interp) throw(thrown any) {
	in.unwinding = thrown
	panic(thrown)
}

// catch runs body, and stops a jump or exception that wanted accepts.
func (in *interp) catch(wanted func(thrown any) bool, body func() object) (result object, thrown any) {
	depth, frame := in.depth, in.frame
	defer func() {
		if in.unwinding != nil && wanted(in.unwinding) && recover() != nil {
			thrown, in.unwinding, in.depth, in.frame = in.unwinding, nil, depth, frame
		}
	}()
	return body(), nil
}

// landing runs body, which may end by a jump to the label.
func (in *interp) landing(to *label, body func() object) object {
	to.live = true
	defer func() { to.live = false }()
	result, thrown := in.catch(func(thrown any) bool {
		j, ok := thrown.(*jump)
		return ok && j.to == to
	}, body)
	if j, ok := thrown.(*jump); ok {
		return j.value
	}
	return result
}

// exception is a Ruby exception.
type exception struct {
	class   class
	message string
	pos     diag.Pos
	// own is set if the template gave the message. Ours are not worded as Ruby's.
	own bool
	// cause is the error of a Puppet function, whose Ruby class is not known for sure.
	cause error
}

func (x *exception) located() error {
	if located, ok := errors.AsType[*diag.Error](x.cause); ok && located.File != "" {
		return x.cause
	}
	if x.cause != nil {
		return diag.Errorf(x.pos, "%w", x.cause)
	}
	return diag.Errorf(x.pos, "%s (%s)", x.message, x.class)
}

// raise does not return.
func (in *interp) raise(of class, format string, args ...any) object {
	in.throw(&exception{class: of, message: fmt.Sprintf(format, args...), pos: in.position()})
	return nil
}

func (c *call) exceptionMethod(x *exception) object {
	switch c.name {
	case "message":
		return c.str(c.toS(x))
	case "cause", "backtrace":
		return c.refuse("Exception#%s", c.name)
	}
	return missing
}

func (in *interp) begin(node *parse.Begin, e *env) object {
	if node.Ensure == nil {
		return in.rescuing(node, e)
	}
	result, thrown := in.catch(func(any) bool { return true }, func() object { return in.rescuing(node, e) })
	if in.eval(node.Ensure, e); thrown != nil {
		in.throw(thrown)
	}
	return result
}

func (in *interp) rescuing(node *parse.Begin, e *env) object {
	if len(node.Rescues) == 0 {
		return in.eval(node.Body, e)
	}
	result, thrown := in.catch(is[*exception], func() object { return in.eval(node.Body, e) })
	x, raised := thrown.(*exception)
	if !raised {
		if node.Else != nil {
			return in.eval(node.Else, e)
		}
		return result
	}
	for _, clause := range node.Rescues {
		classes := in.list(clause.Patterns, e)
		if len(clause.Patterns) == 0 {
			classes = []object{class("StandardError")}
		}
		for _, candidate := range classes {
			if in.matches(candidate, x) {
				defer func(outer object) { in.handling = outer }(in.handling)
				in.handling = x
				in.assign(clause.Target, x, e)
				return in.eval(clause.Body, e)
			}
		}
	}
	in.throw(x)
	return nil
}
