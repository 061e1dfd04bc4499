// Package digests holds Ruby's libraries of checksums, keyed hashes and random tokens.
package digests

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"maps"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns Digest, the digests of OpenSSL, the checksums of Zlib, and SecureRandom.
func Definitions() []vm.Definition {
	return slices.Concat(digestDefinitions(), openSSLDefinitions(), []vm.Definition{zlibDefinition(), secureRandomDefinition()})
}

// algorithm returns the hash function of a name, or nil.
func algorithm(name string) func() hash.Hash {
	switch name {
	case "MD5":
		return md5.New
	case "SHA1":
		return sha1.New
	case "SHA224":
		return sha256.New224
	case "SHA256":
		return sha256.New
	case "SHA384":
		return sha512.New384
	case "SHA512":
		return sha512.New
	}
	return nil
}

// digest holds the state of a checksum to which more data can be added.
type digest struct {
	name string
	sum  hash.Hash
}

func newDigest(name string) *digest { return &digest{name: name, sum: algorithm(name)()} }

// Copy lets dup and clone copy a digest. The standard hashes never fail to save or restore their state.
func (d *digest) Copy() any {
	copied := newDigest(d.name)
	state, _ := d.sum.(encoding.BinaryMarshaler).MarshalBinary()
	_ = copied.sum.(encoding.BinaryUnmarshaler).UnmarshalBinary(state)
	return copied
}

func feed(m *vm.Machine, sum hash.Hash, data vm.Value) {
	text := m.Text(data)
	m.SpendBytes(len(text))
	sum.Write([]byte(text))
}

// format is one way to write a sum.
type format func(sum []byte) vm.Value

func asBytes(sum []byte) vm.Value { return vm.NewEncoded(string(sum), vm.Binary) }
func asHex(sum []byte) vm.Value   { return vm.NewEncoded(hex.EncodeToString(sum), vm.ASCII) }
func asBase64(sum []byte) vm.Value {
	return vm.NewEncoded(base64.StdEncoding.EncodeToString(sum), vm.ASCII)
}

func digestDefinitions() []vm.Definition {
	// Real Ruby has these on two classes, so both tables need them.
	instance := instanceMethods()
	maps.Copy(instance, stateMethods())
	instance["initialize"] = vm.Func(0, 0, func(vm.Call) vm.Value { return nil })
	definitions := []vm.Definition{
		{Name: "Digest", IsModule: true, Functions: vm.Methods{
			"hexencode": vm.Func(1, 1, func(c vm.Call) vm.Value {
				text := c.Text(c.Args[0])
				c.CheckBytes(2 * len(text))
				c.SpendBytes(len(text))
				return asHex([]byte(text))
			}),
		}},
		{Name: "Digest::Instance", IsModule: true},
		{Name: "Digest::Class", Includes: []string{"Digest::Instance"}, Methods: instance, ClassMethods: classMethods()},
		{Name: "Digest::Base", Superclass: "Digest::Class", Methods: stateMethods()},
		{Name: "Digest::SHA2", Superclass: "Digest::Class", Methods: stateMethods(), Allocate: allocator("SHA256")},
		{Name: "Digest::SHA2", Methods: vm.Methods{"initialize": vm.Method(0, 1, initializeSHA2)}},
	}
	for name := range strings.FieldsSeq("MD5 SHA1 SHA256 SHA384 SHA512") {
		definitions = append(definitions, vm.Definition{Name: "Digest::" + name, Superclass: "Digest::Base", Allocate: allocator(name)})
	}
	return definitions
}

func allocator(name string) func(*vm.Class) vm.Value {
	return func(class *vm.Class) vm.Value { return vm.NewObject(class, newDigest(name)) }
}

func initializeSHA2(c vm.Call, d *digest) vm.Value {
	switch bits := c.Arg(0); {
	case len(c.Args) == 0:
	case bits == 256 || bits == 384 || bits == 512:
		*d = *newDigest("SHA" + c.ToS(bits))
	default:
		c.Raise("ArgumentError", "unsupported bit length: %s", c.Inspect(bits))
	}
	return nil
}

func classMethods() vm.Methods {
	// A subclass may have a digest of its own, as those of OpenSSL do.
	formatted := func(write format) vm.Builtin {
		return vm.Func(0, vm.Many, func(c vm.Call) vm.Value {
			sum := c.Send(c.Self, "digest", c.Args...)
			return write([]byte(c.Text(sum)))
		})
	}
	return vm.Methods{
		"digest": vm.Func(1, vm.Many, func(c vm.Call) vm.Value {
			data := c.ToString(c.Args[0])
			instance := c.Send(c.Self, "new", c.Args[1:]...)
			return c.Send(instance, "digest", data)
		}),
		"hexdigest":    formatted(asHex),
		"base64digest": formatted(asBase64),
		"file": vm.Func(1, vm.Many, func(c vm.Call) vm.Value {
			instance := c.Send(c.Self, "new", c.Args[1:]...)
			return c.Send(instance, "file", c.Args[0])
		}),
	}
}

// stateMethods are the methods that each kind of digest defines for itself.
func stateMethods() vm.Methods {
	return vm.Methods{
		"update <<": vm.Method(1, 1, func(c vm.Call, d *digest) vm.Value {
			feed(c.Machine, d.sum, c.Args[0])
			return c.Self
		}),
		"reset": vm.Method(0, 0, func(c vm.Call, d *digest) vm.Value {
			d.sum.Reset()
			return c.Self
		}),
		"digest_length":   vm.Method(0, 0, func(_ vm.Call, d *digest) vm.Value { return d.sum.Size() }),
		"block_length":    vm.Method(0, 0, func(_ vm.Call, d *digest) vm.Value { return d.sum.BlockSize() }),
		"initialize_copy": vm.Func(1, 1, func(c vm.Call) vm.Value { return c.Self }),
	}
}

// result returns a method that gives the sum so far. Given a string, it gives the sum of that string alone, and resets the digest.
func result(write format) vm.Builtin {
	return vm.Method(0, 1, func(c vm.Call, d *digest) vm.Value {
		if len(c.Args) == 0 {
			return write(d.sum.Sum(nil))
		}
		if c.Args[0] == nil {
			c.Refuse("the digest of nil")
		}
		d.sum.Reset()
		feed(c.Machine, d.sum, c.Args[0])
		return write(d.finish())
	})
}

func (d *digest) finish() []byte {
	sum := d.sum.Sum(nil)
	d.sum.Reset()
	return sum
}

// finalResult returns a method such as hexdigest!, which gives the sum so far and starts afresh.
func finalResult(write format) vm.Builtin {
	return vm.Method(0, 0, func(_ vm.Call, d *digest) vm.Value { return write(d.finish()) })
}

func instanceMethods() vm.Methods {
	return vm.Methods{
		"digest":        result(asBytes),
		"hexdigest":     result(asHex),
		"base64digest":  result(asBase64),
		"digest!":       finalResult(asBytes),
		"hexdigest!":    finalResult(asHex),
		"base64digest!": finalResult(asBase64),
		"to_s":          vm.Method(0, 0, func(_ vm.Call, d *digest) vm.Value { return asHex(d.sum.Sum(nil)) }),
		"length size":   vm.Method(0, 0, func(_ vm.Call, d *digest) vm.Value { return d.sum.Size() }),
		"new":           vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Send(c.Send(c.Self, "dup"), "reset") }),
		"inspect": vm.Method(0, 0, func(c vm.Call, d *digest) vm.Value {
			class := c.ClassName(c.ClassOf(c.Self))
			sum := hex.EncodeToString(d.sum.Sum(nil))
			return vm.NewEncoded("#<"+class+": "+sum+">", vm.Binary)
		}),
		"file": vm.Method(1, 1, func(c vm.Call, d *digest) vm.Value {
			content := c.Send(c.Class("File"), "binread", c.Args[0])
			feed(c.Machine, d.sum, content)
			return c.Self
		}),
		"==": vm.Method(1, 1, func(c vm.Call, d *digest) vm.Value {
			if other, ok := vm.As[*digest](c.Args[0]); ok {
				return slices.Equal(d.sum.Sum(nil), other.sum.Sum(nil))
			}
			text := c.TryString(c.Args[0])
			return text != nil && text.Text() == hex.EncodeToString(d.sum.Sum(nil))
		}),
	}
}
