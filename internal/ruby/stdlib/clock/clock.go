// Package clock holds Time, Date and DateTime, and the two features that wait: sleep and Timeout.
package clock

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	return slices.Concat(timeDefinitions(), dateDefinitions(), waitingDefinitions())
}

func ascii(text string) *vm.String { return vm.NewEncoded(text, vm.ASCII) }
