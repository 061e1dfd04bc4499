// Package text holds String, Symbol, Regexp, MatchData and Encoding.
package text

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	return nil
}
