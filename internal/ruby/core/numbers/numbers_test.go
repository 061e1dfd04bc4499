package numbers_test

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
		`2**10**10`, `1 << 10**12`, `n = 3; loop { n *= n }`, `("9" * 10**6).to_i`,
		`Random.new(1).bytes(10**12)`, `3.pow(2**100000, 2**100000 + 1)`,
	} {
		if answer, err := rubytest.Evaluate(library(), code); err == nil || strings.Contains(err.Error(), "a fault in Bunraku") {
			t.Errorf("%s gives %.40s, %v", code, answer, err)
		}
	}
}

const calls = `
(NUMBER).OPERATOR(NUMBER)
(NUMBER).OPERATOR(NUMBER)
(NUMBER).OPERATOR(ANY)
(INT).BITS(INT)
(INT).SHIFT(SMALL)
(NUMBER).PLAIN
(NUMBER).PLAIN
(NUMBER) ** POWER
(NUMBER).ROUND(PLACES)
(DECIMAL).ROUND(PLACES)
(DECIMAL).ROUND(DIGIT)
(NUMBER).round(PLACES, half: :even)
(INT).to_s(SMALL)
(INT).chr(Encoding::UTF_8)
a = []; (NUMBER).step(NUMBER, STRIDE) { |x| a << x; break if a.size > 30 }; a
a = []; (INT).COUNT(NUMBER) { |x| a << x; break if a.size > 9 }; a
Integer(NUMERAL)
Integer(NUMERAL, BASE)
Float(NUMERAL)
[Integer(ANY, exception: false), Float(ANY, exception: false)]
Math.FUNCTION(NUMBER)
Math.log(DECIMAL, SMALL)
r = Random.new(INT); [r.rand(LIMIT), r.rand, r.bytes(5), r.rand(100), r.seed]
srand(INT); [rand(LIMIT), Random.rand(10), srand]`

func choices() map[string][]string {
	words := strings.Fields
	return map[string][]string{
		"DIGIT":    words(`0 1 2 3 4 5 5 6 7 8 9`),
		"SMALL":    words(`0 1 -1 2 3 -7 10 16 25 36 65 -150 255 1000`),
		"INT":      words(`SMALL SMALL SMALL SMALL 2**32 2**53+1 2**62 2**63-1 -2**63 2**63 2**64+5 -10**25 3**90`),
		"DECIMAL":  {`("" 'DIGIT' '.' 'DIGIT' 'DIGIT' 'DIGIT').to_f`, `("-" 'DIGIT' 'DIGIT' '.' 'DIGIT' 'DIGIT').to_f`, `DIGIT/7.0`, `0.1*DIGIT`},
		"FLOAT":    words(`DECIMAL DECIMAL 0.0 -0.0 0.5 2.5 -3.5 2.675 1e15 1e16 1e-4 1.5e-5 2.0**53 1e300 1.0/0 -1.0/0 0.0/0`),
		"NUMBER":   words(`INT FLOAT`),
		"ANY":      words(`NUMBER nil "1" :a [] true`),
		"OPERATOR": words(`+ - * / % div divmod fdiv == eql? <=> < >= coerce`),
		"BITS":     words(`& | ^ gcd lcm remainder allbits?`),
		"SHIFT":    words(`<< >> []`),
		"PLAIN": words(`to_s inspect to_i to_f -@ abs zero? nonzero? positive? negative? integer? finite? infinite? nan? even? succ pred
			round floor ceil truncate size bit_length digits chr ~ next_float`),
		"POWER": words(`0 1 2 3 10 31 0.5 1.5 2.0 -1.0`), "ROUND": words(`round floor ceil truncate`), "PLACES": words(`0 1 2 3 -1 -2`),
		"STRIDE": words(`1 3 -2 0.1 -0.25 0`), "COUNT": words(`upto downto`), "BASE": words(`2 8 10 16 36 0 1 nil`),
		"NUMERAL": words(`"12" "-0x1A" "0b11" "0o17" "0d19" "017" "089" "1_000" "1__0" "_1" "1_" "+-1" "1.5e3" "1." ".5" "1e" "1.e2" "1e_2" "1_0.2_5" "\t7\n"
			"" "0_8" "0_7" "0x" "zz" "1e400" "1\0" "00" "123456789012345678901234567890" nil 1.9`),
		"FUNCTION": words(`sqrt log log2 log10 exp`),
		"LIMIT":    words(`INT INT 1.5 1..6 1...1 -5...2**70 1.0..2.5 0...0.5 nil`),
	}
}

func TestGeneratedCallsMatchRuby(t *testing.T) {
	rubytest.Compare(t, library(), rubytest.Fill(calls, choices(), 1000), 0.15)
}
