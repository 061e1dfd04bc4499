package hiera

import (
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
)

// Backends lists the functions that a hiera.yaml names, if there is such a file, and whether a level is set up for GPG.
func Backends(env *environment.Environment, path string) (functions []string, gpg bool, err error) {
	c, err := loadConfig(env, path)
	if c == nil {
		return nil, false, err
	}
	for _, l := range slices.Concat(c.levels, c.defaults) {
		functions = append(functions, l.function)
		for option := range l.options.All() {
			gpg = gpg || l.function == "eyaml_lookup_key" && strings.HasPrefix(option.String(), "gpg_")
		}
	}
	slices.Sort(functions)
	return slices.Compact(functions), gpg, nil
}
