package vm

import (
	"cmp"
	"hash/fnv"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// Modify must be called before an object is changed. It raises FrozenError for a frozen one.
func (m *Machine) Modify(v Value) {
	header := HeaderOf(v)
	if header == nil || header.Frozen {
		m.raiseFrozen(v)
	}
	if header.Watcher != nil {
		header.Watcher.Owner.Modified()
	}
}

func (m *Machine) raiseFrozen(v Value) {
	// An inspect that changes its receiver would come back here without end.
	shown := " ..."
	m.Visit("frozen", v, nil, func() { shown = m.Inspect(v) })
	m.raiseFrozenAs(v, m.ClassName(m.lookupClass(v)), shown)
}

func (m *Machine) raiseFrozenAs(v Value, kind, shown string) {
	exception := m.NewException("FrozenError", "can't modify frozen "+kind+": "+shown)
	SetDetail(exception, "receiver", v)
	m.RaiseException(exception)
}

// Stringify converts v as interpolation does. A string is returned as it is.
func (m *Machine) Stringify(v Value) *String {
	switch v := v.(type) {
	case *String:
		return v
	case int:
		return NewEncoded(strconv.Itoa(v), ASCII)
	case Symbol:
		return NewString(string(v))
	}
	if text, ok := m.Send(v, "to_s").(*String); ok {
		return text
	}
	return NewString(m.plainToS(v))
}

// ToS returns the text that interpolation gives for v.
func (m *Machine) ToS(v Value) string { return m.Stringify(v).text }

// Inspect calls inspect on v.
func (m *Machine) Inspect(v Value) string { return m.ToS(m.Send(v, "inspect")) }

// TypeName names v as messages about conversions do: nil, true and false by themselves, and all else by class.
func (m *Machine) TypeName(v Value) string {
	switch v := v.(type) {
	case nil:
		return "nil"
	case bool:
		return strconv.FormatBool(v)
	}
	return m.ClassName(m.ClassOf(v))
}

// tryConvert calls a conversion method if v has it. The result is nil if v lacks the method, or if the method returns nil.
func tryConvert[T hasHeader](m *Machine, v Value, class, name string) T {
	if typed, ok := v.(T); ok {
		return typed
	}
	result, _ := m.TrySend(v, name)
	typed, ok := result.(T)
	if !ok && result != nil {
		m.raiseBadConversion(v, result, class, name)
	}
	return typed
}

func (m *Machine) raiseBadConversion(v, result Value, class, name string) {
	from := m.ClassName(m.ClassOf(v))
	resultClass := m.ClassName(m.ClassOf(result))
	m.Raise("TypeError", "can't convert %s to %s (%s#%s gives %s)", from, class, from, name, resultClass)
}

// mustConvert calls a conversion method, and raises TypeError if v lacks it or it gives another class.
func mustConvert[T hasHeader](m *Machine, v Value, class, name string) T {
	if typed, ok := v.(T); ok {
		return typed
	}
	result, found := m.TrySend(v, name)
	if !found {
		m.Raise("TypeError", "no implicit conversion of %s into %s", m.TypeName(v), class)
	}
	typed, ok := result.(T)
	if !ok {
		m.raiseBadConversion(v, result, class, name)
	}
	return typed
}

// TryString converts v by to_str, or returns nil.
func (m *Machine) TryString(v Value) *String { return tryConvert[*String](m, v, "String", "to_str") }

// TryArray converts v by to_ary, or returns nil.
func (m *Machine) TryArray(v Value) *Array { return tryConvert[*Array](m, v, "Array", "to_ary") }

// TryHash converts v by to_hash, or returns nil.
func (m *Machine) TryHash(v Value) *Hash { return tryConvert[*Hash](m, v, "Hash", "to_hash") }

// ToString converts v by to_str, or raises TypeError.
func (m *Machine) ToString(v Value) *String { return mustConvert[*String](m, v, "String", "to_str") }

// ToArray converts v by to_ary, or raises TypeError.
func (m *Machine) ToArray(v Value) *Array { return mustConvert[*Array](m, v, "Array", "to_ary") }

// ToHash converts v by to_hash, or raises TypeError.
func (m *Machine) ToHash(v Value) *Hash { return mustConvert[*Hash](m, v, "Hash", "to_hash") }

// Text is ToString for a caller that wants only the bytes.
func (m *Machine) Text(v Value) string { return m.ToString(v).text }

// ToName converts a symbol or a string that names a method, a variable or a constant.
func (m *Machine) ToName(v Value) string {
	if name, ok := v.(Symbol); ok {
		return string(name)
	}
	text := m.TryString(v)
	if text == nil {
		m.Raise("TypeError", "%s is not a symbol nor a string", m.Inspect(v))
	}
	return text.text
}

// ToInt converts an argument that is a count or an index, by to_int.
func (m *Machine) ToInt(v Value) int {
	switch v := v.(type) {
	case int:
		return v
	case nil:
		m.Raise("TypeError", "no implicit conversion from nil to integer")
	case *big.Int:
		m.Raise("RangeError", "bignum too big to convert into `long'")
	case float64:
		if math.IsNaN(v) || v >= math.MaxInt64 || v < math.MinInt64 {
			m.Refuse("a float that is out of the range of an integer argument")
		}
		return int(v)
	}
	result, found := m.TrySend(v, "to_int")
	if !found {
		m.Raise("TypeError", "no implicit conversion of %s into Integer", m.TypeName(v))
	}
	if !m.IsA(result, m.core.integer) {
		m.raiseBadConversion(v, result, "Integer", "to_int")
	}
	return m.ToInt(result)
}

// Integer returns n as a value: an int if it fits one.
func Integer(n *big.Int) Value {
	if n.IsInt64() && int64(int(n.Int64())) == n.Int64() {
		return int(n.Int64())
	}
	return n
}

// Identical is equal?.
func Identical(a, b Value) bool {
	x, isFloat := a.(float64)
	y, bothFloats := b.(float64)
	if isFloat && bothFloats {
		return math.Float64bits(x) == math.Float64bits(y)
	}
	return a == b
}

// Equal is how collections compare their elements: identical, or else ==.
func (m *Machine) Equal(a, b Value) bool {
	if equal, decided := plainlyEqual(a, b); decided {
		m.Spend(1)
		return equal
	}
	m.checkNotBothNaN(a, b)
	return a == b || Truthy(m.Send(a, "==", b))
}

// EqualsText is the WithText of the method ==.
func EqualsText(m *Machine, self Value, text string) (Value, bool) {
	m.SpendBytes(len(text))
	return plainlyEqual(self, &String{text: text})
}

// differsFromText is the WithText of the method !=.
func differsFromText(m *Machine, self Value, text string) (Value, bool) {
	equal, decided := EqualsText(m, self, text)
	return !Truthy(equal), decided
}

// plainlyEqual compares the commonest values without calling a method.
func plainlyEqual(a, b Value) (equal, decided bool) {
	switch a := a.(type) {
	case nil, bool, Symbol:
		return a == b, true
	case int:
		n, ok := b.(int)
		return a == n, ok
	case *String:
		other, ok := b.(*String)
		if ok && a.class == nil && a.Encoding == other.Encoding {
			return a.text == other.text, true
		}
	}
	return false, false
}

// Eql is how hashes compare their keys: identical, or else eql?.
func (m *Machine) Eql(a, b Value) bool {
	if equal, decided := plainlyEqual(a, b); decided {
		return equal
	}
	m.checkNotBothNaN(a, b)
	return a == b || Truthy(m.Send(a, "eql?", b))
}

// CaseEqual is pattern === v.
func (m *Machine) CaseEqual(pattern, v Value) bool {
	if equal, decided := plainlyEqual(pattern, v); decided {
		return equal
	}
	return Truthy(m.Send(pattern, "===", v))
}

// HashCode returns the result of Ruby's method hash on a core value. It is the same for values that are eql?.
func (m *Machine) HashCode(v Value) int {
	key := m.hashKey(v, 0)
	sum := fnv.New64a()
	text := string(key.kind) + strconv.Itoa(key.number) + " " + key.text
	sum.Write([]byte(text))
	// Ruby's small integers have 62 bits and a sign.
	return int(sum.Sum64() >> 2)
}

// Compare is a <=> b for sorting. It raises ArgumentError if the two have no order.
func (m *Machine) Compare(a, b Value) int {
	switch a := a.(type) {
	case int:
		if n, ok := b.(int); ok {
			m.Spend(1)
			return cmp.Compare(a, n)
		}
	case *String:
		if other, ok := b.(*String); ok && a.class == nil && a.Encoding == other.Encoding {
			m.Spend(1)
			return strings.Compare(a.text, other.text)
		}
	}
	return m.Order(m.Send(a, "<=>", b), a, b)
}

// Order turns the result of comparing a and b, by <=> or by a block, into -1, 0 or 1.
func (m *Machine) Order(result, a, b Value) int {
	switch result := result.(type) {
	case int:
		return cmp.Compare(result, 0)
	case nil:
		m.RaiseComparison(a, b)
	}
	switch {
	case Truthy(m.Send(result, ">", 0)):
		return 1
	case Truthy(m.Send(result, "<", 0)):
		return -1
	}
	return 0
}

// RaiseComparison raises the ArgumentError for two values that have no order.
func (m *Machine) RaiseComparison(a, b Value) {
	other := m.ClassName(m.ClassOf(b))
	if _, isBig := b.(*big.Int); HeaderOf(b) == nil && !isBig {
		other = m.Inspect(b)
	}
	m.Raise("ArgumentError", "comparison of %s with %s failed", m.ClassName(m.ClassOf(a)), other)
}
