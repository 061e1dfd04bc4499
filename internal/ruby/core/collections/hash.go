package collections

import (
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func hashDefinition() vm.Definition {
	return vm.Definition{
		Name: "Hash",
		ClassMethods: vm.Methods{
			"[]": vm.Method(0, vm.Many, func(c vm.Call, class *vm.Class) vm.Value {
				hash := hashOfArguments(c)
				hash.SetClass(class)
				return hash
			}),
			"try_convert": vm.Func(1, 1, func(c vm.Call) vm.Value {
				hash := c.TryHash(c.Args[0])
				return orNil(hash, hash != nil)
			}),
		},
		Methods: merged(hashLookups(), hashWalks(), hashComparisons(), hashChanges(), hashDefaults()),
	}
}

func hashLookups() vm.Methods {
	return vm.Methods{
		"[]": vm.Method(1, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
			return lookUp(c, hash, c.Args[0])
		}).OrWithText(lookUpText),
		"dig": vm.Method(1, vm.Many, func(c vm.Call, hash *vm.Hash) vm.Value {
			return digInto(c, lookUp(c, hash, c.Args[0]))
		}),
		"key? has_key? include? member?": vm.Method(1, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
			return hash.Has(c.Machine, c.Args[0])
		}).OrWithText(hasText),
		"size length":          vm.Method(0, 0, func(_ vm.Call, hash *vm.Hash) vm.Value { return hash.Len() }),
		"empty?":               vm.Method(0, 0, func(_ vm.Call, hash *vm.Hash) vm.Value { return hash.Len() == 0 }),
		"compare_by_identity?": vm.Func(0, 0, func(vm.Call) vm.Value { return false }),
		"fetch": vm.Method(1, 2, func(c vm.Call, hash *vm.Hash) vm.Value {
			if len(c.Args) == 2 && c.Block == nil && !hash.Has(c.Machine, c.Args[0]) {
				return c.Args[1]
			}
			return fetchKey(c, hash, c.Args[0])
		}),
		"fetch_values": forEachKey(fetchKey),
		"values_at":    forEachKey(lookUp),
		"slice": vm.Method(0, vm.Many, func(c vm.Call, hash *vm.Hash) vm.Value {
			part := vm.NewHash()
			for _, key := range c.Args {
				if v, found := hash.Get(c.Machine, key); found {
					part.Set(c.Machine, key, v)
				}
			}
			return part
		}),
		"except": vm.Method(0, vm.Many, func(c vm.Call, hash *vm.Hash) vm.Value {
			rest := hash.Copy(c.Machine)
			for _, key := range c.Args {
				rest.Delete(c.Machine, key)
			}
			return rest
		}),
		"value? has_value?": vm.Method(1, 1, func(c vm.Call, hash *vm.Hash) vm.Value { return entryOfValue(c, hash) != nil }),
		"rassoc":            vm.Method(1, 1, entryOfValue),
		"key": vm.Method(1, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
			if entry, found := entryOfValue(c, hash).(*vm.Array); found {
				return entry.Items[0]
			}
			return nil
		}),
		"assoc": vm.Method(1, 1, entryOfKey),
		"to_proc": vm.Method(0, 0, func(c vm.Call, hash *vm.Hash) vm.Value {
			return vm.NewLambda(1, func(given vm.Arguments) vm.Value {
				c.CheckArity(len(given.Args), 1, 1)
				return lookUp(c, hash, given.Args[0])
			})
		}),
	}
}

func hashWalks() vm.Methods {
	return vm.Methods{
		"each each_pair":   orSizedEnumerator(vm.Method(0, 0, eachPair)),
		"each_key":         orSizedEnumerator(vm.Method(0, 0, eachKey)),
		"each_value":       orSizedEnumerator(sequenceMethod(ownValues, 0, 0, yieldEach)),
		"keys":             vm.Method(0, 0, func(c vm.Call, hash *vm.Hash) vm.Value { return vm.NewArray(hash.Keys(c.Machine)...) }),
		"values":           sequenceMethod(ownValues, 0, 0, toArray),
		"to_a":             sequenceMethod(ownPairs, 0, 0, toArray),
		"to_hash":          vm.Func(0, 0, returnsSelf),
		"deconstruct_keys": vm.Func(1, 1, returnsSelf),
		"to_h":             vm.Method(0, 0, hashToHash),
		"inspect to_s":     vm.Method(0, 0, inspectHash),
		"any?": vm.Method(0, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
			if len(c.Args) == 0 && c.Block == nil {
				return hash.Len() > 0
			}
			if len(c.Args) == 0 && needsSeveral(c.Block) {
				c.Refuse("any? with a lambda that takes several values")
			}
			return hasAny(c, ownPairs(c))
		}),
		"invert": vm.Method(0, 0, func(c vm.Call, hash *vm.Hash) vm.Value {
			inverse := vm.NewHash()
			for key, v := range hash.All(c.Machine) {
				inverse.Set(c.Machine, v, key)
			}
			return inverse
		}),
		"flatten": sequenceMethod(ownPairs, 0, 1, func(c vm.Call, pairs sequence) vm.Value {
			depth := 1
			if len(c.Args) > 0 {
				depth = c.ToInt(c.Args[0])
			}
			flat, _ := flatten(c, gather(c, pairs), depth)
			return flat
		}),
	}
}

func hashComparisons() vm.Methods {
	inclusion := func(holds func(c vm.Call, a, b *vm.Hash) bool) vm.Builtin {
		return vm.Method(1, 1, func(c vm.Call, hash *vm.Hash) vm.Value { return holds(c, hash, c.ToHash(c.Args[0])) })
	}
	return vm.Methods{
		"hash": vm.Func(0, 0, hashCode),
		"==":   comparingHashes((*vm.Machine).Equal),
		"eql?": comparingHashes((*vm.Machine).Eql),
		"<=":   inclusion(func(c vm.Call, a, b *vm.Hash) bool { return isWithin(c, a, b, (*vm.Machine).Equal) }),
		">=":   inclusion(func(c vm.Call, a, b *vm.Hash) bool { return isWithin(c, b, a, (*vm.Machine).Equal) }),
		"<": inclusion(func(c vm.Call, a, b *vm.Hash) bool {
			return a.Len() < b.Len() && isWithin(c, a, b, (*vm.Machine).Equal)
		}),
		">": inclusion(func(c vm.Call, a, b *vm.Hash) bool {
			return b.Len() < a.Len() && isWithin(c, b, a, (*vm.Machine).Equal)
		}),
	}
}

func ownPairs(c vm.Call) sequence { return pairsOf(c.Machine, c.Self.(*vm.Hash)) }

func ownValues(c vm.Call) sequence {
	return func(yield func(element) bool) {
		for _, v := range c.Self.(*vm.Hash).All(c.Machine) {
			if !yield(element{value: v}) {
				return
			}
		}
	}
}

func eachPair(c vm.Call, hash *vm.Hash) vm.Value {
	if !c.Block.Spreads() {
		return yieldEach(c, ownPairs(c))
	}
	// The block would take each pair apart at once, so no array is made for the pair.
	for key, v := range hash.All(c.Machine) {
		c.Yield(c.Block, key, v)
	}
	return c.Self
}

func eachKey(c vm.Call, hash *vm.Hash) vm.Value {
	for key := range hash.AllKeys(c.Machine) {
		c.Yield(c.Block, key)
	}
	return c.Self
}

func hashOfArguments(c vm.Call) *vm.Hash {
	if len(c.Args) == 1 {
		if other := c.TryHash(c.Args[0]); other != nil {
			return other.Copy(c.Machine)
		}
		if pairs := c.TryArray(c.Args[0]); pairs != nil {
			return hashOfPairs(c, pairs)
		}
	}
	if len(c.Args)%2 != 0 {
		c.Raise("ArgumentError", "odd number of arguments for Hash")
	}
	hash := vm.NewHash()
	for i := 0; i < len(c.Args); i += 2 {
		hash.Set(c.Machine, c.Args[i], c.Args[i+1])
	}
	return hash
}

func hashOfPairs(c vm.Call, pairs *vm.Array) *vm.Hash {
	hash := vm.NewHash()
	for i := 0; i < len(pairs.Items); i++ {
		item := pairs.Items[i]
		pair := c.TryArray(item)
		if pair == nil {
			c.Raise("ArgumentError", "wrong element type %s at %d (expected array)", c.TypeName(item), i)
		}
		if len(pair.Items) < 1 || len(pair.Items) > 2 {
			c.Raise("ArgumentError", "invalid number of elements (%d for 1..2)", len(pair.Items))
		}
		hash.Set(c.Machine, pair.Items[0], itemAt(pair, 1))
	}
	return hash
}

// lookUp returns the value of a key, or else the default.
func lookUp(c vm.Call, hash *vm.Hash, key vm.Value) vm.Value {
	if v, found := hash.Get(c.Machine, key); found {
		return v
	}
	return c.Send(hash, "default", key)
}

// lookUpText is lookUp, unless Ruby code may have to give a default, and so needs the key as a string.
func lookUpText(m *vm.Machine, self vm.Value, key string) (vm.Value, bool) {
	hash, ok := self.(*vm.Hash)
	if !ok {
		return nil, false
	}
	if v, found := hash.GetText(key); found {
		return v, true
	}
	return hash.Default, hash.DefaultProc == nil && m.IsBuiltinMethod(hash, "default")
}

func hasText(_ *vm.Machine, self vm.Value, key string) (vm.Value, bool) {
	hash, ok := self.(*vm.Hash)
	if !ok {
		return nil, false
	}
	_, found := hash.GetText(key)
	return found, true
}

func fetchKey(c vm.Call, hash *vm.Hash, key vm.Value) vm.Value {
	if v, found := hash.Get(c.Machine, key); found {
		return v
	}
	if c.Block != nil {
		return c.Yield(c.Block, key)
	}
	// Ruby cuts a longer key short in its message.
	const longestKey = 65
	shown := []rune(c.Inspect(key))
	if len(shown) > longestKey {
		shown = append(shown[:longestKey-len("...")], []rune("...")...)
	}
	exception := c.NewException("KeyError", "key not found: "+string(shown))
	vm.SetDetail(exception, "receiver", hash)
	vm.SetDetail(exception, "key", key)
	c.RaiseException(exception)
	return nil
}

// forEachKey makes a method that gives a value for each of its arguments.
func forEachKey(read func(c vm.Call, hash *vm.Hash, key vm.Value) vm.Value) vm.Builtin {
	return vm.Method(0, vm.Many, func(c vm.Call, hash *vm.Hash) vm.Value {
		values := vm.NewArray()
		for _, key := range c.Args {
			push(c, values, read(c, hash, key))
		}
		return values
	})
}

func entryOfValue(c vm.Call, hash *vm.Hash) vm.Value {
	for key, v := range hash.All(c.Machine) {
		if c.Equal(v, c.Args[0]) {
			return vm.NewArray(key, v)
		}
	}
	return nil
}

func entryOfKey(c vm.Call, hash *vm.Hash) vm.Value {
	if v, found := hash.Get(c.Machine, c.Args[0]); found {
		return vm.NewArray(c.Args[0], v)
	}
	for key := range hash.AllKeys(c.Machine) {
		if c.Equal(c.Args[0], key) {
			c.Refuse("assoc with a key that is == to one of the hash, but not eql?")
		}
	}
	return nil
}

func hashToHash(c vm.Call, hash *vm.Hash) vm.Value {
	if c.Block != nil {
		return mapEntries(c, hash)
	}
	if c.ClassOf(hash) == c.Class("Hash") {
		return hash
	}
	return copyWithDefault(c, hash)
}

// mapEntries is to_h with a block.
func mapEntries(c vm.Call, hash *vm.Hash) *vm.Hash {
	result := vm.NewHash()
	for key, v := range hash.All(c.Machine) {
		setPair(c, result, c.Yield(c.Block, key, v), 0)
	}
	return result
}

func comparingHashes(same equality) vm.Builtin {
	return vm.Method(1, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
		other, ok := c.Args[0].(*vm.Hash)
		if !ok {
			return equalsByConversion(c, "to_hash")
		}
		return sameEntries(c, hash, other, same)
	})
}

// sameEntries compares two hashes. With recursive hashes, a pair that is already being compared counts as equal.
func sameEntries(c vm.Call, a, b *vm.Hash, same equality) bool {
	if a == b || a.Len() != b.Len() {
		return a == b
	}
	equal := true
	c.Visit(c.Name, a, b, func() { equal = isWithin(c, a, b, same) })
	return equal
}

// isWithin reports whether every entry of part is in whole too.
func isWithin(c vm.Call, part, whole *vm.Hash, same equality) bool {
	if part.Len() > whole.Len() {
		return false
	}
	for key, v := range part.All(c.Machine) {
		other, found := whole.Get(c.Machine, key)
		if !found || !same(c.Machine, v, other) {
			return false
		}
	}
	return true
}
