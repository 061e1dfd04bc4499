// Package stdlib stands in for the Ruby functions of puppetlabs-stdlib and
// puppetlabs-inifile. The installed version of each module decides which
// functions there are and how they behave, quirks included. What has no stand-in
// here is left to be reported as Ruby.
package stdlib

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/environment"
	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
)

// Functions returns the stand-ins for the modules of an environment.
func Functions(env *environment.Environment) ([]function.Function, error) {
	stdlib, stdlibErr := installed(env, "stdlib")
	inifile, inifileErr := installed(env, "inifile")
	return slices.Concat(stdlibFunctions(stdlib), inifileFunctions(inifile)), errors.Join(stdlibErr, inifileErr)
}

func stdlibFunctions(r release) []function.Function {
	if !r.atLeast(4, 25) || r.atLeast(11, 0) {
		return nil
	}
	return slices.Concat(
		arrayFunctions(r), hashFunctions(r), rangeFunctions(), conversionFunctions(r), stringFunctions(r), escapeFunctions(r),
		pathFunctions(r), networkFunctions(r), factFunctions(r), randomFunctions(r), digestFunctions(r), resourceFunctions(r),
		writerFunctions(r), readerFunctions(r), predicateFunctions(r), validatorFunctions(r), deprecationFunctions(r),
	)
}

// release is a module's version, as far as it decides behaviour. The zero release is that of no module.
type release struct{ major, minor int }

// installed returns the release of a module, if it is the one from puppetlabs.
func installed(env *environment.Environment, name string) (release, error) {
	module := env.Module(name)
	if module == nil {
		return release{}, nil
	}
	metadata, err := env.Metadata(module)
	if err != nil || metadata.Name != "puppetlabs-"+name {
		return release{}, err
	}
	var r release
	if _, err := fmt.Sscanf(metadata.Version, "%d.%d", &r.major, &r.minor); err != nil {
		return release{}, fmt.Errorf("the module in %s has the version '%s', which is not of the form 1.2.3", module.Dir, metadata.Version)
	}
	return r, nil
}

func (r release) atLeast(major, minor int) bool {
	return r.major > major || r.major == major && r.minor >= minor
}

// since returns the functions if they had arrived by this release.
func (r release) since(major, minor int, functions ...function.Function) []function.Function {
	if !r.atLeast(major, minor) {
		return nil
	}
	return functions
}

// before returns the functions if this release is older than the one that removed them.
func (r release) before(major, minor int, functions ...function.Function) []function.Function {
	if r.atLeast(major, minor) {
		return nil
	}
	return functions
}

// namespaced names functions as this release does: version 9 moved them under stdlib::.
func (r release) namespaced(functions ...function.Function) []function.Function {
	if !r.atLeast(9, 0) {
		return functions
	}
	// The first two releases of 9 let strict = error refuse the old names.
	return moved("stdlib", !r.atLeast(9, 2), functions...)
}
