package stdlib_test

import (
	"slices"
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func library() *vm.Library {
	return vm.NewLibrary(slices.Concat(core.Definitions(), stdlib.Definitions())...)
}

func TestRecorded(t *testing.T) { rubytest.CheckRecorded(t, library()) }

func TestEveryClassIsOneOfRubys(t *testing.T) {
	if unknown := library().Unknown(); len(unknown) > 0 {
		t.Errorf("real Ruby lacks %v", unknown)
	}
}

func TestHugeAndDeepValuesAreStopped(t *testing.T) {
	const doubled = `a = ["x" * 1000]; 60.times { a = [a, a] }; `
	const deep = `a = []; 100_000.times { a = [a] }; `
	for _, code := range []string{
		doubled + `JSON.dump(a)`,
		deep + `JSON.dump(a)`,
		deep + `a.to_yaml`,
		`a = []; a << a; JSON.dump(a)`,
		`JSON.load("[" * 1_000_000)`,
		`YAML.load("[" * 1_000_000)`,
		`YAML.load("- " * 5000)`,
		`(["x" * 10_000_000] * 1000).to_yaml`,
		`OpenSSL::PKCS5.pbkdf2_hmac("a", "b", 2**31 - 1, 64, "sha1")`,
		`text = "a0: &a0 [x]\n"; 60.times { |i| text += "a#{i + 1}: &a#{i + 1} [*a#{i}, *a#{i}]\n" }; YAML.unsafe_load(text + "*a60 : 1")`,
		`SecureRandom.hex(2**40)`,
	} {
		answer, err := rubytest.Evaluate(library(), code)
		if err == nil {
			t.Errorf("%s gives %.100s", code, answer)
		}
	}
}
