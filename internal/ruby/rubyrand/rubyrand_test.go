package rubyrand

import (
	"fmt"
	"math/big"
	"testing"
)

// The answers are Ruby 3.1's for rand(60), rand(1), rand(10**12), and rand(1000) after a float, which takes two words, and 700 more draws.
func TestAgreesWithRuby(t *testing.T) {
	for seed, want := range map[string]string{
		"0":                    "44 0 204935177845 516",
		"42":                   "38 0 772882432860 612",
		"-7":                   "47 0 845163315737 340",
		"4294967296":           "44 0 204935177845 516",
		"4294967301":           "35 0 888503029743 831",
		"18446744073709551616": "41 0 571763632154 186",
		"170141183460469231731687303715884118073": "55 0 804155884549 120",
		"340282366920938463463374607431768211455": "8 0 553379026591 983",
	} {
		number, _ := new(big.Int).SetString(seed, 10)
		r := New(number)
		got := fmt.Sprint(r.Below(60), r.Below(1), r.Below(1e12))
		r.word()
		r.word()
		for range 700 {
			r.Below(1000)
		}
		if got += fmt.Sprint(" ", r.Below(1000)); got != want {
			t.Errorf("seed %s: got %s, want %s", seed, got, want)
		}
	}
}
