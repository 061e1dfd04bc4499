package core

import (
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby/rubytext"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/timedata"
	"github.com/bunraku-project/bunraku/pkg/value"
)

func formatFunctions() []function.Function {
	return []function.Function{
		function.Define("sprintf", "Optional[String] $format, Any *$values", "Fills values into a format in the manner of Ruby's sprintf.",
			func(c *function.Call) (value.Value, error) {
				return text(rubytext.Sprintf(c.Text(0), function.LegacyArguments(c.Args[1:])...))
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
