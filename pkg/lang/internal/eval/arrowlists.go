package eval

import (
	"slices"

	"github.com/bunraku-project/bunraku/internal/model/valuetree"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// longArrowList is the length from which a list that several resources share stops repeating a target for each of them. Repeats change
// nothing in a run, and would make the catalog grow with the square of their number.
const longArrowList = 256

// arrowLists holds the values of before and notify that arrows extend, by the identity of the array that was given.
//
// Puppet appends to that array in place. Resources that got one array, from a single declaration, a default or an
// override, therefore get each other's arrows too. Real code is ordered and refreshed by those relationships.
type arrowLists map[valuetree.Identity]*arrowList

type arrowList struct {
	targets value.Array
	// firstSource is the resource whose arrow first added a target, once the list is long.
	firstSource map[value.String]*declaredResource
}

// add notes an arrow. The source's parameter does not show it until [arrowLists.applyTo] is called.
func (lists arrowLists) add(source *declaredResource, parameter string, target value.String, pos diag.Pos) {
	a := source.parameterToExtend(parameter, pos)
	id, isList := identifyArray(a.value)
	if !isList {
		// A single value becomes an array that this resource alone has.
		a.value = valuetree.Copy(withoutUndef(value.Flatten(a.value)))
		id, _ = identifyArray(a.value)
	}
	if lists[id] == nil {
		lists[id] = &arrowList{targets: withoutUndef(value.Flatten(a.value))}
	}
	lists[id].add(source, target)
}

func (l *arrowList) add(source *declaredResource, target value.String) {
	if len(l.targets) >= longArrowList {
		if first := l.firstSource[target]; first != nil && first != source {
			return
		}
		if l.firstSource == nil {
			l.firstSource = map[value.String]*declaredResource{}
		}
		l.firstSource[target] = source
	}
	l.targets = append(l.targets, target)
}

// applyTo gives a resource the extended form of each array that it holds, and returns how many targets those arrays have.
func (lists arrowLists) applyTo(r *declaredResource) (targets int) {
	for _, parameter := range [...]string{"before", "notify"} {
		a := r.parameters.Find(parameter)
		if a == nil {
			continue
		}
		id, isList := identifyArray(a.value)
		if extended := lists[id]; isList && extended != nil {
			a.value = slices.Clip(extended.targets)
			targets += len(extended.targets)
		}
	}
	return targets
}

func identifyArray(v value.Value) (valuetree.Identity, bool) {
	if _, isArray := v.(value.Array); !isArray {
		return valuetree.Identity{}, false
	}
	return valuetree.Identify(v)
}
