package text

import (
	"strings"
	"unicode/utf8"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// encodingObjects holds the one Encoding object that a machine has for each encoding.
type encodingObjects [3]*vm.Object

// EncodingObject returns the instance of Encoding that stands for an encoding.
func EncodingObject(m *vm.Machine, encoding vm.Encoding) vm.Value {
	objects := vm.State[encodingObjects](m)
	if objects[encoding] == nil {
		objects[encoding] = vm.NewObject(m.Class("Encoding"), encoding)
		m.Freeze(objects[encoding])
	}
	return objects[encoding]
}

func encodingName(encoding vm.Encoding) string {
	return [...]string{vm.UTF8: "UTF-8", vm.Binary: "ASCII-8BIT", vm.ASCII: "US-ASCII"}[encoding]
}

// toEncoding converts an Encoding or the name of one.
func toEncoding(c vm.Call, v vm.Value) vm.Encoding {
	if encoding, ok := vm.As[vm.Encoding](v); ok {
		return encoding
	}
	name := c.Text(v)
	switch withinASCII(name, strings.ToUpper) {
	case "UTF-8":
		return vm.UTF8
	case "ASCII-8BIT", "BINARY":
		return vm.Binary
	case "US-ASCII", "ASCII":
	default:
		c.Refuse("the encoding %q", name)
	}
	return vm.ASCII
}

func encodingDefinitions() []vm.Definition {
	object := func(encoding vm.Encoding) func(*vm.Machine) vm.Value {
		return func(m *vm.Machine) vm.Value { return EncodingObject(m, encoding) }
	}
	return []vm.Definition{
		{
			Name: "Encoding",
			Constants: constants{
				"UTF_8": object(vm.UTF8), "ASCII_8BIT": object(vm.Binary), "BINARY": object(vm.Binary),
				"US_ASCII": object(vm.ASCII), "ASCII": object(vm.ASCII),
			},
			Methods: vm.Methods{
				"name to_s": vm.Method(0, 0, func(_ vm.Call, e vm.Encoding) vm.Value { return asciiIfPossible(encodingName(e)) }),
				"inspect": vm.Method(0, 0, func(_ vm.Call, e vm.Encoding) vm.Value {
					return asciiIfPossible("#<Encoding:" + encodingName(e) + ">")
				}),
				"ascii_compatible?": vm.Func(0, 0, func(vm.Call) vm.Value { return true }),
				"dummy?":            vm.Func(0, 0, func(vm.Call) vm.Value { return false }),
			},
			ClassMethods: vm.Methods{
				"default_external": vm.Func(0, 0, func(c vm.Call) vm.Value { return EncodingObject(c.Machine, vm.UTF8) }),
				"default_internal": vm.Func(0, 0, func(vm.Call) vm.Value { return nil }),
				"find":             vm.Func(1, 1, func(c vm.Call) vm.Value { return EncodingObject(c.Machine, toEncoding(c, c.Args[0])) }),
			},
		},
		{Name: "Encoding::CompatibilityError", Superclass: "EncodingError"},
		{Name: "Encoding::ConverterNotFoundError", Superclass: "EncodingError"},
		{Name: "Encoding::InvalidByteSequenceError", Superclass: "EncodingError"},
		{Name: "Encoding::UndefinedConversionError", Superclass: "EncodingError"},
	}
}

func encodingMethods() vm.Methods {
	return vm.Methods{
		"encoding":        vm.Method(0, 0, func(c vm.Call, s *vm.String) vm.Value { return EncodingObject(c.Machine, s.Encoding) }),
		"valid_encoding?": vm.Method(0, 0, func(_ vm.Call, s *vm.String) vm.Value { return s.IsValid() }),
		"ascii_only?":     vm.Method(0, 0, func(_ vm.Call, s *vm.String) vm.Value { return s.IsASCII() }),
		"b":               vm.Method(0, 0, func(_ vm.Call, s *vm.String) vm.Value { return bytesOf(s) }),
		"force_encoding": vm.Method(1, 1, func(c vm.Call, s *vm.String) vm.Value {
			c.Modify(s)
			s.Encoding = toEncoding(c, c.Args[0])
			return s
		}),
		"encode": vm.Method(0, 3, func(c vm.Call, s *vm.String) vm.Value {
			encoded := encode(c, s)
			encoded.SetClass(subclassOf(c, s))
			return encoded
		}),
		"encode!": vm.Method(0, 3, func(c vm.Call, s *vm.String) vm.Value {
			c.Modify(s)
			return replace(c, s, encode(c, s))
		}),
		"scrub": vm.Method(0, 1, func(c vm.Call, s *vm.String) vm.Value { return scrub(c, s) }),
		"scrub!": vm.Method(0, 1, func(c vm.Call, s *vm.String) vm.Value {
			scrubbed := scrub(c, s)
			if !s.IsValid() {
				replace(c, s, scrubbed)
			}
			return s
		}),
	}
}

// subclassOf returns the class of a string, or nil if that is String itself.
func subclassOf(c vm.Call, s *vm.String) *vm.Class {
	if class := c.ClassOf(s); class.Name() != "String" {
		return class
	}
	return nil
}

// firstCharacter returns the size of the character that starts a text, or of the invalid byte sequence that starts it.
func firstCharacter(text string, encoding vm.Encoding) (size int, isValid bool) {
	if encoding != vm.UTF8 {
		return 1, encoding == vm.Binary || text[0] < utf8.RuneSelf
	}
	code, size := utf8.DecodeRuneInString(text)
	if code != utf8.RuneError || size > 1 {
		return size, true
	}
	// A character that is truncated counts as one invalid sequence, however many of its bytes are there.
	for size < len(text) && !utf8.FullRuneInString(text[:size+1]) {
		size++
	}
	return size, false
}

// replacementText returns the text that replaces a character which an encoding cannot represent.
func replacementText(c vm.Call, given vm.Value, encoding vm.Encoding) string {
	if given == nil && encoding == vm.UTF8 {
		return "\ufffd"
	}
	if given == nil {
		return "?"
	}
	replacement := c.ToString(given)
	if !replacement.IsASCII() && replacement.Encoding != encoding {
		c.Refuse("a replacement in another encoding")
	}
	return read(c, replacement)
}

// rewrite copies a text into another encoding, and calls convert to translate each non-ASCII character.
func rewrite(c vm.Call, text string, from, to vm.Encoding, convert func(character string, isValid bool) string) *vm.String {
	result := vm.NewEncoded("", to)
	for text != "" {
		c.Spend(1)
		size, isValid := firstCharacter(text, from)
		character := text[:size]
		if text[0] >= utf8.RuneSelf {
			character = convert(character, isValid)
		}
		appendPart(c, result, character, to)
		text = text[size:]
	}
	return result
}

func scrub(c vm.Call, s *vm.String) *vm.String {
	if c.Arg(0) != nil && c.Block != nil {
		c.Raise("ArgumentError", "both of block and replacement given")
	}
	if s.IsValid() {
		return copyOf(s)
	}
	return rewrite(c, s.Text(), s.Encoding, s.Encoding, func(character string, isValid bool) string {
		if isValid {
			return character
		}
		if c.Block != nil {
			result := c.Yield(c.Block, withEncodingOf(s, character))
			return replacementText(c, c.ToString(result), s.Encoding)
		}
		return replacementText(c, c.Arg(0), s.Encoding)
	})
}

// encode converts between our encodings, which have only ASCII in common.
func encode(c vm.Call, s *vm.String) *vm.String {
	options := c.Options("invalid", "undef", "replace", "xml", "newline", "universal_newline", "crlf_newline", "cr_newline")
	c.CheckArity(len(c.Args), 0, 2)
	if newlines := takeNewlineOptions(c, options); newlines != nil {
		return convertNewlines(c, s, newlines, options)
	}
	if options["xml"] != nil && len(options) == 1 && len(c.Args) == 0 {
		return escapeXML(c, s, options["xml"])
	}
	if options["xml"] != nil {
		c.Refuse("these options of encode")
	}
	replacesInvalid := isReplacing(c, options["invalid"])
	replacesUndefined := isReplacing(c, options["undef"])
	lacksEncoding := len(c.Args) == 0 && len(options) > 0
	hasUnusedReplacement := options["replace"] != nil && !replacesInvalid && !replacesUndefined
	if lacksEncoding || hasUnusedReplacement {
		c.Refuse("these options of encode")
	}
	from, to := encodingArguments(c, s)
	replacement := replacementText(c, options["replace"], to)
	if s.IsASCII() || from == to && !replacesInvalid {
		return vm.NewEncoded(s.Text(), to)
	}
	if from == to && from != s.Encoding {
		c.Refuse("encode from an encoding to itself, for a string in another")
	}
	return rewrite(c, s.Text(), from, to, func(character string, isValid bool) string {
		switch {
		case isValid && from == to:
			return character
		case !isValid && !replacesInvalid:
			c.Raise("Encoding::InvalidByteSequenceError", "%s on %s", quoteInASCII(c, character, vm.Binary), encodingName(from))
		case isValid && !replacesUndefined:
			raiseUndefined(c, character, from, to)
		}
		return replacement
	})
}

// encodingArguments reads the target and the source of encode. Either is the string's own encoding if it is left out.
func encodingArguments(c vm.Call, s *vm.String) (from, to vm.Encoding) {
	from = s.Encoding
	to = s.Encoding
	if len(c.Args) > 0 {
		to = toEncoding(c, c.Args[0])
	}
	if len(c.Args) > 1 {
		from = toEncoding(c, c.Args[1])
	}
	return from, to
}

// escapeXML is encode with only the option :xml.
func escapeXML(c vm.Call, s *vm.String, kind vm.Value) *vm.String {
	c.SpendBytes(len(s.Text()))
	escaped := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(s.Text())
	if kind == vm.Symbol("attr") {
		escaped = `"` + strings.NewReplacer(`"`, "&quot;", "'", "&apos;").Replace(escaped) + `"`
	} else if kind != vm.Symbol("text") {
		c.Refuse("these options of encode")
	}
	result := vm.NewEncoded("", s.Encoding)
	appendPart(c, result, escaped, s.Encoding)
	return result
}

func isReplacing(c vm.Call, option vm.Value) bool {
	if option != nil && option != vm.Symbol("replace") {
		c.Refuse("these options of encode")
	}
	return option != nil
}

func raiseUndefined(c vm.Call, character string, from, to vm.Encoding) {
	const class = "Encoding::UndefinedConversionError"
	if from == vm.UTF8 {
		code, _ := utf8.DecodeRuneInString(character)
		c.Raise(class, "%U from UTF-8 to %s", code, encodingName(to))
	}
	if to == vm.ASCII {
		c.Raise(class, "%s to UTF-8 in conversion from ASCII-8BIT to UTF-8 to US-ASCII", quoteInASCII(c, character, from))
	}
	c.Raise(class, "%s from ASCII-8BIT to UTF-8", quoteInASCII(c, character, from))
}
