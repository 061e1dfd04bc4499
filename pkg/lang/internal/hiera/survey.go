package hiera

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
)

// Backends lists the functions that a hiera.yaml names, if there is such a file.
func Backends(env *environment.Environment, path string) (functions []string, err error) {
	c, err := loadConfig(env, path)
	if c == nil {
		return nil, err
	}
	for _, l := range slices.Concat(c.levels, c.defaults) {
		functions = append(functions, l.function)
	}
	slices.Sort(functions)
	return slices.Compact(functions), nil
}
