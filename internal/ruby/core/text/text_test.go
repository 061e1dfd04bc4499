package text_test

import (
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func library() *vm.Library { return vm.NewLibrary(core.Definitions()...) }

func TestRecordedCases(t *testing.T) { rubytest.CheckRecorded(t, library()) }

func TestHugeResultsEndTheRun(t *testing.T) {
	for _, code := range []string{
		`"a" * 10**12`, `"ab" * (2**62)`, `"a".ljust(10**12)`, `"a".center(2**62, "éé")`, `"%999999999999d" % 1`, `"%.*f" % [10**9, 1]`,
		`s = +"a"; loop { s << s }`, `["a"].pack("a99999999999")`,
		`"".unpack("C9999999999")`, `"a".crypt("$6$rounds=999999999$salt")`, `"a".crypt("$2b$31$" + "a" * 22)`,
	} {
		if answer, err := rubytest.Evaluate(library(), code); err == nil || strings.Contains(err.Error(), "a fault in Bunraku") {
			t.Errorf("%s gives %.40s, %v", code, answer, err)
		}
	}
}

// calls are made on the string s.
const calls = `
s.PLAIN
s.PLAIN
s.PLAIN
s.EDIT
s.EDIT!
s.ONE(ARG)
s.ONE(ARG)
s.ONE(PART)
s[INT]
s[INT, INT]
s[RANGE]
s[RE, GROUP]
s.slice!(PLACE)
s[PLACE] = ARG
s.byteslice(PLACE)
s.insert(INT, STR)
s.setbyte(INT, INT)
s.FIND(PATTERN)
s.FIND(PATTERN, INT)
s.CUT(PATTERN)
s.split(PATTERN, INT)
s.SUB(PATTERN, REPLACEMENT)
s.SUB(PATTERN, REPLACEMENT)
s.SUB(PATTERN) { |m| "<#{m}#{$1}>" }
s.PAD(INT, PART)
s.TR(SET, SET)
s.SELECT(SET)
s.SELECT(SET, SET)
s.lines(PART, chomp: true)
s.to_i(INT)
NUMERAL.NUMBER
s.encode(ENCODING)
s.encode(ENCODING, ENCODING, invalid: :replace, undef: :replace)
s.force_encoding(ENCODING).PLAIN
a = []; WORD.upto(WORD, [true, false][INT % 2]) { |x| a << x; break if a.size > 40 }; a
WORD.succ
SYMBOL.inspect
SYMBOL.NAMED
RE.DESCRIBE
RE.MATCH(s)
RE.match(s)&.FOUND
Regexp.union(PATTERN, PATTERN)
format("%" + 'FLAG' + 'WIDTH' + 'VERB', VALUE)
FORMAT % [VALUE, VALUE]
FORMAT % {a: VALUE}
[ITEM, ITEM].pack('DIRECTIVE' 'COUNT' 'DIRECTIVE' 'COUNT')
[s].pack('PACKED' 'COUNT')
s.unpack('DIRECTIVE' 'COUNT' 'DIRECTIVE' 'COUNT')
s.unpack1('PACKED' 'COUNT')`

// report shows all that a call can affect: the bytes and encodings of its result and its receiver, and the last match.
const report = `def show(v) = v.is_a?(String) ? [v.b, v.encoding] : v.is_a?(Array) ? v.map { |e| show(e) } : v
"before" =~ /e/; s = STR; v = begin; CALL; end; [show(v), show(s), $~.to_a, $~&.pre_match]`

func choices() map[string][]string {
	words := strings.Fields
	return map[string][]string{
		"STR": {
			`""`, `"a"`, `"hello world"`, `"hello world"`, `"Hello, World"`, `"  a b\t c \n"`, `"a,b,,c,,"`, `"l1\nl2\r\n\nl3\n"`, `"héllo wörld"`, `"aab-ccl"`,
			`"日本語 l"`, `"ß É"`, `"\0 a\0b \0"`, `"12 apples"`, `"a\xffb".b`, `"hello".b`, `"l\xe3\x81"`, `"hello".freeze`, `105.to_s`, `"\#{a}\e\x7f\u0085\u2028\u00a0\\"`, `"aGVsbG8=\n"`,
		},
		"PART":        {`""`, `"l"`, `"ll"`, `" "`, `","`, `"\n"`, `"é"`, `"h"`, `"ld"`, `"a"`, `"\xff".b`, `"l".b`},
		"ARG":         words(`STR STR PART PART INT nil :l RE 1.5`),
		"INT":         words(`0 0 1 1 2 3 5 8 11 12 16 200 -1 -2 -5 -11 -12`),
		"RANGE":       words(`(INT..INT) (INT...INT) (INT..) (..INT)`),
		"PLACE":       words(`INT INT,INT RANGE PART RE RE,GROUP`),
		"GROUP":       words(`0 1 2 -1 -2 -3 "x" :y`),
		"RE":          words(`/l/ /l+/ // /\s*/ /(l)(o)?/ /(?<x>[a-e])(?<y>l)?/ /^\w/ /$/ /\b/ /./m /H/i /,/ /(,)|b/ /é/ /a\/b/ /(?i:h)/ /(?m)a.b/x /(?:a)|(?:b)/ %r{/}`),
		"PATTERN":     words(`RE RE RE PART PART nil`),
		"REPLACEMENT": words(`PART '<\0>' '\1\2' '\k<x>' '\\\\' "\\'" 'é\&' {"l"=>1} nil`),
		"SET":         words(`"l" "a-z" "^l" "lo" "A-Z" "" "^" "a-" "-" "z-a" "é-ü" 'a\-c' "^a-k" "xy" "ll" '\\\\'`),
		"PLAIN": words(`length bytesize empty? reverse reverse! chars bytes lines codepoints split ord chr sum inspect dump to_sym to_s to_i to_f b
			succ succ! clear scrub scrub! scrub("?") valid_encoding? ascii_only? each_line.to_a each_char.to_a encode +@ -@ upcase(:ascii)`),
		"EDIT": words(`upcase downcase capitalize swapcase strip lstrip rstrip chomp chop squeeze`),
		"ONE": words(`+ * == eql? <=> << concat prepend replace include? start_with? end_with? casecmp casecmp? chomp chomp! delete_prefix
			delete_suffix! [] =~ getbyte lines ljust`),
		"FIND": words(`index rindex match match?`), "CUT": words(`split partition rpartition scan start_with?`),
		"SUB": words(`sub gsub sub! gsub!`), "PAD": words(`ljust rjust center`),
		"TR": words(`tr tr! tr_s tr_s!`), "SELECT": words(`count delete delete! squeeze squeeze!`),
		"NUMERAL":  words(`"12" "-0x1A" "0b11" "0o17" "017" "089" "1_000" "1__0" "_1" "+-1" "1.5e3" "1." ".5" "1e" "1_0.2_5" "\n7" "0_8" "0x" "0x_1" "0_x1" "zz" "1e400" "123456789012345678901234567890"`),
		"NUMBER":   words(`to_i to_f hex oct to_i(2) to_i(16) to_i(36) to_i(0)`),
		"ENCODING": words(`"utf-8" "binary" Encoding::US_ASCII`),
		"WORD":     words(`"" "a" "e" "Z" "az" "zz" "Zz" "a9" "9" "08" "11" "1.9" "a-9" "z.z" "1.9.9" "-" "a!" "-9" "9--9" "a--z"`),
		"SYMBOL":   words(`:a :Ab :a? :a= :"a?=" :"a-b" :"" :"9a" :+ :[]= :"=" :"&&" :@a :@@a :"@" :"@1" :$a :$1 :$0 :"$01" :$~ :$-w :é :"a\n" :! :"A=" :"@a="`),
		"NAMED":    words(`to_s length upcase capitalize succ [](INT) <=>(SYMBOL) <=>("a") casecmp?(SYMBOL) start_with?(PART) =~(RE) match(RE) empty?`),
		"DESCRIBE": words(`source to_s inspect options names named_captures ==(RE) ===(ARG)`),
		"MATCH":    words(`=~ === match match?`),
		"FOUND":    words(`to_a captures named_captures pre_match post_match [](GROUP) [](RANGE) [](INT,INT) begin(GROUP) offset(GROUP) values_at(GROUP,GROUP) string regexp`),
		"FLAG":     {"", "", "-", "+", "0", "#", " ", "#0", "+0"},
		"WIDTH":    {"", "", "3", "12", ".0", ".2", "8.3"},
		"VERB":     words(`s p c d i x o b e f g a y`),
		"VALUE":    words(`0 7 -255 65 2**70 -(2**70) 1.5 -0.0 2.675 1e20 1.0/0 1e-7 "12" "0x1f" "é" "abc" nil :a [1]`),
		"FORMAT":   words(`"%s%%%s" "%2$s%1$s" "%1$s%s" "%*d" "%.*f" "%<a>5s" "%-5{a}|" "%{b}" "%<a>s%s" "%" "%s%s%s" "%5-d" "%s".b`),
		"ITEM":     words(`INT INT 2**40 2**70 1.5 "ab" "4f1" nil 233`),
		"PACKED":   words(`a A Z H h B b m U`), "DIRECTIVE": words(`PACKED PACKED C c n N v V s> L q Q> G e x`), "COUNT": {"", "", "*", "*", "0", "2", "7"},
	}
}

func TestGeneratedCallsMatchRuby(t *testing.T) {
	var lines []string
	for call := range strings.Lines(strings.TrimSpace(calls)) {
		lines = append(lines, strings.NewReplacer("\n", "; ", "CALL", strings.TrimSpace(call)).Replace(report))
	}
	rubytest.Compare(t, library(), rubytest.Fill(strings.Join(lines, "\n"), choices(), 1000), 0.1)
}

func TestLineEndsAreEncodedAsInRuby(t *testing.T) {
	const lines = `
s = TEXT.dup; v = (s.METHOD(TARGET OPTION) rescue $!.message.b); [v.b, v.encoding, s.b, s.encoding]`
	choices := map[string][]string{
		"TEXT":   {`""`, `"a\r\nb\rc\n\r\r\n\r"`, `"\n\n".b`, `"é\r\né\n"`, `"\r\xff\n"`, `"é\r\n".b`, `"a\n".encode("US-ASCII")`},
		"METHOD": {"encode", "encode!"},
		"TARGET": {"", "", "", `"UTF-8",`, `"BINARY",`, `"US-ASCII",`, `"UTF-8", "UTF-8",`, `"UTF-8", "BINARY",`},
		"OPTION": {
			"universal_newline: true", "crlf_newline: true", "cr_newline: 1", "crlf_newline: false", "newline: :universal",
			"newline: :crlf", "newline: :cr", "newline: :lf", "newline: :other", `newline: "cr"`,
			"newline: nil, crlf_newline: true", "newline: :lf, universal_newline: true",
		},
	}
	rubytest.Compare(t, library(), rubytest.Fill(lines, choices, 400), 0.2)
}
