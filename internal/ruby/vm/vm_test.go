package vm_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/internal/ruby/syntax"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func TestRecordedCasesGiveRubysAnswers(t *testing.T) { rubytest.CheckRecorded(t, ruby.Library()) }

func TestWhatCannotBeExactIsRefused(t *testing.T) {
	library := ruby.Library()
	for _, code := range []string{
		`nil.to_s.equal?(nil.to_s)`,
		`2.times.map { /a/.object_id }`,
		`[Float::NAN] == [Float::NAN]`,
		`Symbol.allocate`,
		`module String; end`,
		`def a; break; end`,
		`a = []; defined?(a[0] = 1)`,
		`def a = eval("return 1"); a`,
		`def a = eval("[1].each { return 1 }"); a`,
		`def to_s = eval("super"); to_s`,
		`eval("1 +")`,
		`/(a\1?)+/`,
		`/(\2a|())*/`,
	} {
		answer, err := rubytest.Evaluate(library, code)
		if _, refused := errors.AsType[*syntax.UnsupportedError](err); !refused {
			t.Errorf("%s gives %s, %v", code, answer, err)
		}
	}
}

// Set SEED to a number in the environment for other programs.
func TestSplicedSnippetsEndCleanly(t *testing.T) {
	seed, _ := strconv.ParseUint(os.Getenv("SEED"), 10, 64)
	random := rand.New(rand.NewPCG(seed, 0))
	snippets := rubytest.RecordedSnippets(t)
	library := ruby.Library()
	t.Chdir(t.TempDir())
	for range 4000 {
		code := splice(random, snippets[random.IntN(len(snippets))], snippets[random.IntN(len(snippets))])
		checkEndsCleanly(t, library, code)
	}
}

// splice puts one snippet, or some of it, into another. Most ways keep the syntax valid, so that the machine gets to run the result.
func splice(random *rand.Rand, host, guest string) string {
	words := regexp.MustCompile(`[@$:]*\w+[?!]?`)
	places := words.FindAllStringIndex(host, -1)
	place := places[random.IntN(len(places))]
	before, after := host[:place[0]], host[place[1]:]
	switch random.IntN(4) {
	case 0:
		return before + "(" + guest + ")" + after
	case 1:
		offered := words.FindAllString(guest, -1)
		return before + offered[random.IntN(len(offered))] + after
	case 2:
		intruders := strings.Fields("break next return retry yield super self nil raise freeze")
		return before + intruders[random.IntN(len(intruders))] + after
	}
	return "begin\n" + host + "\nensure\n" + guest + "\nend"
}

func checkEndsCleanly(t *testing.T, library *vm.Library, code string) {
	ended := make(chan error, 1)
	go func() {
		_, err := rubytest.Evaluate(library, code)
		ended <- err
	}()
	select {
	case err := <-ended:
		if err != nil && strings.Contains(err.Error(), "a fault in Bunraku") {
			t.Errorf("%s\n\t%v", code, err)
		}
	case <-time.After(time.Minute):
		t.Fatalf("this does not end: %s", code)
	}
}
