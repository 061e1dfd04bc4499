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

// journal notes what one run of a plugin, or of a block, asked and was told.
type journal struct {
	exchanges []*exchange
	// pending holds those that a second run has not come to yet.
	pending []*exchange
}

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

// take returns the exchange that a second run has come to, or nil. Questions without effect may have been left out.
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
		// The command or the request alone counts, since each run has its own clock to work out the time that is left.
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

// attempt is one request on its way through the interpreter, and perhaps the worker.
type attempt struct {
	session *Session
	request Request
	// journal is that of the block which is running, or else outermost.
	journal   *journal
	outermost journal
	// number orders the finished calls of a session.
	number int
	// isRepeat is set while a finished call is made again for its effect on Ruby's own state.
	isRepeat bool
	// fatal is an error that stands even if Ruby code got past it.
	fatal error
	// hostErrors are those that were raised into Ruby.
	hostErrors []error
	// read lists the instance variables that a template has read.
	read []readVariable
}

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

func (a *attempt) answer(q *Question) (value.Value, error) {
	if !a.session.runtime.hasRuby() {
		return a.perform(q)
	}
	noted := a.journal.take(q)
	if noted != nil && noted.finished {
		return a.replay(noted, q.Block)
	}
	isLeftOver := func(e *exchange) bool { return hasEffect(e.operation) }
	if noted == nil && hasEffect(q.Operation) && (a.isRepeat || slices.ContainsFunc(a.journal.pending, isLeftOver)) {
		return nil, Fatal{fmt.Errorf("%s did not do in real Ruby what it had begun in the interpreter, so it cannot be finished there", a.request.What)}
	}
	if a.isRepeat && q.Operation == "log" {
		return value.Undef{}, nil
	}
	if noted == nil {
		noted = &exchange{operation: q.Operation, args: q.Args}
		a.journal.exchanges = append(a.journal.exchanges, noted)
	}
	var block *notedBlock
	if q.Block != nil {
		block = &notedBlock{Block: q.Block, attempt: a, exchange: noted}
		q.Block = block
	}
	noted.answer, noted.err = a.perform(q)
	noted.finished = block == nil || !block.refused
	return noted.answer, noted.err
}

// replay gives a noted answer, after running the block as the host had.
func (a *attempt) replay(noted *exchange, block Block) (value.Value, error) {
	for _, y := range noted.yields {
		if block == nil {
			break
		}
		y.journal.rewind()
		// What the block gives, or raises, has had its effect on the noted answer already.
		_, _ = a.within(y.journal, block, y.args)
	}
	return noted.answer, noted.err
}

func (a *attempt) within(inner *journal, block Block, args value.Array) (value.Value, error) {
	outer := a.journal
	a.journal = inner
	defer func() { a.journal = outer }()
	return block.Call(args...)
}

// notedBlock gives each run of a block a journal of its own.
type notedBlock struct {
	Block
	attempt  *attempt
	exchange *exchange
	runs     int
	refused  bool
}

// Call implements [Block].
func (b *notedBlock) Call(args ...value.Value) (value.Value, error) {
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
