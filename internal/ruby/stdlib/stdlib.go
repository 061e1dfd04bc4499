// Package stdlib holds Ruby's standard libraries, and the core classes that reach the system.
// Package vm explains the terms that its packages use: Refuse, Raise, Spend, Native and machine.
package stdlib

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/certificates"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/clock"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/digests"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/escapes"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/fileutils"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/gem"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/ipaddr"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/json"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/locks"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/mixins"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/openuri"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/pathname"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/psych"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/resolv"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/strscan"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/system"
	"github.com/bunraku-project/bunraku/internal/ruby/stdlib/uri"
	"github.com/bunraku-project/bunraku/internal/ruby/vm"
)

// Definitions returns the classes of this package.
func Definitions() []vm.Definition {
	return slices.Concat(
		certificates.Definitions(),
		clock.Definitions(),
		digests.Definitions(),
		escapes.Definitions(),
		fileutils.Definitions(),
		gem.Definitions(),
		ipaddr.Definitions(),
		json.Definitions(),
		locks.Definitions(),
		mixins.Definitions(),
		openuri.Definitions(),
		pathname.Definitions(),
		psych.Definitions(),
		resolv.Definitions(),
		strscan.Definitions(),
		uri.Definitions(),
		system.Definitions(),
	)
}
