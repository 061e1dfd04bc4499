package collections

import (
	"github.com/bunraku-project/bunraku/internal/ruby/core/numbers"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// For up to this many items, Ruby's sample draws an index among the items that are not yet taken. For more, it
// shuffles.
const smallSample = 10

func arrayRandom() vm.Methods {
	return vm.Methods{
		"shuffle":  copying(1, shuffled),
		"shuffle!": inPlace(1, shuffled),
		"sample":   vm.Method(0, 2, sample),
	}
}

// generatorOption takes the option "random" off a call. The result is nil for the default generator.
func generatorOption(c *vm.Call) vm.Value {
	generator, given := c.Options("random")["random"]
	if given && generator == nil {
		c.Refuse("%s with nil as its generator", c.Name)
	}
	return generator
}

func shuffled(c vm.Call, array *vm.Array) *vm.Array {
	generator := generatorOption(&c)
	c.CheckArity(len(c.Args), 0, 0)
	items := copyOf(c, array.Items).Items
	for last := len(items) - 1; last > 0; last-- {
		drawn := numbers.RandomBelow(c.Machine, generator, last+1)
		items[last], items[drawn] = items[drawn], items[last]
	}
	return vm.NewArray(items...)
}

func sample(c vm.Call, array *vm.Array) vm.Value {
	generator := generatorOption(&c)
	c.CheckArity(len(c.Args), 0, 1)
	if len(c.Args) == 0 {
		return itemAt(array, numbers.RandomBelow(c.Machine, generator, len(array.Items)))
	}
	wanted := toCount(c, c.Args[0], "negative sample number")
	wanted = min(wanted, len(array.Items))
	left := copyOf(c, array.Items).Items
	chosen := vm.NewArray()
	for range wanted {
		drawn := numbers.RandomBelow(c.Machine, generator, len(left))
		push(c, chosen, left[drawn])
		if wanted <= smallSample {
			copy(left[1:], left[:drawn])
		} else {
			left[drawn] = left[0]
		}
		left = left[1:]
	}
	return chosen
}
