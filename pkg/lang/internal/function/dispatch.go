package function

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// FactGuard is a scope whose values may hold facts that could not be gathered.
type FactGuard interface {
	// CheckArguments fails if the call would look at such a fact.
	CheckArguments(call *Call) error
}

// Dispatcher calls one function. It is safe for concurrent use.
type Dispatcher struct {
	function Function
	// Signatures are parsed on first use, as a compile calls few of the functions.
	signatures func() ([]signature, error)
}

// NewDispatcher returns the dispatcher of f.
func NewDispatcher(f Function) *Dispatcher {
	return &Dispatcher{function: f, signatures: sync.OnceValues(func() ([]signature, error) {
		signatures := make([]signature, len(f.Overloads))
		for i, overload := range f.Overloads {
			var err error
			if signatures[i], err = parseSignature(overload.Signature, f.Resolve); err != nil {
				return nil, fmt.Errorf("the signature (%s) of %s() is malformed: %w", overload.Signature, f.Name, err)
			}
		}
		return signatures, nil
	})}
}

// Check reports a malformed signature, so that a test can find it without a call.
func (d *Dispatcher) Check() error {
	_, err := d.signatures()
	return err
}

// Call runs the first overload that the call fits.
func (d *Dispatcher) Call(c *Call) (value.Value, error) {
	if guard, ok := c.Scope.(FactGuard); ok {
		if err := guard.CheckArguments(c); err != nil {
			return nil, err
		}
	}
	chosen, err := d.Choose(c)
	if err != nil {
		return nil, err
	}
	return d.function.Overloads[chosen].Run(c)
}

// Choose returns the position of the first overload that the call fits.
func (d *Dispatcher) Choose(c *Call) (int, error) {
	signatures, err := d.signatures()
	if err != nil {
		return 0, err
	}
	for i := range signatures {
		if signatures[i].fitsArity(c) && signatures[i].firstMismatch(c.Args) < 0 {
			return i, nil
		}
	}
	return 0, mistake.InCall(c.Name, c.Args, d.mismatch(signatures, c))
}

// mismatch returns the error for a call that fits no overload. If only one overload could be meant, the error says
// what is wrong for that one. Otherwise it lists them all.
func (d *Dispatcher) mismatch(signatures []signature, c *Call) error {
	var near []*signature
	for i := range signatures {
		if len(signatures) == 1 || signatures[i].fitsArity(c) {
			near = append(near, &signatures[i])
		}
	}
	if len(near) == 1 {
		return fmt.Errorf("%s() %s", c.Name, near[0].explain(c))
	}
	given := make([]string, len(c.Args))
	for i, arg := range c.Args {
		given[i] = arg.TypeName()
	}
	if c.Block != nil {
		given = append(given, "a lambda of "+Count(c.Block.Arity())+" parameter(s)")
	}
	message := fmt.Sprintf("%s() cannot be called with (%s); it takes one of", c.Name, strings.Join(given, ", "))
	var forms strings.Builder
	for _, overload := range d.function.Overloads {
		forms.WriteString("\n  (" + overload.Signature + ")")
	}
	return errors.New(message + forms.String())
}

func (s *signature) fitsArity(c *Call) bool {
	return s.least <= len(c.Args) && len(c.Args) <= s.most && s.block.fits(c.Block)
}

func (b blockParameter) fits(block Block) bool {
	if block == nil {
		return !b.required
	}
	least, most := block.Arity()
	return b.accepted && least <= b.most && b.least <= most
}

func (s *signature) parameterFor(argument int) parameter {
	return s.parameters[min(argument, len(s.parameters)-1)]
}

// firstMismatch returns the position of the first argument that is of the wrong type, or -1.
func (s *signature) firstMismatch(args value.Array) int {
	for i, arg := range args {
		if !s.parameterFor(i).dataType.IsInstance(arg) {
			return i
		}
	}
	return -1
}

// explain says why a call does not fit the signature, as the rest of a sentence that starts with the function's name.
func (s *signature) explain(c *Call) string {
	switch {
	case len(c.Args) < s.least || len(c.Args) > s.most:
		return fmt.Sprintf("takes %s argument(s), and was given %d", Count(s.least, s.most), len(c.Args))
	case s.block.fits(c.Block):
		i := s.firstMismatch(c.Args)
		p := s.parameterFor(i)
		return fmt.Sprintf("parameter $%s %s", p.name, types.DescribeMismatch(p.dataType, c.Args[i]))
	case c.Block == nil:
		return "needs a lambda"
	case !s.block.accepted:
		return "takes no lambda"
	}
	wanted := Count(s.block.least, s.block.most)
	return fmt.Sprintf("needs a lambda of %s parameter(s), and this one has %s", wanted, Count(c.Block.Arity()))
}

// Count describes a range of counts in words. A most of math.MaxInt means no limit.
func Count(least, most int) string {
	switch most {
	case least:
		return fmt.Sprint(least)
	case math.MaxInt:
		return fmt.Sprintf("at least %d", least)
	}
	return fmt.Sprintf("%d to %d", least, most)
}
