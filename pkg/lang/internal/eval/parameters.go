package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/model/mistake"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/syntax"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// usualVariables estimates how many variables a body has beside its parameters. After the first evaluation the real
// count is used.
const usualVariables = 16

// bindParameters makes variables of the container's parameters. A parameter that was not given, or was given as undef, is looked up in
// Hiera (for a class only), or else gets its default.
func (s *scope) bindParameters() error {
	r := s.container
	definition := r.kind.definition
	countLastTime := int(definition.Variables.Load())
	s.variables.Reserve(cmp.Or(countLastTime, len(definition.Parameters)+usualVariables))
	s.bindNames()
	if r.isClass() {
		if err := s.lookUpParameters(); err != nil {
			return err
		}
	}
	for _, entry := range r.parameters.Entries() {
		if entry.Name != "name" && !value.IsUndef(entry.Value.value) {
			s.variables.Set(entry.Name, entry.Value.value)
		}
	}
	for i, parameter := range definition.Parameters {
		if isReserved(parameter.Name) {
			return diag.Errorf(parameter.Position(), "$%s is reserved, and cannot be a parameter", parameter.Name)
		}
		if s.variables.Find(parameter.Name) == nil {
			s.unbound = definition.Parameters[i:]
			if err := s.bindDefault(parameter); err != nil {
				return err
			}
		}
	}
	// The body does not see the match variables that the defaults have set, and no parameter is unbound any more.
	s.callState = callState{}
	return s.checkParameters()
}

// bindNames sets $title, $name, $module_name and $caller_module_name.
func (s *scope) bindNames() {
	r := s.container
	var title value.Value = value.String(r.reference().Title)
	if r.typedTitle != nil {
		title = r.typedTitle
	}
	name := r.get("name")
	if value.IsUndef(name) {
		name = title
	} else if r.isClass() {
		name = value.String(strings.ToLower(name.String()))
	}
	s.variables.Set("title", title)
	s.variables.Set("name", name)
	s.variables.Set("module_name", r.kind.definition.ModuleName)
	var caller value.Value = value.String("")
	if definition := s.parent.container.kind.definition; definition != nil {
		caller = definition.ModuleName
	}
	s.variables.Set("caller_module_name", caller)
}

// lookUpParameters takes from Hiera the parameters of a class that were not given. An undef in Hiera does not replace a default.
func (s *scope) lookUpParameters() error {
	r := s.container
	for _, parameter := range r.kind.definition.Parameters {
		if !value.IsUndef(r.get(parameter.Name)) {
			continue
		}
		v, found, err := s.library.LookupParameter(s, r.kind.definition.Name+"::"+parameter.Name)
		if err == nil && found && (parameter.Default == nil || !value.IsUndef(v)) {
			err = r.setAccepted(attribute{key: parameter.Key, value: v, pos: parameter.Position(), setBy: r.kind.definition})
		}
		if err != nil {
			return locate(parameter.Position(), err)
		}
	}
	return nil
}

// bindDefault sets a parameter that has no value to its default. With no default, the parameter must have been given explicitly as undef.
func (s *scope) bindDefault(parameter *syntax.Parameter) error {
	r := s.container
	if parameter.Default == nil {
		if r.parameters.Find(parameter.Name) == nil {
			return s.wrongParameters()
		}
		s.variables.Set(parameter.Name, value.Undef{})
		return nil
	}
	s.match = nil
	v, err := s.evaluate(parameter.Default)
	if err != nil {
		return strayJump(err)
	}
	v = asParameter(v)
	s.variables.Set(parameter.Name, v)
	return r.setAccepted(attribute{key: parameter.Key, value: v, pos: parameter.Position(), setBy: r.scope.container.kind.definition})
}

func (s *scope) checkParameters() error {
	r := s.container
	for _, parameter := range r.kind.definition.Parameters {
		v := *s.variables.Find(parameter.Name)
		if _, deferred := v.(value.Deferred); deferred {
			// The result of a Deferred call is known only on the node.
			continue
		}
		problem, err := s.namedMismatch(parameter.Type, v)
		if err != nil {
			return s.alsoInMainClass(err)
		}
		if problem != "" {
			return s.wrongParameters()
		}
	}
	return nil
}

// wrongParameters returns one error for all the parameters that are missing or of the wrong type, so that they can be mended together. It
// leaves out the parameters whose defaults have not been evaluated.
func (s *scope) wrongParameters() error {
	r := s.container
	var missing, mistyped []string
	var wrong []mistake.Parameter
	for _, parameter := range r.kind.definition.Parameters {
		given := r.parameters.Find(parameter.Name)
		if given == nil && parameter.Default == nil {
			missing = append(missing, fmt.Sprintf("%s needs a value for its parameter $%s", r.ref, parameter.Name))
			wrong = append(wrong, mistake.Parameter{Name: parameter.Name, Type: "Any"})
			continue
		}
		v := s.variables.Find(parameter.Name)
		if v == nil || (*v).TypeName() == "Deferred" {
			continue
		}
		// A type that cannot be resolved is reported once these mistakes are mended.
		if problem, _ := s.namedMismatch(parameter.Type, *v); problem != "" {
			origin := s.dataOrigin(parameter, given)
			mistyped = append(mistyped, fmt.Sprintf("parameter $%s of %s %s%s", parameter.Name, r.ref, problem, origin))
			wrong = append(wrong, s.wrongParameter(parameter, *v))
		}
	}
	message := strings.Join(slices.Concat(missing, mistyped), "\n  and ")
	err := mistake.New(mistake.WrongParameters, r.ref.String(), "%s", message)
	return diag.Errorf(r.pos, "%w", err.WithParameters(wrong...))
}

// wrongParameter describes a parameter whose type has been resolved, and does not fit its value.
func (s *scope) wrongParameter(parameter *syntax.Parameter, v value.Value) mistake.Parameter {
	wanted, _ := s.dataType(parameter.Type)
	return mistake.Parameter{Name: parameter.Name, Type: types.Literal(wanted), Value: v}
}

// dataOrigin says where in Hiera a class parameter's value stands, or nothing if it did not come from there.
func (s *scope) dataOrigin(parameter *syntax.Parameter, given *attribute) string {
	definition := s.container.kind.definition
	if !s.container.isClass() || given == nil {
		return ""
	}
	// Only lookUpParameters records the class itself as the setter, with the parameter's own position.
	if given.setBy != definition || given.pos != parameter.Position() {
		return ""
	}
	return s.library.DataOrigin(s, definition.Name+"::"+parameter.Name)
}

// alsoInMainClass adds, to an error in a parameter's type, the first such error of the module's main class.
// Puppet stops there, since it reads init.pp with any file of a module and resolves types as it reads.
// Doing so only after a failure names the same place, and costs a good compile nothing.
func (s *scope) alsoInMainClass(err error) error {
	definition := s.container.kind.definition
	main, _ := s.loader.Definition(definition.Module)
	located, ok := errors.AsType[*diag.Error](err)
	if !ok || main == nil || main == definition {
		return err
	}
	for _, parameter := range main.Parameters {
		_, typeErr := s.mismatch(parameter.Type, value.Undef{})
		if other, ok := errors.AsType[*diag.Error](typeErr); ok {
			both := *located
			where := other.Location
			both.Message += " (and " + where.String() + ": " + other.Message + ")"
			return &both
		}
	}
	return err
}
