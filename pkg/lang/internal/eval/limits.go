package eval

import (
	"fmt"
	"unsafe"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// These are the limits on one compile, which docs/reference/language.md states. The limits on one value are in package function.
const (
	maxSteps = 30_000_000
	// An expression within another counts 1 towards maxDepth, and a call counts callDepth.
	maxDepth     = 100_000
	callDepth    = 100
	maxResources = 250_000
	maxRounds    = 1000
	maxAncestors = 1000
	// maxEmptyCollectors bounds how many empty collectors in a row a chain of arrows may skip.
	maxEmptyCollectors = 1000

	// Cancellation is looked at once in this many steps.
	stepsPerCheck = 4096
	// Copying this many elements, or this many bytes of text, costs about one step.
	elementsPerStep = 16
	bytesPerStep    = 256
	// A step is one expression. Declaring a resource and calling a lambda take about as long as this many steps.
	resourceSteps = 50
	lambdaSteps   = 5
	// The size of a collection with fewer elements than this is not cached.
	smallCollection = 256
)

// budget tracks how much of its limits a compile has used.
type budget struct {
	steps, nextCheck int
	depth            int
	sizes            map[collectionID]size
}

// Spend implements [function.Scope].
func (c *compiler) Spend(steps int) error {
	c.steps += steps
	if c.steps < c.nextCheck {
		return nil
	}
	if c.steps > maxSteps {
		return fmt.Errorf("the compile has taken more than %d steps, which is the limit", maxSteps)
	}
	c.nextCheck = c.steps + stepsPerCheck
	if err := c.ctx.Err(); err != nil {
		return fmt.Errorf("the compile was stopped: %w", err)
	}
	return nil
}

// size measures a value as if it were written out in full. Collections share their parts, so that can be exponentially
// more than the memory that the value takes.
type size struct{ elements, bytes, depth int }

// collectionID identifies an array or a hash by its address and length, so that a shared one is measured only once.
type collectionID struct {
	first  unsafe.Pointer
	length int
}

// checkLimits checks a value that has just been made against the limits, and charges for making it.
func (c *compiler) checkLimits(v value.Value) (value.Value, error) {
	var total size
	copied := 0
	switch v := v.(type) {
	case value.String:
		total.bytes = len(v)
		copied = len(v) / bytesPerStep
	case value.Array:
		total = c.measureArray(v)
		copied = len(v) / elementsPerStep
	case *value.Hash:
		total = c.measureHash(v)
		copied = v.Len() / elementsPerStep
	case value.Sensitive, value.Deferred, *types.Instance, *types.Iterator:
		total = c.measure(v)
	default:
		return v, nil
	}
	switch {
	case total.elements > function.MaxElements:
		return nil, fmt.Errorf("this value has more than %d elements, which is the limit", function.MaxElements)
	case total.bytes > function.MaxStringBytes:
		return nil, errTooMuchText()
	case total.depth > function.MaxNesting:
		return nil, fmt.Errorf("this value nests more than %d deep, which is the limit", function.MaxNesting)
	}
	return v, c.Spend(copied)
}

func errTooDeep() error {
	return fmt.Errorf("calls nest more than %d deep, which is the limit; does something call itself without end?", maxDepth/callDepth)
}

func errTooMuchText() error {
	return fmt.Errorf("this value holds more than %d MiB of text, which is the limit", function.MaxStringBytes>>20)
}

func (c *compiler) measure(v value.Value) size {
	switch v := v.(type) {
	case value.String:
		return size{bytes: len(v)}
	case value.Sensitive:
		var total size
		total.include(c.measure(v.Unwrap()))
		return total
	case value.Deferred, *types.Instance, *types.Iterator:
		// These values hold a collection, and only that collection counts as a level of nesting.
		held, _ := types.Held(v)
		return c.measure(held)
	case value.Array:
		id := collectionID{first: unsafe.Pointer(unsafe.SliceData(v)), length: len(v)}
		return c.cachedSize(id, func() size { return c.measureArray(v) })
	case *value.Hash:
		id := collectionID{first: unsafe.Pointer(v), length: v.Len()}
		return c.cachedSize(id, func() size { return c.measureHash(v) })
	}
	return size{}
}

func (c *compiler) cachedSize(id collectionID, measure func() size) size {
	total, known := c.sizes[id]
	if known {
		return total
	}
	total = measure()
	if total.elements >= smallCollection {
		if c.sizes == nil {
			c.sizes = map[collectionID]size{}
		}
		c.sizes[id] = total
	}
	return total
}

func (c *compiler) measureArray(array value.Array) size {
	var total size
	for _, element := range array {
		total.include(c.measure(element))
	}
	return total
}

func (c *compiler) measureHash(hash *value.Hash) size {
	var total size
	for key, element := range hash.All() {
		total.include(c.measure(key))
		total.include(c.measure(element))
	}
	return total
}

// include adds one element of a collection to the collection's size.
func (s *size) include(part size) {
	s.elements += part.elements + 1
	s.bytes += part.bytes
	s.depth = max(s.depth, part.depth+1)
}
