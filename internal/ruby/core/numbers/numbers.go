// Package numbers holds Integer, Float, Math and Random.
package numbers

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	return nil
}
