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
				values := function.LegacyArguments(c.Args[1:])
				return text(rubytext.Sprintf(c.Text(0), values...))
			}),
		function.Define("scanf", "String $text, String $format, &block(1)?",
			"Reads numbers and words from a string according to a format, and stops where the string no longer fits it.", scanf),
		overloaded("strftime", "Formats a Timestamp, a Timespan or the present time.",
			overload("Timespan $span, String $format", func(c *function.Call) (value.Value, error) {
				span := arg[value.Timespan](c, 0)
				return text(timedata.FormatTimespan(span, c.Text(1)))
			}),
			overload("Timestamp $time, String $format, String $zone?", func(c *function.Call) (value.Value, error) {
				format, zone := c.Text(1), c.Text(2)
				return text(timedata.FormatTimestamp(arg[value.Timestamp](c, 0), format, zone))
			}),
			overload("String $format, String $zone?", func(c *function.Call) (value.Value, error) {
				now := value.Timestamp{Time: time.Now()}
				format, zone := c.Text(0), c.Text(1)
				return text(timedata.FormatTimestamp(now, format, zone))
			})),
	}
}

// text converts the results of a Go function that returns a string into the results of a Puppet function.
func text(s string, err error) (value.Value, error) { return value.String(s), err }
