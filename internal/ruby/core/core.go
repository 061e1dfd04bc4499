// Package core holds Ruby's core classes for the interpreter: text, numbers and collections.
//
// Each method does what Ruby 3.1 does, or refuses, so that real Ruby can take over. A method that is left out is
// refused too. Package vm explains refusing and the other terms that these packages use.
package core

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/core/collections"
	"github.com/bunraku-project/bunraku/internal/ruby/core/numbers"
	"github.com/bunraku-project/bunraku/internal/ruby/core/text"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns the core classes.
func Definitions() []vm.Definition {
	return slices.Concat(singletons(), text.Definitions(), numbers.Definitions(), collections.Definitions())
}
