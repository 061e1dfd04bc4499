package packages

import (
	"maps"
	"slices"
	"strings"
)

// relations has the packages of a plan, by name.
type relations map[string]*packageRelations

// packageRelations lists the names that one package needs and provides. Versions are ignored, which can only add dependencies, and so errs
// towards separate calls.
type packageRelations struct {
	// needs lists the dependencies, including weak ones. Each is a list of alternatives.
	needs    [][]string
	provides []string
	// supplements names the packages whose installation pulls this one in, although they do not depend on it.
	supplements []string
	// needsUnknown is set if it needs a file that any package of the plan might supply.
	needsUnknown bool
}

func (r relations) entry(name string) *packageRelations {
	if r[name] == nil {
		r[name] = &packageRelations{}
	}
	return r[name]
}

// dependency leads from a package to one that installing it may pull in.
type dependency struct {
	to string
	// isChoice is set if another package could have met the same need.
	isChoice bool
}

// dependencies returns the dependencies of each package within the plan, and for each name the packages that have or provide it.
func (r relations) dependencies() (dependencies map[string][]dependency, providersOf map[string][]string) {
	dependencies = map[string][]dependency{}
	providersOf = map[string][]string{}
	names := slices.Sorted(maps.Keys(r))
	for _, name := range names {
		for _, provided := range append([]string{name}, r[name].provides...) {
			providersOf[provided] = append(providersOf[provided], name)
		}
	}
	for _, name := range names {
		for _, alternatives := range r[name].needs {
			for _, needed := range alternatives {
				for _, other := range providersOf[needed] {
					if other != name {
						isChoice := len(alternatives) > 1 || other != needed && !isGenerated(needed)
						dependencies[name] = append(dependencies[name], dependency{to: other, isChoice: isChoice})
					}
				}
			}
		}
		for _, supplemented := range r[name].supplements {
			for _, other := range providersOf[supplemented] {
				dependencies[other] = append(dependencies[other], dependency{to: name})
			}
		}
	}
	return dependencies, providersOf
}

// isGenerated reports whether a name is one such as libz.so.1 or perl(JSON), for which packages do not compete.
func isGenerated(name string) bool {
	return strings.Contains(name, "(") || strings.Contains(name, ".so.")
}

// divide works out which packages each name brings, in order. It stops at the first name for which a call of
// its own might have had another result: the name is virtual, an earlier name already brings or provides it,
// or it shares with an earlier name a dependency that had alternatives.
func (r relations) divide(names []string) (shares []batchShare) {
	dependencies, providersOf := r.dependencies()
	brought := map[string]bool{}
	chosen := map[string]bool{}
	for _, name := range names {
		isProvidedAlready := slices.ContainsFunc(providersOf[name], func(other string) bool { return brought[other] })
		if r[name] == nil || isProvidedAlready {
			break
		}
		s := batchShare{brings: []string{name}}
		needsUnknown := false
		for i := 0; i < len(s.brings); i++ {
			from := s.brings[i]
			if brought[from] {
				// An earlier call would have settled all of its dependencies.
				continue
			}
			s.adds = append(s.adds, from)
			needsUnknown = needsUnknown || r[from].needsUnknown
			for _, t := range dependencies[from] {
				if brought[t.to] && (t.isChoice || chosen[t.to]) {
					return shares
				}
				chosen[t.to] = chosen[t.to] || t.isChoice
				if !slices.Contains(s.brings, t.to) {
					s.brings = append(s.brings, t.to)
				}
			}
		}
		for _, added := range s.adds {
			brought[added] = true
		}
		shares = append(shares, s)
		if needsUnknown {
			break
		}
	}
	return shares
}
