package ruby

import (
	"math"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/rubyregexp"
)

const (
	sensitiveClass = "Puppet::Pops::Types::PSensitiveType::Sensitive"
	// puppetPrefix starts the stand-in name of the class of any other opaque value.
	puppetPrefix = "Puppet's "
	// libraries are those that require accepts. What the engine lacks of one is refused where it is used.
	libraries = " base64 cgi date digest digest/md5 digest/sha1 digest/sha2 erb ipaddr json pp puppet rubygems set shellwords socket time uri yaml zlib "
)

// parent gives what a class inherits from or includes, if anything, and says whether the engine knows it.
func parent(of class) (class, bool) {
	switch of {
	case "Integer", "Float":
		return "Numeric", true
	case "Numeric", "String", "Symbol", "Time", "IPAddr":
		return "Comparable", true
	case "Array", "Hash", "Range", "Enumerator", "Set":
		return "Enumerable", true
	case "StandardError", "ScriptError":
		return "Exception", true
	case "NotImplementedError", "LoadError":
		return "ScriptError", true
	case "ArgumentError", "TypeError", "NameError", "RuntimeError", "IndexError", "RangeError", "ZeroDivisionError", "LocalJumpError",
		"RegexpError", "JSON::JSONError", "Math::DomainError":
		return "StandardError", true
	case "NoMethodError":
		return "NameError", true
	case "KeyError", "StopIteration":
		return "IndexError", true
	case "FloatDomainError":
		return "RangeError", true
	case "FrozenError", "Puppet::Error":
		return "RuntimeError", true
	case "Puppet::ParseError":
		return "Puppet::Error", true
	case "JSON::ParserError", "JSON::GeneratorError":
		return "JSON::JSONError", true
	case "IPAddr::Error":
		return "ArgumentError", true
	case "IPAddr::InvalidAddressError", "IPAddr::AddressFamilyError":
		return "IPAddr::Error", true
	case "IPAddr::InvalidPrefixError":
		return "IPAddr::InvalidAddressError", true
	case "Object", "Kernel", "Comparable", "Enumerable", "NilClass", "TrueClass", "FalseClass", "Regexp", "MatchData", "Proc", "Exception",
		"File", "JSON", "YAML", "Math", "Base64", "Shellwords", "CGI", "URI", "ERB::Util", "Puppet", "Puppet::Util::Package", sensitiveClass,
		"Puppet::Parser::Functions", "Zlib", "Digest::MD5", "Digest::SHA1", "Digest::SHA256", "Digest::SHA384", "Digest::SHA512":
		return "", true
	}
	return "", false
}

func inherits(of, ancestor class) bool {
	if of == ancestor || ancestor == "Object" || ancestor == "Kernel" {
		return true
	}
	above, _ := parent(of)
	return above != "" && inherits(above, ancestor)
}

func builtinConstant(name string) (object, bool) {
	switch name {
	case "Fixnum", "Bignum":
		return class("Integer"), true
	case "Float::INFINITY":
		return math.Inf(1), true
	case "Float::NAN":
		return math.NaN(), true
	case "Math::PI":
		return math.Pi, true
	case "Math::E":
		return math.E, true
	case "Regexp::IGNORECASE":
		return int(rubyregexp.IgnoreCase), true
	case "Regexp::EXTENDED":
		return int(rubyregexp.Extended), true
	case "Regexp::MULTILINE":
		return int(rubyregexp.Multiline), true
	case "Socket::AF_INET":
		return familyIPv4, true
	case "Socket::AF_INET6":
		return familyIPv6, true
	case "File::SEPARATOR":
		return &str{text: "/"}, true
	case "RUBY_VERSION":
		return &str{text: "3.1.2"}, true
	}
	_, known := parent(class(name))
	return class(name), known
}

// KnowsConstant reports whether the engine has a constant.
func KnowsConstant(name string) bool {
	_, known := builtinConstant(name)
	return known
}

func (in *interp) constant(name string) object {
	if v, found := in.constants[name]; found {
		return v
	}
	v, known := builtinConstant(name)
	if !known {
		in.refuse("the constant %s", name)
	}
	return v
}

func (c *call) classMethod(of class) object {
	switch {
	case c.name == "name":
		return c.str(string(of))
	case c.name == "new" && inherits(of, "Exception"):
		x := &exception{class: of, message: string(of), pos: c.position(), own: true}
		if c.has(0) {
			x.message = c.toS(c.arg(0))
		}
		return x
	case c.name == "<" || c.name == "<=":
		if other := need[class](c.interp, c.arg(0)); inherits(of, other) {
			return of != other || c.name == "<="
		}
	case strings.HasPrefix(string(of), "Digest::"):
		return c.digestMethod(of)
	}
	switch of {
	case "Regexp":
		return c.regexpClassMethod()
	case "File":
		return c.fileMethod()
	case "JSON":
		return c.jsonMethod()
	case "Time":
		return c.timeClassMethod()
	case "Math":
		return c.mathMethod()
	case "Kernel":
		return c.kernelMethod()
	}
	if result := c.constructor(); result != missing {
		return result
	}
	return c.libraryMethod()
}

func (c *call) constructor() object {
	switch c.title() {
	case "String.new":
		return c.str(c.textOr(0, ""))
	case "Array.new":
		if a, ok := c.optional(0).(*array); ok {
			return c.duplicate(a)
		}
		made := c.array()
		if c.optionalBlock(); c.has(0) {
			c.checkLength(c.count(0))
			made = c.array(slices.Repeat([]object{c.optional(1)}, c.count(0))...)
		}
		for i := 0; c.hasBlock() && i < len(made.items); i++ {
			made.items[i] = c.yield(i)
		}
		return made
	case "Array.[]":
		return c.copyOf(c.rest(0))
	case "Hash.new":
		return &hash{fallback: c.optional(0), fallbackProc: c.optionalBlock()}
	case "Hash.[]":
		if len(c.args) == 1 && (is[*hash](c.args[0]) || is[*array](c.args[0])) {
			pairs := c.toArray(c.arg(0)).items
			if slices.ContainsFunc(pairs, func(pair object) bool { return !is[*array](pair) }) {
				c.raise("ArgumentError", "a hash is made of pairs")
			}
			return c.hashOfPairs(mapped(pairs, func(pair object) object {
				if items := pair.(*array).items; len(items) == 1 {
					return c.array(items[0], nil)
				}
				return pair
			}))
		}
		return c.hashOfPairs(mapped(slices.Collect(slices.Chunk(c.rest(0), 2)), func(pair []object) object { return c.array(pair...) }))
	case "Range.new":
		return c.newSpan(c.arg(0), c.arg(1), truthy(c.optional(2)))
	case "Set.new":
		if c.optional(0) == nil {
			return c.newSet(nil)
		}
		return c.otherSet()
	case "Set.[]":
		return c.newSet(c.rest(0))
	case "Proc.new":
		return c.as(wrapper{}, "proc")
	case "IPAddr.new":
		return c.newAddress()
	}
	return missing
}
