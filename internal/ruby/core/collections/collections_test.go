package collections_test

import (
	"testing"

	"github.com/bunraku-project/bunraku/internal/ruby/core"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
	"github.com/bunraku-project/bunraku/internal/testkit/rubytest"
)

func TestRecordedCases(t *testing.T) {
	rubytest.CheckRecorded(t, vm.NewLibrary(core.Definitions()...))
}
