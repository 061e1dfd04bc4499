package packages

import (
	"maps"
	"slices"
	"strings"
)

// relations has the packages of a plan, by name.
type relations map[string]*related

// related is what one package needs and offers. Versions are left out, which can only add ties.
type related struct {
	// needs has the weak dependencies too. Any one name of an entry will do.
	needs    [][]string
	provides []string
	// supplements names the packages that bring this one along, though they do not ask for it.
	supplements []string
	// obscure is set if it needs something that any package might have.
	obscure bool
}

func (r relations) entry(name string) *related {
	if r[name] == nil {
		r[name] = &related{}
	}
	return r[name]
}

// tie leads from a package to one that it may bring along.
type tie struct {
	to string
	// chosen is set if another package might have served.
	chosen bool
}

// ties also returns the packages that answer to each name.
func (r relations) ties() (ties map[string][]tie, answering map[string][]string) {
	ties, answering = map[string][]tie{}, map[string][]string{}
	names := slices.Sorted(maps.Keys(r))
	for _, name := range names {
		for _, provided := range append([]string{name}, r[name].provides...) {
			answering[provided] = append(answering[provided], name)
		}
	}
	for _, name := range names {
		for _, alternatives := range r[name].needs {
			for _, needed := range alternatives {
				for _, other := range answering[needed] {
					if other != name {
						ties[name] = append(ties[name], tie{other, len(alternatives) > 1 || other != needed && !isGenerated(needed)})
					}
				}
			}
		}
		for _, supplemented := range r[name].supplements {
			for _, other := range answering[supplemented] {
				ties[other] = append(ties[other], tie{to: name})
			}
		}
	}
	return ties, answering
}

// isGenerated reports whether a name is one such as libz.so.1 or perl(JSON), for which packages do not compete.
func isGenerated(name string) bool {
	return strings.Contains(name, "(") || strings.Contains(name, ".so.")
}

// divide gives a share to each of the first names, and stops at one for which a call of its own might have gone otherwise:
// it is virtual, an earlier one brings or provides it, or it has a say in a choice that an earlier one also has.
func (r relations) divide(names []string) (shares []share) {
	ties, answering := r.ties()
	brought, chosen := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		if r[name] == nil || slices.ContainsFunc(answering[name], func(other string) bool { return brought[other] }) {
			break
		}
		s, obscure := share{brings: []string{name}}, false
		for i := 0; i < len(s.brings); i++ {
			from := s.brings[i]
			if brought[from] {
				continue // An earlier call would have settled all that it needs.
			}
			s.adds, obscure = append(s.adds, from), obscure || r[from].obscure
			for _, t := range ties[from] {
				if brought[t.to] && (t.chosen || chosen[t.to]) {
					return shares
				}
				chosen[t.to] = chosen[t.to] || t.chosen
				if !slices.Contains(s.brings, t.to) {
					s.brings = append(s.brings, t.to)
				}
			}
		}
		for _, added := range s.adds {
			brought[added] = true
		}
		shares = append(shares, s)
		if obscure {
			break
		}
	}
	return shares
}
