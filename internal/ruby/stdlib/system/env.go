package system

import (
	"runtime"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/pkg/support/command"
)

// Variables is a machine's environment. It starts as a copy of the process's, with the changes that the run's providers have made.
type Variables struct {
	// settings holds "NAME=value", in order. It is nil until it is first used.
	settings []string
}

// Environment returns the environment of a machine.
func Environment(m *vm.Machine) *Variables {
	env := vm.State[Variables](m)
	if env.settings == nil {
		env.settings = append([]string{}, command.Environ(m.Context())...)
	}
	return env
}

// Settings returns a copy of the variables, each as "NAME=value".
func (e *Variables) Settings() []string { return slices.Clone(e.settings) }

func (e *Variables) position(name string) int {
	return slices.IndexFunc(e.settings, func(setting string) bool {
		known, _, _ := strings.Cut(setting, "=")
		return known == name || runtime.GOOS == "windows" && strings.EqualFold(known, name)
	})
}

// Lookup returns the value of a variable.
func (e *Variables) Lookup(name string) (string, bool) {
	i := e.position(name)
	if i < 0 {
		return "", false
	}
	return e.settings[i][len(name)+1:], true
}

func getVariable(c vm.Call, name vm.Value) vm.Value {
	if text, found := Environment(c.Machine).Lookup(c.Text(name)); found {
		return c.Freeze(vm.NewString(text))
	}
	return nil
}

// set gives a variable a value, or removes it for nil.
func (e *Variables) set(c vm.Call, key, v vm.Value) {
	name := c.Text(key)
	c.Spend(len(e.settings))
	i := e.position(name)
	if v == nil {
		if i >= 0 {
			e.settings = slices.Delete(e.settings, i, i+1)
		}
		return
	}
	setting := name + "=" + c.Text(v)
	switch {
	case name == "" || strings.Contains(name, "=") || strings.Contains(setting, "\x00"):
		c.Refuse("such a variable of the environment")
	case i >= 0:
		e.settings[i] = setting
	default:
		e.settings = append(e.settings, setting)
	}
}

func envHash(c vm.Call) *vm.Hash {
	hash := vm.NewHash()
	for _, setting := range Environment(c.Machine).settings {
		name, text, _ := strings.Cut(setting, "=")
		hash.Set(c.Machine, vm.NewString(name), c.Freeze(vm.NewString(text)))
	}
	return hash
}

func updateVariables(c vm.Call) vm.Value {
	if c.Block != nil {
		c.Refuse("ENV.%s with a block", c.Name)
	}
	given := c.ToHash(c.Args[0])
	if c.Name == "replace" {
		refuseUnlessAllText(c, given)
		Environment(c.Machine).settings = []string{}
	}
	for name, v := range given.All(c.Machine) {
		Environment(c.Machine).set(c, name, v)
	}
	return c.Self
}

// refuseUnlessAllText is for ENV.replace, which in Ruby stops part of the way through at an entry that is no text.
func refuseUnlessAllText(c vm.Call, variables *vm.Hash) {
	for name, v := range variables.All(c.Machine) {
		_, hasTextName := name.(*vm.String)
		_, hasTextValue := v.(*vm.String)
		if !hasTextName || !hasTextValue {
			c.Refuse("ENV.replace with a name or a value that is not a string")
		}
	}
}

func deleteVariable(c vm.Call) vm.Value {
	name := c.ToString(c.Args[0])
	old := getVariable(c, name)
	if old == nil && c.Block != nil {
		return c.Yield(c.Block, c.Args[0])
	}
	Environment(c.Machine).set(c, name, nil)
	return old
}

func fetchVariable(c vm.Call) vm.Value {
	name := c.ToString(c.Args[0])
	if v := getVariable(c, name); v != nil {
		return v
	}
	if c.Block != nil || len(c.Args) > 1 {
		return c.SendWith(vm.NewHash(), "fetch", c.Arguments)
	}
	missing := c.NewException("KeyError", `key not found: "`+name.Text()+`"`)
	vm.SetDetail(missing, "receiver", c.Self)
	vm.SetDetail(missing, "key", name)
	c.RaiseException(missing)
	return nil
}

// askHashOfVariables answers a method of ENV that only reads, by calling the method of that name on a hash of the variables.
func askHashOfVariables(c vm.Call) vm.Value {
	for _, name := range c.Args {
		if _, isText := name.(*vm.String); !isText {
			c.Refuse("ENV.%s with a name that is not a string", c.Name)
		}
	}
	// An enumerator would walk that hash, and so miss later changes to the variables.
	if c.Block == nil && slices.Contains([]string{"select", "filter", "reject"}, c.Name) {
		c.Refuse("ENV.%s without a block", c.Name)
	}
	return c.SendWith(envHash(c), c.Name, c.Arguments)
}

// newEnv returns the object ENV. Its read-only methods are answered by a hash of the variables, and the methods that are not
// implemented are refused.
func newEnv(m *vm.Machine) vm.Value {
	const unimplemented = "assoc clear clone delete_if dup filter! freeze has_value? invert keep_if key rassoc rehash " +
		"reject! select! shift value? values_at"
	methods := vm.Methods{
		"[]": vm.Func(1, 1, func(c vm.Call) vm.Value { return getVariable(c, c.Args[0]) }),
		"[]= store": vm.Func(2, 2, func(c vm.Call) vm.Value {
			Environment(c.Machine).set(c, c.Args[0], c.Args[1])
			return c.Args[1]
		}),
		"delete":                         vm.Func(1, 1, deleteVariable),
		"key? has_key? include? member?": vm.Func(1, 1, func(c vm.Call) vm.Value { return getVariable(c, c.Args[0]) != nil }),
		"update merge! replace":          vm.Func(1, 1, updateVariables),
		"to_hash":                        vm.Func(0, 0, func(c vm.Call) vm.Value { return envHash(c) }),
		"to_s":                           vm.Func(0, 0, func(vm.Call) vm.Value { return vm.NewEncoded("ENV", vm.ASCII) }),
		"fetch":                          vm.Func(1, 2, fetchVariable),
		"each each_pair each_key each_value": vm.Func(0, 0, func(c vm.Call) vm.Value {
			result := c.SendWith(envHash(c), c.Name, c.Arguments)
			if c.Block == nil {
				return result
			}
			return c.Self
		}),
		"to_h to_a keys values size length empty? select filter reject slice except inspect": vm.Func(0, vm.Many, askHashOfVariables),
		unimplemented: vm.Func(0, vm.Many, func(c vm.Call) vm.Value { return c.Refuse("ENV.%s", c.Name) }),
	}
	env := vm.NewObject(m.Class("Object"), nil)
	m.Send(env, "extend", m.Class("Enumerable"))
	for names, method := range methods {
		for name := range strings.FieldsSeq(names) {
			m.DefineMethod(m.SingletonClass(env), name, method)
		}
	}
	return env
}
