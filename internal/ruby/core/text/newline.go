package text

import (
	"strings"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// takeNewlineOptions removes the options about line ends from the options of encode. It returns the conversion that they ask
// for, or nil if they ask for none.
func takeNewlineOptions(c vm.Call, options map[string]vm.Value) *strings.Replacer {
	var flagged []vm.Value
	for _, style := range []string{"universal", "crlf", "cr"} {
		if vm.Truthy(options[style+"_newline"]) {
			flagged = append(flagged, vm.Symbol(style))
		}
		delete(options, style+"_newline")
	}
	named := options["newline"]
	delete(options, "newline")
	switch {
	case named != nil:
		// Ruby ignores the other three if newline: is given.
		return newlineConversion(c, named)
	case len(flagged) == 0:
		return nil
	case len(flagged) > 1:
		c.Refuse("encode with several kinds of line end")
	}
	return newlineConversion(c, flagged[0])
}

// newlineConversion returns the conversion for a value of the option newline:. In Ruby 3.1, :lf converts nothing.
func newlineConversion(c vm.Call, style vm.Value) *strings.Replacer {
	name, isSymbol := style.(vm.Symbol)
	if !isSymbol {
		c.Raise("ArgumentError", "unexpected value for newline option")
	}
	switch name {
	case "universal":
		return strings.NewReplacer("\r\n", "\n", "\r", "\n")
	case "crlf":
		return strings.NewReplacer("\n", "\r\n")
	case "cr":
		return strings.NewReplacer("\n", "\r")
	case "lf":
		return nil
	}
	c.Raise("ArgumentError", "unexpected value for newline option: %s", name)
	return nil
}

// convertNewlines is encode with a conversion of line ends. Ruby runs that conversion as one step of its character conversion, and the
// order of the steps shows in errors and replacements. So this supports only a string in which no character needs converting.
func convertNewlines(c vm.Call, s *vm.String, newlines *strings.Replacer, otherOptions map[string]vm.Value) *vm.String {
	from, to := encodingArguments(c, s)
	if len(otherOptions) > 0 || from != to && !s.IsASCII() {
		c.Refuse("encode of line ends together with other conversions")
	}
	text := s.Text()
	reserve(c, 1, len(text)+strings.Count(text, "\n"))
	return vm.NewEncoded(newlines.Replace(text), to)
}
