package stdlib

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/richdata"
	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/internal/rubyyaml"
	"github.com/bunraku-project/bunraku/internal/valuetree"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func writerFunctions(r release) []function.Function {
	// keepsSecrets makes a writer see through Sensitive values, from the version that began to.
	keepsSecrets := func(major, minor int, write run) run {
		if !r.atLeast(major, minor) {
			return write
		}
		return func(c *function.Call) (value.Value, error) { return rewrapping(c, write) }
	}
	return slices.Concat(
		r.namespaced(slices.Concat([]function.Function{
			function.Define("to_json", "Any $data", "Writes a value as JSON, on one line.", keepsSecrets(10, 0, toJSON)),
			function.Define("to_json_pretty", "Variant[Hash, Array] $data, Optional[Boolean] $skip_undef?, "+jsonOptions+" $options?",
				"Writes a hash or array as indented JSON.", keepsSecrets(9, 7, toPrettyJSON)),
			function.Define("to_yaml", "Any $data, Hash[String, Any] $options?", "Writes a value as YAML.",
				keepsSecrets(10, 0, func(c *function.Call) (value.Value, error) { return toYAML(c, r) })),
		},
			r.since(8, 1, function.Define("to_toml", "Hash $data", "Writes a hash as TOML, with its keys sorted.", keepsSecrets(10, 0, toTOML))),
			r.since(8, 2,
				function.Define("to_ruby", "Any $data", "Writes a value as a Ruby literal.", literals{" => ", "true", "false", "nil"}.run),
				function.Define("to_python", "Any $data", "Writes a value as a Python literal.", literals{": ", "True", "False", "None"}.run)),
		)...),
		r.since(9, 7, function.Define("stdlib::rewrap_sensitive_data", "Any $data, &block(1)?",
			"Unwraps the Sensitive values in some data, passes it through a lambda, and makes the result Sensitive if there were any.",
			keepsSecrets(9, 7, func(c *function.Call) (value.Value, error) {
				if c.Block == nil {
					return c.Args[0], nil
				}
				return c.Block.Call(c.Args[0])
			}))),
	)
}

// rewrapping runs a function on its first argument with all secrets unwrapped, and keeps the result secret if there were any.
func rewrapping(c *function.Call, run run) (value.Value, error) {
	inner := *c
	inner.Args = slices.Concat(value.Array{valuetree.Map(c.Args[0], revealAll)}, c.Args[1:])
	result, err := run(&inner)
	if err == nil && value.HasSensitive(c.Args[0]) {
		result = value.NewSensitive(result)
	}
	return result, err
}

// revealAll unwraps a secret, and the secrets within it.
func revealAll(v value.Value) value.Value {
	if secret, ok := v.(value.Sensitive); ok {
		return valuetree.Map(secret.Unwrap(), revealAll)
	}
	return v
}

func toYAML(c *function.Call, r release) (value.Value, error) {
	data, given := c.Args[0], arg[*value.Hash](c, 1)
	if !r.atLeast(8, 2) {
		// The options did not reach the YAML library yet.
		given = nil
	}
	var options rubyyaml.DumpOptions
	var header string
	for name, setting := range given.All() {
		n, isInteger := setting.(value.Integer)
		switch name := name.String(); {
		case name == "indentation" && isInteger:
			options.Indentation = int(n)
		case name == "line_width" && isInteger:
			options.LineWidth = int(n)
		case !value.Truthy(setting):
		case name == "indentation", name == "line_width":
			return nil, needs(c, "an Integer as its "+name, setting)
		case name == "header":
			header = "%YAML 1.1\n"
		case name == "canonical", name == "version", name == "sort_keys" && r.atLeast(10, 0):
			return nil, failf(c, "with the option '%s' is not implemented", name)
		}
	}
	text, err := options.Dump(data)
	return value.String(header + text), err
}

// literals are the words in which Ruby's and Python's notations for data differ.
type literals struct{ arrow, yes, no, nothing string }

func (l literals) run(c *function.Call) (value.Value, error) {
	return value.String(l.append(nil, richdata.Encode(c.Args[0]))), nil
}

func (l literals) append(out []byte, v value.Value) []byte {
	separator := ""
	switch v := v.(type) {
	case value.Undef:
		return append(out, l.nothing...)
	case value.Boolean:
		if v {
			return append(out, l.yes...)
		}
		return append(out, l.no...)
	case value.Array:
		out = append(out, '[')
		for _, element := range v {
			out, separator = l.append(append(out, separator...), element), ", "
		}
		return append(out, ']')
	case *value.Hash:
		out = append(out, '{')
		for key, element := range v.All() {
			out = append(l.append(append(out, separator...), key), l.arrow...)
			out, separator = l.append(out, element), ", "
		}
		return append(out, '}')
	}
	return append(out, rubytext.Inspect(v)...)
}
