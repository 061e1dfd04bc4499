package digests

import (
	"crypto/rand"
	"encoding/base64"
	"math/big"

	"github.com/google/uuid"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func secureRandomDefinition() vm.Definition {
	token := func(write format) vm.Builtin {
		return vm.Func(0, 1, func(c vm.Call) vm.Value { return write(randomBytes(c)) })
	}
	return vm.Definition{Name: "SecureRandom", IsModule: true, ClassMethods: vm.Methods{
		"random_bytes": token(asBytes),
		"bytes":        vm.Func(1, 1, func(c vm.Call) vm.Value { return asBytes(randomBytes(c)) }),
		"hex":          token(asHex),
		"base64":       token(asBase64),
		"uuid":         vm.Func(0, 0, newUUID),
		"urlsafe_base64": vm.Func(0, 2, func(c vm.Call) vm.Value {
			encoding := base64.RawURLEncoding
			if vm.Truthy(c.Arg(1)) {
				encoding = base64.URLEncoding
			}
			return vm.NewEncoded(encoding.EncodeToString(randomBytes(c)), vm.ASCII)
		}),
		"alphanumeric": vm.Func(0, 1, func(c vm.Call) vm.Value {
			const characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
			text := make([]byte, tokenLength(c))
			for i := range text {
				text[i] = characters[randomBelow(len(characters))]
			}
			return vm.NewEncoded(string(text), vm.ASCII)
		}),
		"random_number rand": vm.Func(0, 1, randomNumber),
	}}
}

func newUUID(c vm.Call) vm.Value {
	c.BeforeChance()
	return vm.NewEncoded(uuid.NewString(), vm.ASCII)
}

func tokenLength(c vm.Call) int {
	c.BeforeChance()
	const usual = 16
	if c.Arg(0) == nil {
		return usual
	}
	length, ok := c.Args[0].(int)
	if !ok || length < 0 {
		c.Refuse("SecureRandom.%s with this length", c.Name)
	}
	c.CheckLength(length)
	c.Spend(length)
	return length
}

// randomBytes has no error to handle, since Go ends the program if the system gives no randomness.
func randomBytes(c vm.Call) []byte {
	data := make([]byte, tokenLength(c))
	_, _ = rand.Read(data)
	return data
}

func randomBelow(limit int) int {
	number, _ := rand.Int(rand.Reader, big.NewInt(int64(limit)))
	return int(number.Int64())
}

func randomNumber(c vm.Call) vm.Value {
	c.BeforeChance()
	if len(c.Args) == 0 {
		const fractions = 1 << 53
		number, _ := rand.Int(rand.Reader, big.NewInt(fractions))
		return float64(number.Int64()) / fractions
	}
	limit, ok := c.Args[0].(int)
	if !ok || limit < 1 {
		c.Refuse("SecureRandom.%s of what is no positive integer", c.Name)
	}
	return randomBelow(limit)
}
