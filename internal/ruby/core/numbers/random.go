package numbers

import (
	"crypto/rand"
	"math/big"

	"github.com/bunraku-project/bunraku/internal/ruby/rubyrand"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// stepsPerSeed is the approximate cost of seeding a generator, in steps of the run's work limit.
const stepsPerSeed = 200

// generator is the Native of a Random. The machine has one more, for Kernel#rand.
type generator struct {
	// seed is nil until the generator is first used.
	seed     vm.Value
	sequence rubyrand.Random
}

// Copy lets dup and clone copy a Random.
func (g *generator) Copy() any {
	copied := *g
	return &copied
}

func (g *generator) start(m *vm.Machine, seed vm.Value) {
	m.Spend(stepsPerSeed + Big(seed).BitLen()/8)
	g.seed = seed
	g.sequence = *rubyrand.New(Big(seed))
}

func newSeed(m *vm.Machine) vm.Value {
	m.BeforeChance()
	var bytes [16]byte
	// Read is documented never to fail.
	_, _ = rand.Read(bytes[:])
	return vm.Integer(new(big.Int).SetBytes(bytes[:]))
}

// generatorOf returns the generator of a Random, and the default one for anything else.
func generatorOf(m *vm.Machine, v vm.Value) *generator {
	g, ok := vm.As[*generator](v)
	if !ok {
		g = vm.State[generator](m)
	}
	if g.seed == nil {
		g.start(m, newSeed(m))
	}
	return g
}

func seedArgument(c vm.Call) vm.Value {
	if len(c.Args) == 0 {
		return newSeed(c.Machine)
	}
	return ToInteger(c.Machine, c.Args[0])
}

func randomDefinitions() []vm.Definition {
	shared := vm.Methods{
		"rand":  vm.Func(0, 1, randomNumber),
		"seed":  vm.Func(0, 0, func(c vm.Call) vm.Value { return generatorOf(c.Machine, c.Self).seed }),
		"bytes": vm.Func(1, 1, randomBytes),
	}
	srand := vm.Func(0, 1, func(c vm.Call) vm.Value {
		g := generatorOf(c.Machine, nil)
		previous := g.seed
		g.start(c.Machine, seedArgument(c))
		return previous
	})
	initialize := vm.Method(0, 1, func(c vm.Call, g *generator) vm.Value {
		c.Modify(c.Self)
		g.start(c.Machine, seedArgument(c))
		return c.Self
	})
	return []vm.Definition{
		{Name: "Kernel", IsModule: true, Functions: vm.Methods{"rand": vm.Func(0, 1, kernelRand), "srand": srand}},
		{Name: "Random::Formatter", IsModule: true},
		{Name: "Random::Base", Includes: []string{"Random::Formatter"}, Methods: merge(shared, vm.Methods{"initialize": initialize})},
		{
			Name: "Random", Superclass: "Random::Base",
			Allocate: func(class *vm.Class) vm.Value { return vm.NewObject(class, &generator{}) },
			ClassMethods: merge(shared, vm.Methods{
				"srand":    srand,
				"new_seed": vm.Func(0, 0, func(c vm.Call) vm.Value { return newSeed(c.Machine) }),
			}),
			Constants: constants{"DEFAULT": func(m *vm.Machine) vm.Value { return m.Class("Random") }},
		},
	}
}

// RandomBelow returns a number from 0 to limit-1, as Array#shuffle and Array#sample draw them. The source is their "random:"
// option, or nil for the default generator.
func RandomBelow(m *vm.Machine, source vm.Value, limit int) int {
	if limit <= 1 {
		return 0
	}
	if _, isRandom := vm.As[*generator](source); isRandom || source == nil {
		return int(generatorOf(m, source).sequence.Below(int64(limit)))
	}
	n := m.ToInt(m.Send(source, "rand", limit))
	if n < 0 {
		m.Raise("RangeError", "random number too small %d", n)
	}
	if n >= limit {
		m.Raise("RangeError", "random number too big %d", n)
	}
	return n
}

func randomBytes(c vm.Call) vm.Value {
	size := c.ToInt(c.Args[0])
	if size < 0 {
		c.Raise("ArgumentError", "negative string size (or size too big)")
	}
	c.CheckBytes(size)
	c.SpendBytes(size)
	bytes := generatorOf(c.Machine, c.Self).sequence.Bytes(size)
	return vm.NewEncoded(string(bytes), vm.Binary)
}

// kernelRand is more lenient than Random#rand: it drops the sign and the fraction of its limit.
func kernelRand(c vm.Call) vm.Value {
	g := generatorOf(c.Machine, nil)
	if bounds, ok := c.Arg(0).(*vm.Range); ok {
		return g.within(c, bounds)
	}
	if !vm.Truthy(c.Arg(0)) {
		return g.sequence.Float()
	}
	given := ToInteger(c.Machine, c.Args[0])
	limit := new(big.Int).Abs(Big(given))
	if limit.Sign() == 0 {
		return g.sequence.Float()
	}
	return g.below(c, vm.Integer(limit))
}

func randomNumber(c vm.Call) vm.Value {
	g := generatorOf(c.Machine, c.Self)
	if len(c.Args) == 0 {
		return g.sequence.Float()
	}
	var result vm.Value
	switch limit := c.Args[0].(type) {
	case int, *big.Int:
		result = g.below(c, limit)
	case *vm.Range:
		result = g.within(c, limit)
	case float64:
		if !isFinite(limit) || limit <= 0 {
			c.Refuse("a random float below %s", FloatText(limit))
		}
		result = g.sequence.Float() * limit
	default:
		c.Refuse("a random number below a value of the class %s", c.TypeName(limit))
	}
	if result == nil {
		c.Raise("ArgumentError", "invalid argument - %s", c.ToS(c.Args[0]))
	}
	return result
}

// below draws an integer from 0 to limit-1. It returns nil if that range is empty.
func (g *generator) below(c vm.Call, limit vm.Value) vm.Value {
	if asFloat(limit) <= 0 {
		return nil
	}
	if n, ok := limit.(int); ok {
		return int(g.sequence.Below(int64(n)))
	}
	reserveBits(c.Machine, 4*Big(limit).BitLen())
	return vm.Integer(g.sequence.BigBelow(Big(limit)))
}

// within draws a number of a range. It returns nil if the range is empty.
func (g *generator) within(c vm.Call, bounds *vm.Range) vm.Value {
	if !isNumber(bounds.From) || !isNumber(bounds.To) {
		c.Refuse("a random member of a range that is not between two numbers")
	}
	width := subtraction().apply(c, bounds.To, bounds.From)
	if x, ok := width.(float64); ok {
		if !isFinite(x) || x <= 0 {
			c.Refuse("a random float of a range that is empty or endless")
		}
		draw := g.sequence.InclusiveFloat
		if bounds.Exclusive {
			draw = g.sequence.Float
		}
		// The conversion keeps the compiler from fusing the two operations, which would round differently.
		return float64(draw()*x) + asFloat(bounds.From)
	}
	if !bounds.Exclusive {
		width = addition().apply(c, width, 1)
	}
	offset := g.below(c, width)
	if offset == nil {
		return nil
	}
	return addition().apply(c, bounds.From, offset)
}
