package core

import (
	"time"

	"github.com/bunraku-project/bunraku/internal/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/timedata"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func formatFunctions() []function.Function {
	return []function.Function{
		function.Define("sprintf", "Optional[String] $format, Any *$values", "Fills values into a format in the manner of Ruby's sprintf.",
			func(c *function.Call) (value.Value, error) {
				return text(rubytext.Sprintf(c.Text(0), legacyArguments(c.Args[1:])...))
			}),
		function.Define("scanf", "String $text, String $format, &block(1)?",
			"Reads numbers and words from a string by a format, as far as the two agree.", scanf),
		overloaded("strftime", "Formats a Timestamp, a Timespan or the present time.",
			overload("Timespan $span, String $format", func(c *function.Call) (value.Value, error) {
				return text(timedata.FormatTimespan(arg[value.Timespan](c, 0), c.Text(1)))
			}),
			overload("Timestamp $time, String $format, String $zone?", func(c *function.Call) (value.Value, error) {
				return text(timedata.FormatTimestamp(arg[value.Timestamp](c, 0), c.Text(1), c.Text(2)))
			}),
			overload("String $format, String $zone?", func(c *function.Call) (value.Value, error) {
				return text(timedata.FormatTimestamp(value.Timestamp{Time: time.Now()}, c.Text(0), c.Text(1)))
			})),
	}
}

func text(s string, err error) (value.Value, error) { return value.String(s), err }

// legacyArguments returns arguments as Puppet hands them to its oldest functions:
// undef becomes an empty string, and references and rich scalars become their text.
func legacyArguments(args value.Array) value.Array {
	converted := make(value.Array, len(args))
	for i, v := range args {
		if converted[i] = legacyValue(v); value.IsUndef(v) {
			converted[i] = value.String("")
		}
	}
	return converted
}

func legacyValue(v value.Value) value.Value {
	switch v := v.(type) {
	case value.Array:
		converted := make(value.Array, len(v))
		for i, element := range v {
			converted[i] = legacyValue(element)
		}
		return converted
	case *value.Hash:
		converted := value.NewHash(v.Len())
		for key, element := range v.All() {
			converted.Set(legacyValue(key), legacyValue(element))
		}
		return converted
	case value.Reference:
		if v.Type == "Class" {
			v.Title = value.Capitalize(v.Title)
		}
		return value.String(v.Type + "[" + v.Title + "]")
	}
	switch v.TypeName() {
	case "Regexp", "SemVer", "SemVerRange", "Binary", "Timespan", "Timestamp":
		return value.String(v.String())
	}
	return v
}
