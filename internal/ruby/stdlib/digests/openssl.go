package digests

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"hash"
	"math"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func openSSLDefinitions() []vm.Definition {
	definitions := []vm.Definition{
		{Name: "OpenSSL", IsModule: true},
		{Name: "OpenSSL::OpenSSLError", Superclass: "StandardError"},
		{Name: "OpenSSL::Digest", Superclass: "Digest::Class", Methods: stateMethods()},
		{
			Name: "OpenSSL::Digest",
			Methods: vm.Methods{
				"initialize": vm.Func(1, 2, func(c vm.Call) vm.Value { return startDigest(c, algorithmName(c, c.Args[0]), c.Arg(1)) }),
				"name":       vm.Method(0, 0, func(_ vm.Call, d *digest) vm.Value { return vm.NewEncoded(d.name, vm.Binary) }),
			},
			ClassMethods: vm.Methods{
				"digest": vm.Func(2, 2, func(c vm.Call) vm.Value {
					name := algorithmName(c, c.Args[0])
					return asBytes(sumOf(c, name, c.Args[1]))
				}),
			},
		},
		hmacDefinition(),
		{Name: "OpenSSL::KDF", IsModule: true, Functions: vm.Methods{"pbkdf2_hmac": vm.Func(1, 2, deriveKeyByKeywords)}},
		{Name: "OpenSSL::PKCS5", IsModule: true, Functions: vm.Methods{
			"pbkdf2_hmac": vm.Func(5, 5, func(c vm.Call) vm.Value {
				return deriveKey(c, c.Args[1], c.Args[2], c.Args[3], c.Args[4])
			}),
			"pbkdf2_hmac_sha1": vm.Func(4, 4, func(c vm.Call) vm.Value {
				return deriveKey(c, c.Args[1], c.Args[2], c.Args[3], vm.NewString("SHA1"))
			}),
		}},
	}
	for name := range strings.FieldsSeq("MD5 SHA1 SHA224 SHA256 SHA384 SHA512") {
		definitions = append(definitions, vm.Definition{
			Name: "OpenSSL::Digest::" + name, Superclass: "OpenSSL::Digest",
			Methods: vm.Methods{"initialize": vm.Func(0, 1, func(c vm.Call) vm.Value { return startDigest(c, name, c.Arg(0)) })},
			ClassMethods: vm.Methods{
				"digest":    vm.Func(1, 1, func(c vm.Call) vm.Value { return asBytes(sumOf(c, name, c.Args[0])) }),
				"hexdigest": vm.Func(1, 1, func(c vm.Call) vm.Value { return asHex(sumOf(c, name, c.Args[0])) }),
			},
		})
	}
	return definitions
}

// algorithmName reads an argument that is the name of a hash function, or an OpenSSL::Digest.
func algorithmName(c vm.Call, v vm.Value) string {
	if d, ok := vm.As[*digest](v); ok && c.IsA(v, c.Class("OpenSSL::Digest")) {
		return d.name
	}
	text, ok := v.(*vm.String)
	if !ok {
		c.Raise("TypeError", "wrong argument type %s (expected OpenSSL/Digest)", c.TypeName(v))
	}
	name := strings.ToUpper(text.Text())
	if !text.IsASCII() || algorithm(name) == nil {
		c.Refuse("the digest %s", c.Inspect(v))
	}
	return name
}

func startDigest(c vm.Call, name string, data vm.Value) vm.Value {
	d := newDigest(name)
	if data != nil {
		feed(c.Machine, d.sum, data)
	}
	c.Self.(*vm.Object).Native = d
	return nil
}

func sumOf(c vm.Call, name string, data vm.Value) []byte {
	d := newDigest(name)
	feed(c.Machine, d.sum, data)
	return d.finish()
}

// hmacState is the Native of an OpenSSL::HMAC.
type hmacState struct{ sum hash.Hash }

func newHMACState(c vm.Call, key, function vm.Value) *hmacState {
	text := c.Text(key)
	c.SpendBytes(len(text))
	newHash := algorithm(algorithmName(c, function))
	return &hmacState{hmac.New(newHash, []byte(text))}
}

func hmacDefinition() vm.Definition {
	atOnce := func(write format) vm.Builtin {
		return vm.Func(3, 3, func(c vm.Call) vm.Value {
			k := newHMACState(c, c.Args[1], c.Args[0])
			feed(c.Machine, k.sum, c.Args[2])
			return write(k.sum.Sum(nil))
		})
	}
	soFar := func(write format) vm.Builtin {
		return vm.Method(0, 0, func(_ vm.Call, k *hmacState) vm.Value { return write(k.sum.Sum(nil)) })
	}
	// Unlike Digest, OpenSSL gives its hexadecimal digits as bytes.
	asBinaryHex := func(sum []byte) vm.Value { return vm.NewEncoded(asHex(sum).(*vm.String).Text(), vm.Binary) }
	return vm.Definition{
		Name:         "OpenSSL::HMAC",
		ClassMethods: vm.Methods{"digest": atOnce(asBytes), "hexdigest": atOnce(asBinaryHex), "base64digest": atOnce(asBase64)},
		Methods: vm.Methods{
			"initialize": vm.Func(2, 2, func(c vm.Call) vm.Value {
				c.Self.(*vm.Object).Native = newHMACState(c, c.Args[0], c.Args[1])
				return nil
			}),
			"update <<": vm.Method(1, 1, func(c vm.Call, k *hmacState) vm.Value {
				feed(c.Machine, k.sum, c.Args[0])
				return c.Self
			}),
			"reset": vm.Method(0, 0, func(c vm.Call, k *hmacState) vm.Value {
				k.sum.Reset()
				return c.Self
			}),
			"digest":                 soFar(asBytes),
			"hexdigest to_s inspect": soFar(asBinaryHex),
			"base64digest":           soFar(asBase64),
		},
	}
}

func deriveKeyByKeywords(c vm.Call) vm.Value {
	names := []string{"salt", "iterations", "length", "hash"}
	options := c.Options(names...)
	c.CheckArity(len(c.Args), 1, 1)
	if len(options) < len(names) {
		c.Raise("ArgumentError", "missing keyword")
	}
	return deriveKey(c, options["salt"], options["iterations"], options["length"], options["hash"])
}

// deriveKey is PBKDF2 of the first argument.
func deriveKey(c vm.Call, salt, iterations, length, function vm.Value) vm.Value {
	// Go's function cannot be interrupted, so one call is held to a few seconds.
	const maxRounds = 10_000_000
	password := c.Text(c.Args[0])
	saltText := c.Text(salt)
	rounds := c.ToInt(iterations)
	size := c.ToInt(length)
	newHash := algorithm(algorithmName(c, function))
	if rounds < 1 || rounds > maxRounds || size < 1 || size > math.MaxUint16 {
		c.Refuse("PBKDF2 with %d iterations and a length of %d", rounds, size)
	}
	blocks := 1 + (size-1)/newHash().Size()
	if rounds > maxRounds/blocks {
		c.Refuse("PBKDF2 with more than %d rounds", maxRounds)
	}
	c.Spend(rounds * blocks)
	c.SpendBytes(len(password) + blocks*len(saltText))
	key, err := pbkdf2.Key(newHash, password, []byte(saltText), rounds, size)
	if err != nil {
		c.Refuse("this PBKDF2: %v", err)
	}
	return asBytes(key)
}
