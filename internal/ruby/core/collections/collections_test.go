package collections_test

import (
	"strings"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func TestRecordedCases(t *testing.T) {
	rubytest.CheckRecorded(t, vm.NewLibrary(core.Definitions()...))
}

func TestEndlessWorkMeetsALimit(t *testing.T) {
	library := vm.NewLibrary(core.Definitions()...)
	const shared = "a = []; 60.times { a = [a, a] }; "
	for _, code := range []string{
		"Array.new(10**12)", "(1..10**12).to_a", "[0] * 10**12", "[][10**12] = 1", "[].fill(0, 0, 10**12)",
		"[1].values_at(0..10**12)", "a = [0] * 1000; a.product(a, a, a)", "(1..).find { false }",
		"[1].cycle { }", shared + "a.flatten", shared + "a.join",
	} {
		answer, err := rubytest.Evaluate(library, code)
		if err == nil || strings.Contains(err.Error(), "does not support") {
			t.Errorf("%s gives %.40s, %v, and meets no limit", code, answer, err)
		}
	}
}
