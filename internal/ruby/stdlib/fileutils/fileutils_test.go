package fileutils_test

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
