package gem

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

const requirementClass = "Gem::Requirement"

// constraint is one comparison, such as ">= 1.2".
type constraint struct {
	operator string
	bound    *version
}

func (c constraint) String() string { return c.operator + " " + c.bound.text }

func (c constraint) allows(v *version) bool {
	order := v.compare(c.bound)
	switch c.operator {
	case "=":
		return order == 0
	case "!=":
		return order != 0
	case ">":
		return order > 0
	case "<":
		return order < 0
	case ">=":
		return order >= 0
	case "<=":
		return order <= 0
	}
	// The operator is "~>", which allows versions from the bound up to its next release; see [version.bump].
	return order >= 0 && v.release().compare(c.bound.bump()) < 0
}

func readConstraint(m *vm.Machine, source vm.Value) constraint {
	if exact, ok := vm.As[*version](source); ok {
		return constraint{operator: "=", bound: exact}
	}
	text := strings.Trim(m.ToS(source), rubytext.Space)
	rest := strings.TrimLeft(text, "=!<>~")
	operator := text[:len(text)-len(rest)]
	if operator == "" {
		operator = "="
	}
	rest = strings.TrimLeft(rest, rubytext.Space)
	operators := []string{"=", "!=", ">", "<", ">=", "<=", "~>"}
	if rest == "" || !isCorrect(rest) || !slices.Contains(operators, operator) {
		m.Raise("Gem::Requirement::BadRequirementError", "Illformed requirement [%s]", m.Inspect(source))
	}
	bound := newVersion(m, vm.NewString(rest)).Native.(*version)
	return constraint{operator: operator, bound: bound}
}

type requirement struct{ constraints []constraint }

func (r *requirement) texts() []string {
	var texts []string
	for _, c := range r.constraints {
		texts = append(texts, c.String())
	}
	return texts
}

func newRequirement(c vm.Call) vm.Value {
	checkClass(c, requirementClass)
	sources := c.Send(vm.NewArray(slices.Clone(c.Args)...), "flatten")
	sources = c.Send(sources, "compact")
	sources = c.Send(sources, "uniq")
	r := &requirement{}
	for _, source := range c.ToArray(sources).Items {
		r.constraints = append(r.constraints, readConstraint(c.Machine, source))
	}
	if len(r.constraints) == 0 {
		r.constraints = []constraint{{">=", readVersion("0", vm.UTF8)}}
	}
	return vm.NewObject(c.Class(requirementClass), r)
}

func createRequirement(c vm.Call) vm.Value {
	if len(c.Args) != 1 {
		return newRequirement(c)
	}
	if _, ok := vm.As[*requirement](c.Args[0]); ok {
		return c.Args[0]
	}
	_, isVersion := vm.As[*version](c.Args[0])
	_, isArray := c.Args[0].(*vm.Array)
	text, isText := c.Args[0].(*vm.String)
	if !isVersion && !isArray && (!isText || text.Text() == "!") {
		c.Refuse("Gem::Requirement.create of this %s", c.TypeName(c.Args[0]))
	}
	return newRequirement(c)
}

func satisfiedBy(c vm.Call, r *requirement) vm.Value {
	v, ok := vm.As[*version](c.Args[0])
	if !ok {
		c.Raise("ArgumentError", "Need a Gem::Version: %s", c.Inspect(c.Args[0]))
	}
	c.Spend(len(r.constraints))
	return !slices.ContainsFunc(r.constraints, func(one constraint) bool { return !one.allows(v) })
}

func requirementDefinition() vm.Definition {
	return vm.Definition{
		Name: requirementClass,
		ClassMethods: vm.Methods{
			"new":     vm.Func(0, vm.Many, newRequirement),
			"default": vm.Func(0, 0, newRequirement),
			"create":  vm.Func(0, vm.Many, createRequirement),
		},
		Methods: vm.Methods{
			"satisfied_by? === =~": vm.Method(1, 1, satisfiedBy),
			"as_list":              vm.Method(0, 0, func(_ vm.Call, r *requirement) vm.Value { return vm.NewStrings(r.texts()) }),
			"to_s":                 vm.Method(0, 0, func(_ vm.Call, r *requirement) vm.Value { return vm.NewString(strings.Join(r.texts(), ", ")) }),
			"inspect":              vm.Func(0, 0, func(c vm.Call) vm.Value { return c.Refuse("Gem::Requirement#inspect") }),
			"exact?": vm.Method(0, 0, func(_ vm.Call, r *requirement) vm.Value {
				return len(r.constraints) == 1 && r.constraints[0].operator == "="
			}),
			"prerelease?": vm.Method(0, 0, func(_ vm.Call, r *requirement) vm.Value {
				return slices.ContainsFunc(r.constraints, func(one constraint) bool { return one.bound.isPrerelease() })
			}),
			"requirements": vm.Method(0, 0, func(c vm.Call, r *requirement) vm.Value {
				pairs := vm.NewArray()
				for _, one := range r.constraints {
					pair := vm.NewArray(vm.NewString(one.operator), wrap(c.Machine, one.bound))
					pairs.Items = append(pairs.Items, pair)
				}
				return pairs
			}),
		},
	}
}
