package stdlib

import (
	"cmp"
	"crypto/md5"
	"crypto/sha256"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyrand"
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

const (
	decimalDigits = "0123456789"
	lowerLetters  = "abcdefghijklmnopqrstuvwxyz"
	upperLetters  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func randomFunctions(r release) []function.Function {
	const (
		numberDoc = "Returns an integer from 0 to below a limit, always the same for a seed."
		stringDoc = "Returns a string of random characters, always the same for a node and a seed."
		rotateDoc = "Rotates an array or string by a random distance, always the same for a node and a seed."
		sequence  = "Variant[Array, String] $sequence"
	)
	return slices.Concat([]function.Function{
		legacy("shuffle", sequence+ignored, "Returns an array or string in an order that changes with every compile.",
			func(c *function.Call) (value.Value, error) {
				return rearranged(c.Args[0], func(a value.Array) { rand.Shuffle(len(a), func(i, j int) { a[i], a[j] = a[j], a[i] }) }), nil
			}),
	},
		r.namespaced(r.since(5, 0, function.Define("seeded_rand_string", "Integer[1] $length, String $seed, String[2] $characters?",
			"Returns a string of random characters, always the same for a seed.", seededString))...),
		r.before(9, 0,
			legacy("seeded_rand", "Variant[Integer, String] $limit, String $seed", numberDoc, func(c *function.Call) (value.Value, error) {
				n, err := seededNumber(c)
				if err == nil && !r.atLeast(6, 6) {
					n = value.String(n.String())
				}
				return n, err
			}),
			legacy("fqdn_rand_string", "Variant[Integer, String] $length, String $characters?, Any *$seeds", stringDoc, nodeString)),
		r.namespaced(r.since(9, 0,
			function.Define("seeded_rand", "Integer[1] $limit, String $seed", numberDoc, seededNumber),
			function.Define("fqdn_rand_string", "Integer[1] $length, Optional[String] $characters?, Any *$seeds", stringDoc, nodeString))...),
		r.before(9, 4, legacy("fqdn_rotate", sequence+", Any *$seeds", rotateDoc,
			func(c *function.Call) (value.Value, error) {
				if r.atLeast(9, 0) {
					return rotate(c, fact(c, "networking", "fqdn")), nil
				}
				return rotate(c, variable(c, "::fqdn")), nil
			})),
		r.namespaced(r.since(9, 4, function.Define("fqdn_rotate", sequence+", Variant[Integer, String] *$seeds", rotateDoc,
			func(c *function.Call) (value.Value, error) { return rotate(c, fact(c, "networking", "fqdn")), nil }))...),
	)
}

func seededByMD5(seed string) *rubyrand.Random {
	digest := md5.Sum([]byte(seed))
	return rubyrand.New(new(big.Int).SetBytes(digest[:]))
}

// positiveInteger reads the first argument, which may be written as a string.
func positiveInteger(c *function.Call) (int64, error) {
	n, err := toInteger(c, c.Args[0])
	if err != nil || n < 1 || !isInteger(c.Args[0]) {
		return 0, needs(c, "an integer of at least 1", c.Args[0])
	}
	return n, nil
}

func seededNumber(c *function.Call) (value.Value, error) {
	limit, err := positiveInteger(c)
	if err != nil {
		return nil, err
	}
	return value.Integer(seededByMD5(c.Text(1)).Below(limit)), nil
}

// drawString makes a string as long as the first argument says, of the characters that draw picks.
func drawString(c *function.Call, characters string, draw func(position, choices int64) (int64, error)) (value.Value, error) {
	length, err := positiveInteger(c)
	if err = cmp.Or(err, checkSize(c, int(min(length, math.MaxInt32)), 1)); err != nil {
		return nil, err
	}
	choices := []rune(characters)
	var out strings.Builder
	for position := range length {
		choice, err := draw(position, int64(len(choices)))
		if err = cmp.Or(err, c.Scope.Spend(1)); err != nil {
			return nil, err
		}
		out.WriteRune(choices[choice])
	}
	return value.String(out.String()), nil
}

func seededString(c *function.Call) (value.Value, error) {
	digest := sha256.Sum256([]byte(c.Text(1)))
	random := rubyrand.New(new(big.Int).SetBytes(digest[:]))
	return drawString(c, cmp.Or(c.Text(2), decimalDigits+lowerLetters+upperLetters),
		func(_, choices int64) (int64, error) { return random.Below(choices), nil })
}

func nodeString(c *function.Call) (value.Value, error) {
	// Each character seeds a new generator, which costs about this many steps.
	const seedingSteps = 100
	seeds := c.Args[min(2, len(c.Args)):]
	return drawString(c, cmp.Or(c.Text(1), decimalDigits+upperLetters+lowerLetters), func(position, choices int64) (int64, error) {
		seed := rubytext.Join(slices.Concat(seeds, value.Array{value.Integer(position + 1)}), ":")
		drawn, err := c.Scope.Call(c.Pos, "fqdn_rand", value.Array{value.Integer(choices), value.String(seed)}, nil)
		choice, _ := drawn.(value.Integer)
		return int64(choice), cmp.Or(err, c.Scope.Spend(seedingSteps))
	})
}

func rotate(c *function.Call, fqdn value.Value) value.Value {
	return rearranged(c.Args[0], func(elements value.Array) {
		if len(elements) > 1 {
			distance := seededByMD5(rubytext.Join(value.Array{fqdn, c.Args[1:]}, ":")).Below(int64(len(elements)))
			copy(elements, slices.Concat(elements[distance:], elements[:distance]))
		}
	})
}
