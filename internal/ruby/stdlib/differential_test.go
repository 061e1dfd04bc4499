package stdlib_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

const snippetsPerTest = 250

// chooser draws the parts of snippets from a fixed seed.
type chooser struct{ *rand.Rand }

func (c chooser) one(choices ...string) string { return choices[c.IntN(len(choices))] }

// word draws one of the choices, which have spaces between them.
func (c chooser) word(choices string) string { return c.one(strings.Fields(choices)...) }

// some joins up to so many results of draw.
func (c chooser) some(most int, separator string, draw func() string) string {
	parts := make([]string, c.IntN(most+1))
	for i := range parts {
		parts[i] = draw()
	}
	return strings.Join(parts, separator)
}

func (c chooser) text(most int, pieces ...string) string {
	return c.some(most, "", func() string { return c.one(pieces...) })
}

func literal(text string) string { return strings.ReplaceAll(strconv.Quote(text), "#", `\#`) }

func compare(t *testing.T, mostRefused float64, draw func(c chooser) string) {
	t.Parallel()
	c := chooser{rand.New(rand.NewPCG(1, 2))}
	snippets := make([]string, snippetsPerTest)
	for i := range snippets {
		snippets[i] = draw(c)
	}
	rubytest.Compare(t, library(), snippets, mostRefused)
}

func (c chooser) scalarText() string {
	switch c.IntN(4) {
	case 0:
		return c.text(4, strings.Fields("0 1 7 9 59 _ , . : - + e+ E- 0x 0b f 99999999999999999999")...)
	case 1:
		return c.word(`y n Y yes No ON off ~ null NULL true .inf -.INF .NaN << = 2020-01-02 2020-2-31 :a :'a' :"a"b :: 1:30 --- ...`)
	case 2:
		return c.text(40, "word", "a longer piece", " ", " ", "\n", "é")
	}
	return c.text(5, "a", "no", " ", "\n", "\t", "\r", ":", ": ", "#", " #", "'", `"`, `\`, "-", "?", "[", "}", ",", "é", "😀", "\u0085", "\u2028", "\x00", "\x7f", "*", "1", "%")
}

// data writes a value in Ruby. The variable "shared" may stand in it several times.
func (c chooser) data(depth int) string {
	kind := c.IntN(10)
	switch {
	case kind < 2 && depth > 0:
		return "[" + c.some(3, ", ", func() string { return c.data(depth - 1) }) + "]"
	case kind < 4 && depth > 0:
		return "{" + c.some(3, ", ", func() string { return "(" + c.data(c.IntN(5)/4) + ").itself => " + c.data(depth-1) }) + "}"
	case kind == 4:
		return c.word(`nil true false 0 -5 2**70 1.5 1e20 1e-7 shared shared /a.b/i /a:\sb/ "\xff".b`)
	case kind == 5:
		return literal(c.scalarText()) + ".to_sym"
	}
	return literal(c.scalarText())
}

func TestYAMLIsWrittenAsInRuby(t *testing.T) {
	compare(t, 0.1, func(c chooser) string {
		options := c.one("", "", "line_width: -1", "line_width: 20", "indentation: 4", "indentation: 3, line_width: 5")
		return fmt.Sprintf("shared = %s; (%s).to_yaml(%s)", c.word("[] [1] {1=>2}"), c.data(3), options)
	})
}

func (c chooser) yamlNode(indent string, depth int) string {
	inner := func() string { return c.yamlNode(indent+"  ", depth-1) }
	prefix := c.one("", "", "", "", "", "", "", "", "&a ", "&b ", "! ", "!!str ", "!x ", "!!int ", "!!float ", "!ruby/sym ", "!binary ")
	kind := c.IntN(10)
	switch {
	case kind < 2 && depth > 0:
		return prefix + c.some(3, "", func() string { return "\n" + indent + "- " + inner() })
	case kind < 5 && depth > 0:
		return prefix + c.some(3, "", func() string { return "\n" + indent + c.word(`a b << '<<' 1 :c no`) + ": " + inner() })
	case kind == 5:
		return c.one("*a", "*b", "[*a, *b]", "{a: 1, b}", "[a: 1, 'b']", "{a:1}", "[a?b, :c]", "!ruby/regexp /a/i", "[http://a, {b: c:d}]")
	case kind == 6:
		return prefix + c.word("| > |- >+ |2") + "\n" + indent + strings.ReplaceAll(c.scalarText(), "\n", "\n"+indent)
	case kind == 7:
		quote := c.word(`' "`)
		return prefix + quote + c.scalarText() + quote
	}
	return prefix + c.scalarText()
}

func TestYAMLIsReadAsInRuby(t *testing.T) {
	compare(t, 0.4, func(c chooser) string {
		text := c.one("", "--- ", "x: &a {a: 0, z: 1}\ny: &b {b: 2, z: 3}\nz: ") + c.yamlNode(" ", 3) + c.one("", "\n")
		options := c.one("", ", aliases: true", ", aliases: true, symbolize_names: true", ", aliases: true, permitted_classes: [Symbol, Regexp]")
		return fmt.Sprintf("YAML.%s(%s%s)", c.word("load safe_load"), literal(text), options)
	})
}

func TestJSONIsWrittenAsInRuby(t *testing.T) {
	// A key may be written by inspect, which escapes these differently in each release of Ruby.
	plainKeys := strings.NewReplacer(`\x7f`, "", `\u0085`, "")
	compare(t, 0.01, func(c chooser) string {
		call := c.one("JSON.generate(%s, nil)", "JSON.pretty_generate(%s, nil)", "(%s).to_json", "JSON.dump([%s])",
			"JSON.generate(%s, indent: '.', space_before: ' ', max_nesting: 2)", "JSON.pretty_generate(%s, array_nl: ' ', indent: '\t')")
		return "shared = {}; " + fmt.Sprintf(call, plainKeys.Replace(c.data(3))) + ".b"
	})
}

func (c chooser) jsonText(depth int) string {
	space := func() string { return c.one("", "", "", "", "", "", " ", "\n", "/* c */", "// c\n") }
	quoted := func() string {
		return `"` + c.text(3, "a", "b", "é", `\n`, `\"`, `\\`, `\/`, `\q`, `\u00e9`, `\ud83d\ude00`, `\u0000`, "/*") + `"`
	}
	text := quoted()
	switch kind := c.IntN(12); {
	case kind < 3 && depth > 0:
		text = "[" + c.some(3, ",", func() string { return c.jsonText(depth - 1) }) + "]"
	case kind < 6 && depth > 0:
		text = "{" + c.some(3, ",", func() string { return space() + quoted() + space() + ":" + c.jsonText(depth-1) }) + "}"
	case kind < 9:
		text = c.word("null true false 0 -0 -0.0 12 1.50 1e3 1E-2 1e999 123456789012345678901234567890")
	case kind == 9:
		text = c.one("NaN", "-Infinity", "01", "-", "1.", ".5", "1e", "+1", "nul", "", "\"\t\"", `"\u12"`, "'a'", "1 2", "\f1", `"`)
	}
	return space() + text + space()
}

func TestJSONIsReadAsInRuby(t *testing.T) {
	compare(t, 0.01, func(c chooser) string {
		call := c.one("JSON.parse(%s)", "JSON.load(%s)", "JSON.parse(%s, symbolize_names: true, max_nesting: 2)")
		return fmt.Sprintf(call, literal(c.jsonText(3)))
	})
}

func (c chooser) address() string {
	text := c.word(`0.0.0.0 10.1.2.3 127.0.0.1 169.254.1.1 172.20.0.9 192.168.1.255 255.255.255.255 :: ::1 ::2 ::1.2.3.4 ::ffff:10.2.3.4
		fe80::1 fe80::1%eth0 FD00::a:0:0:1 [2001:db8::1] 1:0:0:2:0:0:0:3 1:0:2:3:4:5:6:7 ::1:0 ::ffff:0:0 0:0:1::`)
	if c.IntN(5) == 0 {
		text = c.text(9, "1", "1:", "ab:", "0:", ":", "::", "1.2.3.4", ".", "256", "01", "00001", " ", "[", "]", "%a")
	}
	return literal(text + c.one("", "", "", "/0", "/8", "/24", "/31", "/64", "/129", "/08", "/255.255.0.0", "/255.0.255.0", "/ffff::", "/255.0.0.0/8"))
}

func TestIPAddrIsAsInRuby(t *testing.T) {
	compare(t, 0.02, func(c chooser) string {
		call := c.word(`to_s to_string to_i hton family prefix netmask reverse ip6_arpa succ native ipv4_mapped ipv4_compat ipv4_mapped?
			ipv4_compat? loopback? private? link_local? to_range zone_id ~ <<(9) >>(9) mask(12) mask("255.0.0.0") instance_variables`)
		if c.IntN(3) == 0 {
			operand := c.one(c.address(), "IPAddr.new("+c.address()+")", "1", "nil", "2**40", "[]")
			call = c.word("include? == <=> & | eql?") + "(" + operand + ")"
		}
		return fmt.Sprintf("v = IPAddr.new(%s%s).%s; [v, v.is_a?(String) && v.encoding]", c.address(), c.one("", "", "", "", "", ", 2", ", Socket::AF_INET6"), call)
	})
}

func TestVersionsAreAsInRuby(t *testing.T) {
	compare(t, 0, func(c chooser) string {
		version := func() string {
			return c.word("0 1 1 2 01") + c.text(3, ".0", ".0", ".1", ".10", ".a", ".rc1", "-1", "-b", "a", ".", " ")
		}
		call := c.one("a <=> b", "[a == b, a.eql?(b), a.hash == b.hash]", "a <=> "+literal(version()), "[a.bump, a.release, a.prerelease?]",
			"[a.segments, a.canonical_segments, a.approximate_recommendation]",
			`r = Gem::Requirement.new("`+c.one("", "= ", "!=", "> ", "<", ">= ", "<= ", "~> ", "~> ", "=> ")+version()+`"); [r.to_s, r =~ a]`)
		return fmt.Sprintf("a = Gem::Version.new(%q); b = Gem::Version.new(%q); %s", version(), version(), call)
	})
}

func TestEscapesAreAsInRuby(t *testing.T) {
	compare(t, 0, func(c chooser) string {
		call := c.word(`Shellwords.escape Shellwords.split Shellwords.split CGI.escape CGI.unescape CGI.escapeHTML ERB::Util.u ERB::Util.h
			Base64.encode64 Base64.decode64 Base64.urlsafe_encode64 Base64.urlsafe_decode64 Base64.strict_decode64`)
		text := c.text(6, "a", "YQ", "=", " ", "\n", "'", `"`, `\`, "$", "é", "%", "%41", "%ff", "+", "~", "*", "<&", "-_", "@^")
		return fmt.Sprintf("v = %s(%s%s); [v, Array(v).map(&:encoding)]", call, literal(text), c.one("", "", "", ".b"))
	})
}

func (c chooser) uri() string {
	if c.IntN(4) == 0 {
		return literal(c.text(7, "a", "http:", ":", "/", "//", "@", "?", "#", "%", "%41", "%zz", " ", "1", ".", "[", "é", "'", "\n", "|"))
	}
	start := c.one("", "", "http:", "http:", "HTTPS:", "file:", "ftp:", "puppet:", "postgres:", "a+b:")
	if c.IntN(4) > 0 {
		start += "//" + c.one("", "", "", "u@", "u:p@", ":@", "@") + c.one("h", "H.example", "localhost", "", "[::1]", "a_b") + c.one("", "", ":", ":80", ":0443")
	}
	return literal(start + c.text(3, "/a", "/b.c", "/", "/..", "/.", "d") + c.one("", "", "?", "?q=a b&r=<'`>") + c.one("", "", "#", "#f"))
}

func TestURIsAreAsInRuby(t *testing.T) {
	compare(t, 0.25, func(c chooser) string {
		change := c.word(`scheme="https" user="v" password="w" host="x.y" port=8080 port=nil port="81" path="/p" query="a=é" query=nil fragment="g"`)
		call := c.one("u", "u", "u", "u + "+c.uri(), "u + "+literal(c.text(4, "x", "/", "../", "./", "..")), "u."+change+"; u")
		return fmt.Sprintf(`u = URI(%s); u = (%s); parts = %%i[to_s scheme userinfo user password host hostname port path opaque query fragment]
			parts << :request_uri << :origin if u.is_a?(URI::HTTP) && u.host && u.port
			[u.class, parts.map { |part| v = u.send(part); v.is_a?(String) && v.encoding != Encoding::UTF_8 ? [v, v.encoding] : v }]`, c.uri(), call)
	})
}

func TestPatternOfURIsIsAsInRuby(t *testing.T) {
	compare(t, 0, func(c chooser) string {
		pattern := c.one(
			"URI.regexp", "URI::DEFAULT_PARSER.make_regexp", "URI::RFC2396_Parser.new.make_regexp(nil)",
			"URI.regexp(%w[http a+b])", `URI::DEFAULT_PARSER.make_regexp(["file", /https?/i])`, `URI.regexp("http")`, "URI.regexp([])",
		)
		host := "[" + c.text(6, "1", "aB", "12345", ":", ":", "::", "1.2.3.4") + "]"
		anyByte := string(rune(' ' + c.IntN('~'-' '+1)))
		loose := c.text(8, "a", ":", "/", "//", "@", "?", "#", "%41", "%z", ";", "_", "1", host, host, anyByte, anyByte, "é", " x:")
		text := c.one(c.uri(), literal("http:"+loose), literal("see http://"+loose))
		return fmt.Sprintf(`r = %s; m = r.match(%s); [m.to_a, m&.pre_match, r.options, r.frozen?]`, pattern, text)
	})
}

func TestSourceOfURIPatternIsRefused(t *testing.T) {
	for _, use := range []string{
		`r.source`, `r.inspect`, `/\A#{r}/`, `r == /a/`, `r.hash`, `r.dup.to_s`, `Regexp.new(r).source`,
		`Regexp.union(r, "a")`, `r.match("a:b").regexp.source`, `r.to_yaml`,
	} {
		answer, err := rubytest.Evaluate(library(), "r = URI.regexp; "+use+"; nil")
		if err == nil || !strings.Contains(err.Error(), "the source of URI.regexp") {
			t.Errorf("%s gives %s, %v", use, answer, err)
		}
	}
}

func TestAddressesOfResolvAreAsInRuby(t *testing.T) {
	compare(t, 0.05, func(c chooser) string {
		text := c.one(
			c.some(8, ":", func() string { return c.word("0 0 0 1 aB") })+c.one("", "", "::", "::1", ":1.2.3.4"),
			c.one("", "fe80:")+c.text(6, "1:", ":", "::", "0", "1.2.3.4", "%a", "12345"),
			"1.2."+c.text(3, "0", "1", "25", "6", ".", ".3", "\n"),
		)
		call := c.one("Resolv::AddressRegex.match(text)&.captures", "Resolv::IPv6.create(text)", "Resolv::IPv4.create(text).to_name")
		return "text = " + literal(text) + "; " + call
	})
}
