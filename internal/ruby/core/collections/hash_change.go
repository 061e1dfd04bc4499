package collections

import (
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

func hashChanges() vm.Methods {
	selectEntries := keepEntries(true)
	rejectEntries := keepEntries(false)
	return vm.Methods{
		"[]= store": vm.Method(2, 2, func(c vm.Call, hash *vm.Hash) vm.Value {
			store(c, hash, c.Args[0], c.Args[1])
			return c.Args[1]
		}),
		"delete": vm.Method(1, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
			v, found := remove(c, hash, c.Args[0])
			if !found && c.Block != nil {
				return c.Yield(c.Block, c.Args[0])
			}
			return v
		}),
		"shift": vm.Method(0, 0, shiftEntry),
		"clear": vm.Method(0, 0, func(c vm.Call, hash *vm.Hash) vm.Value {
			c.Modify(hash)
			hash.Clear()
			return hash
		}),
		"replace initialize_copy": vm.Method(1, 1, replaceEntries),
		"rehash":                  vm.Method(0, 0, rehash),
		"merge! update":           vm.Method(0, vm.Many, update),
		"merge": vm.Method(0, vm.Many, func(c vm.Call, hash *vm.Hash) vm.Value {
			result := copyWithDefault(c, hash)
			result.SetClass(c.ClassOf(hash))
			return update(c, result)
		}),

		"select filter":   orSizedEnumerator(onCopy(selectEntries)),
		"reject":          orSizedEnumerator(onCopy(rejectEntries)),
		"select! filter!": orSizedEnumerator(vm.Method(0, 0, selectEntries)),
		"reject!":         orSizedEnumerator(vm.Method(0, 0, rejectEntries)),
		"keep_if":         orSizedEnumerator(returningSelf(vm.Method(0, 0, selectEntries))),
		"delete_if":       orSizedEnumerator(returningSelf(vm.Method(0, 0, rejectEntries))),
		"compact":         onCopy(compactEntries),
		"compact!":        vm.Method(0, 0, compactEntries),

		"transform_values":  orSizedEnumerator(onCopy(transformValues)),
		"transform_values!": orSizedEnumerator(vm.Method(0, 0, transformValues)),
		"transform_keys":    vm.Method(0, 1, transformKeys),
		"transform_keys!":   vm.Method(0, 1, transformKeysInPlace),
	}
}

func hashDefaults() vm.Methods {
	return vm.Methods{
		"initialize": vm.Method(0, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
			if c.Block != nil {
				c.CheckArity(len(c.Args), 0, 0)
			}
			setDefault(c, hash, c.Arg(0), c.Block)
			return hash
		}),
		"default": vm.Method(0, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
			if hash.DefaultProc != nil && len(c.Args) > 0 {
				return c.Yield(hash.DefaultProc, hash, c.Args[0])
			}
			return hash.Default
		}),
		"default=": vm.Method(1, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
			setDefault(c, hash, c.Args[0], nil)
			return c.Args[0]
		}),
		"default_proc": vm.Method(0, 0, func(_ vm.Call, hash *vm.Hash) vm.Value { return orNil(hash.DefaultProc, hash.DefaultProc != nil) }),
		"default_proc=": vm.Method(1, 1, func(c vm.Call, hash *vm.Hash) vm.Value {
			c.Modify(hash)
			setDefault(c, hash, nil, c.ToProc(c.Args[0]))
			return c.Args[0]
		}),
	}
}

func setDefault(c vm.Call, hash *vm.Hash, v vm.Value, block *vm.Proc) {
	c.Modify(hash)
	if block != nil && block.IsLambda {
		arity := block.Arity()
		// A negative arity, -n-1, stands for n or more arguments.
		acceptsTwo := arity == 2 || arity < 0 && arity >= -3
		if !acceptsTwo {
			c.Raise("TypeError", "default_proc takes two arguments (2 for %d)", max(arity, -arity-1))
		}
	}
	hash.Default = v
	hash.DefaultProc = block
}

func copyWithDefault(c vm.Call, hash *vm.Hash) *vm.Hash {
	copied := hash.Copy(c.Machine)
	copied.Default = hash.Default
	copied.DefaultProc = hash.DefaultProc
	return copied
}

// onCopy makes a method that changes a plain copy of its receiver, and returns the copy.
func onCopy(change func(c vm.Call, hash *vm.Hash) vm.Value) vm.Builtin {
	return vm.Method(0, 0, func(c vm.Call, hash *vm.Hash) vm.Value {
		copied := hash.Copy(c.Machine)
		change(c, copied)
		return copied
	})
}

func store(c vm.Call, hash *vm.Hash, key, v vm.Value) {
	c.Modify(hash)
	hash.Set(c.Machine, key, v)
}

func remove(c vm.Call, hash *vm.Hash, key vm.Value) (vm.Value, bool) {
	c.Modify(hash)
	return hash.Delete(c.Machine, key)
}

// removeListed removes a key that a walk through the hash has just given.
func removeListed(c vm.Call, hash *vm.Hash, key vm.Value) {
	_, found := remove(c, hash, key)
	if !found {
		c.Refuse("%s on a hash whose key was changed or deleted meanwhile", c.Name)
	}
}

// storeListed gives a new value to a key that a walk through the hash has just given.
func storeListed(c vm.Call, hash *vm.Hash, key, v vm.Value) {
	if !hash.Has(c.Machine, key) {
		c.Refuse("%s on a hash whose key was changed or deleted meanwhile", c.Name)
	}
	store(c, hash, key, v)
}

func shiftEntry(c vm.Call, hash *vm.Hash) vm.Value {
	c.Modify(hash)
	for key, v := range hash.All(c.Machine) {
		removeListed(c, hash, key)
		return vm.NewArray(key, v)
	}
	return c.Send(hash, "default", nil)
}

func replaceEntries(c vm.Call, hash *vm.Hash) vm.Value {
	c.Modify(hash)
	other := c.ToHash(c.Args[0])
	if other == hash {
		return hash
	}
	if hash.Iterating() {
		c.Refuse("replacing a hash during iteration")
	}
	setDefault(c, hash, other.Default, other.DefaultProc)
	hash.Replace(c.Machine, other)
	return hash
}

func rehash(c vm.Call, hash *vm.Hash) vm.Value {
	if hash.Iterating() {
		c.Raise("RuntimeError", "rehash during iteration")
	}
	c.Modify(hash)
	rebuilt := vm.NewHash()
	for key, v := range hash.All(c.Machine) {
		rebuilt.Set(c.Machine, key, v)
	}
	c.Modify(hash)
	hash.Replace(c.Machine, rebuilt)
	return hash
}

func update(c vm.Call, hash *vm.Hash) vm.Value {
	c.Modify(hash)
	for _, other := range c.Args {
		for key, v := range c.ToHash(other).All(c.Machine) {
			if c.Block != nil && hash.Has(c.Machine, key) {
				old, _ := hash.Get(c.Machine, key)
				v = c.Yield(c.Block, key, old, v)
			}
			store(c, hash, key, v)
		}
	}
	return hash
}

// removeEntries removes the entries that pass a test. It returns the hash, or nil if it removed no entry.
func removeEntries(c vm.Call, hash *vm.Hash, unwanted func(key, v vm.Value) bool) vm.Value {
	c.Modify(hash)
	before := hash.Len()
	for key, v := range hash.All(c.Machine) {
		if unwanted(key, v) {
			removeListed(c, hash, key)
		}
	}
	return orNil(hash, hash.Len() != before)
}

// keepEntries returns a function that keeps the entries for which the block's truthiness equals wanted.
func keepEntries(wanted bool) func(c vm.Call, hash *vm.Hash) vm.Value {
	return func(c vm.Call, hash *vm.Hash) vm.Value {
		isUnwanted := func(key, v vm.Value) bool { return vm.Truthy(c.Yield(c.Block, key, v)) != wanted }
		return removeEntries(c, hash, isUnwanted)
	}
}

func compactEntries(c vm.Call, hash *vm.Hash) vm.Value {
	return removeEntries(c, hash, func(_, v vm.Value) bool { return v == nil })
}

func transformValues(c vm.Call, hash *vm.Hash) vm.Value {
	c.Modify(hash)
	for key, v := range hash.All(c.Machine) {
		storeListed(c, hash, key, c.Yield(c.Block, v))
	}
	return hash
}

// renaming returns the function by which transform_keys finds a new key: it looks in the hash argument, or else calls the block.
func renaming(c vm.Call) func(key vm.Value) vm.Value {
	names := vm.NewHash()
	if len(c.Args) > 0 {
		names = c.ToHash(c.Args[0])
	}
	return func(key vm.Value) vm.Value {
		if renamed, found := names.Get(c.Machine, key); found {
			return renamed
		}
		if c.Block == nil {
			return key
		}
		return c.Yield(c.Block, key)
	}
}

func transformKeys(c vm.Call, hash *vm.Hash) vm.Value {
	if len(c.Args) == 0 && c.Block == nil {
		return enumeratorOf(c, receiverSize)
	}
	rename := renaming(c)
	result := vm.NewHash()
	for key, v := range hash.All(c.Machine) {
		result.Set(c.Machine, rename(key), v)
	}
	return result
}

func transformKeysInPlace(c vm.Call, hash *vm.Hash) vm.Value {
	if len(c.Args) == 0 && c.Block == nil {
		return enumeratorOf(c, receiverSize)
	}
	rename := renaming(c)
	c.Modify(hash)
	written := vm.NewHash()
	for key, v := range hash.Copy(c.Machine).All(c.Machine) {
		renamed := rename(key)
		// An old key stays if an earlier entry was renamed to it.
		if !written.Has(c.Machine, key) {
			remove(c, hash, key)
		}
		store(c, hash, renamed, v)
		addKey(c, written, renamed)
	}
	return hash
}
