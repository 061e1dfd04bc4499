package erb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/internal/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Fallback renders a template in real Ruby. Why says what the native engine lacks.
type Fallback func(scope function.Scope, pos diag.Pos, source *diag.Source, why string) (string, error)

// journal is a scope that notes what a template does to the compile. When Ruby
// renders the template again, it gets the noted results, and nothing is done twice.
type journal struct {
	function.Scope
	effects []effect
	// next is the effect that Ruby should come to next, once replaying is set.
	next      int
	replaying bool
}

type effect struct {
	// what names the function or the variable.
	what     string
	hasBlock bool
	result   value.Value
	err      error
}

func (j *journal) do(what string, hasBlock bool, perform func() (value.Value, error)) (value.Value, error) {
	if !j.replaying {
		result, err := perform()
		j.effects = append(j.effects, effect{what, hasBlock, result, err})
		return result, err
	}
	if j.next == len(j.effects) {
		return perform()
	}
	noted := j.effects[j.next]
	if j.next++; noted.what != what {
		return nil, fmt.Errorf("the template came to %s in Ruby, where it had come to %s before, and so cannot be finished there", what, noted.what)
	}
	return noted.result, noted.err
}

func (j *journal) Call(pos diag.Pos, name string, args value.Array, block function.Block) (value.Value, error) {
	return j.do(name+"()", block != nil, func() (value.Value, error) {
		return j.Scope.Call(pos, name, args, block)
	})
}

func (j *journal) SetVariable(name string, v value.Value) error {
	_, err := j.do("$"+name, false, func() (value.Value, error) { return v, j.Scope.SetVariable(name, v) })
	return err
}

// finishInRuby returns the native engine's error as it is, unless that is about Ruby which the engine lacks.
func (j *journal) finishInRuby(fallback Fallback, pos diag.Pos, source func() (*diag.Source, error), cause error) (string, error) {
	_, beyond := errors.AsType[*UnsupportedError](cause)
	// A block's own work cannot be replayed, and a function's failure is not this template's to redo.
	if !beyond || slices.ContainsFunc(j.effects, func(e effect) bool { return e.hasBlock || errors.Is(cause, e.err) }) {
		return "", cause
	}
	template, err := source()
	if err != nil {
		return "", err
	}
	j.replaying = true
	text, err := fallback(j, pos, template, diag.Split(cause)[0].Error())
	if located, ok := errors.AsType[*diag.Error](cause); ok && errors.Is(err, function.ErrNeedsRuby) {
		return "", diag.ErrorAt(located.Location, "%s, and %w", located.Message, function.ErrNeedsRuby)
	}
	return text, err
}
