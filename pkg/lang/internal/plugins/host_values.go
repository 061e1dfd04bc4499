package plugins

import (
	"math/big"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/internal/model/hocon"
	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/semver"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/types"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// rubyClassOf names the class of the plugin API that represents a Puppet value with no plain Ruby equivalent.
func rubyClassOf(v value.Value) string {
	switch v := v.(type) {
	case function.Scope:
		return "Puppet::Parser::Scope"
	case function.Receiver:
		return "Puppet::Pops::Lookup::Context"
	case function.Resource:
		return "Puppet::Parser::Resource"
	case *lambda:
		return "Bunraku::Lambda"
	case value.Type:
		return rubyClassOfType(v)
	case value.Timestamp, value.Timespan:
		return "Puppet::Pops::Time::" + v.TypeName()
	case semver.Version:
		return "SemanticPuppet::Version"
	case *semver.Range:
		return "SemanticPuppet::VersionRange"
	case *types.Iterator:
		return "Bunraku::Iterator"
	}
	return "Bunraku::PuppetObject"
}

func rubyClassOfType(t value.Type) string {
	name := types.Name(t)
	reference, isReference := t.(value.Reference)
	_, isAlias := t.(*types.Alias)
	_, isBuiltIn := types.Builtin(name)
	switch {
	case reference.Passed:
		return "Puppet::Resource"
	case reference.Type == "Class":
		name = "Class"
	case isReference:
		name = "Resource"
	case types.IsObject(t):
		name = "Object"
	case isAlias:
		name = "TypeAlias"
	case !isBuiltIn || name == "Data" || name == "RichData" || name == "Deferred" || name == "Error":
		name = "Any"
	}
	return "Puppet::Pops::Types::P" + name + "Type"
}

func (h *host) answerTypes(q *ruby.Question) (value.Value, error) {
	switch q.Operation {
	case "parse_type":
		return types.Parse(q.Text(0), h.scope.ResolveType)
	case "infer":
		return types.InferReduced(q.Arg(0)), nil
	case "infer_set":
		return types.Infer(q.Arg(0)), nil
	case "new":
		result, err := h.scope.Call(h.pos, "new", q.Args, nil)
		return result, errorForRuby(err, "Puppet::ParseError")
	}
	t, ok := q.Arg(0).(value.Type)
	if !ok {
		return nil, nil
	}
	switch q.Operation {
	case "instance?":
		return value.Boolean(t.IsInstance(q.Arg(1))), nil
	case "assignable?":
		other, isType := q.Arg(1).(value.Type)
		return value.Boolean(isType && types.Assignable(t, other)), nil
	case "generalize":
		return types.Generalize(t), nil
	case "unalias":
		return types.Unalias(t), nil
	}
	return nil, nil
}

func (h *host) answerValues(q *ruby.Question) (value.Value, error) {
	switch q.Operation {
	case "iterate":
		if iterator, ok := types.NewIterator(q.Arg(0)); ok {
			return iterator.Collect()
		}
		return value.Undef{}, nil
	case "attribute":
		if object, ok := q.Arg(0).(value.Attributed); ok {
			// The array tells an attribute that is undef from one that does not exist.
			if v, found := object.Attribute(q.Text(1)); found {
				return value.Array{v}, nil
			}
		}
		return value.Undef{}, nil
	case "compare":
		left := q.Arg(0).(value.Ordered)
		if order, ordered := left.CompareTo(q.Arg(1)); ordered {
			return value.Integer(order), nil
		}
		return value.Undef{}, nil
	case "in_range?":
		versions := q.Arg(0).(*semver.Range)
		return value.Boolean(versions.Matches(q.Arg(1))), nil
	case "nanoseconds":
		return nanoseconds(q.Arg(0))
	case "to_data":
		return toData(q.Arg(0)), nil
	case "parse_hocon":
		parsed, err := hocon.Parse(&diag.Source{Text: q.Text(0)})
		if err != nil {
			return nil, ruby.Raise{Class: "Hocon::ConfigError::ConfigParseError", Err: err}
		}
		return parsed, nil
	}
	return nil, nil
}

func nanoseconds(v value.Value) (value.Value, error) {
	if span, ok := v.(value.Timespan); ok {
		return value.Integer(span), nil
	}
	instant := v.(value.Timestamp).Time
	total := big.NewInt(instant.Unix())
	total.Mul(total, big.NewInt(int64(time.Second)))
	total.Add(total, big.NewInt(int64(instant.Nanosecond())))
	if !total.IsInt64() {
		return nil, ruby.Unimplemented("a Timestamp before 1678 or after 2262 in Ruby code")
	}
	return value.Integer(total.Int64()), nil
}

// toData gives rich values the form that they have in a catalog.
func toData(v value.Value) value.Value {
	tagged := func(typeName string) *value.Hash { return value.NewHash(2).Put("__ptype", value.String(typeName)) }
	switch v := v.(type) {
	case value.Sensitive:
		return tagged("Sensitive").Put("__pvalue", toData(v.Unwrap()))
	case value.Default:
		return tagged("Default")
	case value.Rich:
		return toData(v.RichData())
	case value.Array:
		converted := make(value.Array, len(v))
		for i, element := range v {
			converted[i] = toData(element)
		}
		return converted
	case *value.Hash:
		isNotString := func(key value.Value) bool { return key.TypeName() != "String" }
		if !slices.ContainsFunc(v.Keys(), isNotString) {
			return v.MapValues(toData)
		}
		var keysAndValues value.Array
		for key, element := range v.All() {
			keysAndValues = append(keysAndValues, key, element)
		}
		return tagged("Hash").Put("__pvalue", toData(keysAndValues))
	}
	return v
}
