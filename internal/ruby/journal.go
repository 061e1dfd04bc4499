package ruby

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// hasEffect reports whether an operation may change something, and so must never be done twice.
// The API marks those with a final "!".
func hasEffect(operation string) bool { return operation[len(operation)-1] == '!' }

// journal records the questions and answers of one run of a plugin or a block. If the interpreter refuses, the worker
// makes a second run, which is answered from the journal.
type journal struct {
	exchanges []*exchange
	// pending holds the recorded exchanges that the second run has not reached yet.
	pending []*exchange
}

// exchange is one question with its answer.
type exchange struct {
	operation string
	args      value.Array
	answer    value.Value
	err       error
	// finished is not set if the interpreter refused within a block that the host was running.
	finished bool
	yields   []yield
}

// yield is one run of the block that came with a question.
type yield struct {
	args    value.Array
	journal *journal
}

// rewind starts a second run.
func (j *journal) rewind() { j.pending = j.exchanges }

// take returns the recorded exchange for a question of the second run, or nil. It skips exchanges without side
// effects, which the second run need not repeat.
func (j *journal) take(q *Question) *exchange {
	for i, e := range j.pending {
		if e.matches(q) {
			j.pending = j.pending[i+1:]
			return e
		}
		if hasEffect(e.operation) {
			break
		}
	}
	return nil
}

func (e *exchange) matches(q *Question) bool {
	if (e.operation == "execute!" || e.operation == "http!") && q.Operation == e.operation {
		// Only the command or the request is compared. The time limit is not, since each run computes the remaining time
		// from its own clock.
		return value.Identical(e.args[0], q.Arg(0))
	}
	return e.operation == q.Operation && sameArguments(e.args, q.Args)
}

func sameArguments(first, second value.Array) bool {
	return slices.EqualFunc(first, second, func(a, b value.Value) bool {
		// Each run makes its own Ruby objects.
		_, firstIsObject := a.(*Object)
		_, secondIsObject := b.(*Object)
		return firstIsObject && secondIsObject || value.Identical(a, b)
	})
}

// attempt is the state of one request, which runs in the interpreter and then, if that refuses, in the worker.
type attempt struct {
	session *Session
	request Request
	// journal is the journal of the block that is running, or else points to outermost.
	journal   *journal
	outermost journal
	// result is what a finished call gave in the interpreter.
	result value.Value
	// number orders the finished calls of a session.
	number int
	// isRepeat is set while a finished call is made again for its effect on Ruby's own state.
	isRepeat bool
	// fatal is an error that fails the call even if Ruby code has rescued it.
	fatal error
	// hostErrors are the host's errors that were raised into Ruby.
	hostErrors []error
	// read lists the instance variables that a template has read.
	read []readVariable
}

// relayed reports whether an exception came from the host, and so from a call within this one.
func (a *attempt) relayed(err error) bool {
	return slices.ContainsFunc(a.hostErrors, func(hostError error) bool { return errors.Is(hostError, err) })
}

// ask answers a question: from the journal if it was asked before, and otherwise by the host.
func (a *attempt) ask(q *Question) (value.Value, error) {
	answer, err := a.answer(q)
	if err == nil {
		return answer, nil
	}
	if _, isFatal := errors.AsType[Fatal](err); isFatal {
		a.fatal = err
	}
	if _, isException := errors.AsType[*Error](err); isException {
		a.hostErrors = append(a.hostErrors, err)
	}
	return nil, err
}

// answer keeps a journal only if Ruby is installed, since there can be no second run otherwise.
func (a *attempt) answer(q *Question) (value.Value, error) {
	if !a.session.runtime.hasRuby() {
		return a.perform(q)
	}
	recorded := a.journal.take(q)
	if recorded != nil && recorded.finished {
		return a.replay(recorded, q.Block)
	}
	if recorded == nil && hasEffect(q.Operation) {
		// A new effect is safe only once the second run has replayed all the effects of the first.
		isEffect := func(e *exchange) bool { return hasEffect(e.operation) }
		if a.isRepeat || slices.ContainsFunc(a.journal.pending, isEffect) {
			const message = "%s did not do in real Ruby what it had begun in the interpreter, so it cannot be finished there"
			return nil, Fatal{fmt.Errorf(message, a.request.What)}
		}
	}
	if a.isRepeat && q.Operation == "log" {
		return value.Undef{}, nil
	}
	if recorded == nil {
		recorded = &exchange{operation: q.Operation, args: q.Args}
		a.journal.exchanges = append(a.journal.exchanges, recorded)
	}
	var block *journaledBlock
	if q.Block != nil {
		block = &journaledBlock{Block: q.Block, attempt: a, exchange: recorded}
		q.Block = block
	}
	recorded.answer, recorded.err = a.perform(q)
	recorded.finished = block == nil || !block.refused
	return recorded.answer, recorded.err
}

// replay returns a recorded answer. It first runs the block with the same arguments as the host did.
func (a *attempt) replay(recorded *exchange, block Block) (value.Value, error) {
	for _, y := range recorded.yields {
		if block == nil {
			break
		}
		y.journal.rewind()
		// The block's result or exception is ignored, since the recorded answer already reflects it.
		_, _ = a.within(y.journal, block, y.args)
	}
	return recorded.answer, recorded.err
}

// within runs a block with inner as the current journal.
func (a *attempt) within(inner *journal, block Block, args value.Array) (value.Value, error) {
	outer := a.journal
	a.journal = inner
	defer func() { a.journal = outer }()
	return block.Call(args...)
}

// journaledBlock gives each run of a block a journal of its own.
type journaledBlock struct {
	Block
	attempt  *attempt
	exchange *exchange
	runs     int
	refused  bool
}

// Call implements [Block].
func (b *journaledBlock) Call(args ...value.Value) (value.Value, error) {
	if b.runs == len(b.exchange.yields) {
		b.exchange.yields = append(b.exchange.yields, yield{args: slices.Clone(args), journal: &journal{}})
	}
	inner := b.exchange.yields[b.runs].journal
	b.runs++
	inner.rewind()
	result, err := b.attempt.within(inner, b.Block, args)
	b.refused = b.refused || IsRefusal(err)
	return result, err
}
