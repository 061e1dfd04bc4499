// Package collections holds Array, Hash, Range, Enumerable, Enumerator, Struct and Set.
package collections

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	return nil
}
