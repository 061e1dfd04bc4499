// Package stdlib holds Ruby's standard libraries, and the core classes that reach the system.
package stdlib

import "github.com/bunraku-project/bunraku/internal/ruby/vm"

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	return nil
}
