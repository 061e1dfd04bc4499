package ruby_test

import (
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func TestExpressionsGiveRubysAnswers(t *testing.T) { rubytest.CheckRecorded(t, ruby.Library()) }

func TestEveryClassIsOneOfRubys(t *testing.T) {
	if unknown := ruby.Library().Unknown(); len(unknown) > 0 {
		t.Errorf("vm/known.txt does not have %v, so their missing methods would not be refused", unknown)
	}
}
