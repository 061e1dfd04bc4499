// Package escapes holds Ruby's libraries that encode text: Base64, Shellwords, and the escapes of CGI and ERB.
package escapes

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns the modules of this package.
func Definitions() []vm.Definition {
	return slices.Concat([]vm.Definition{base64Definition()}, shellwordsDefinitions(), webDefinitions())
}

// charge counts the work of encoding text, of which each byte may become several.
func charge(m *vm.Machine, text string, growth int) {
	m.CheckBytes(growth * len(text))
	m.SpendBytes(growth * len(text))
}

func isAlphanumeric(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}
