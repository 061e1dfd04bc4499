package catalog

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/value"
)

// Difference lists how one catalog differs from another. It holds no secret.
type Difference struct {
	// Resources lists the removed resources first, and then the added and changed ones in their new order.
	Resources      []ResourceChange `json:"resources,omitempty"`
	AddedClasses   []string         `json:"added_classes,omitempty"`
	RemovedClasses []string         `json:"removed_classes,omitempty"`
	// Moved names the fewest resources, as Type[title], whose move explains the new order of declaration.
	Moved []string `json:"moved,omitempty"`
}

// IsEmpty reports whether the two catalogs are equivalent.
func (d Difference) IsEmpty() bool {
	return len(d.Resources)+len(d.AddedClasses)+len(d.RemovedClasses)+len(d.Moved) == 0
}

// Change says whether a resource was added, removed or changed.
type Change string

// The kinds of change.
const (
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
)

// ResourceChange is how one resource differs.
type ResourceChange struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Change Change `json:"change"`
	// Parameters are sorted by name. A resource that was added or removed lists all of its parameters.
	Parameters []ParameterChange `json:"parameters,omitempty"`

	// The rest is set only for a resource that is in both catalogs.
	AddedTags         []string `json:"added_tags,omitempty"`
	RemovedTags       []string `json:"removed_tags,omitempty"`
	AddedContainers   []string `json:"added_containers,omitempty"`
	RemovedContainers []string `json:"removed_containers,omitempty"`
	// Exported is the new value, if it changed.
	Exported *bool `json:"exported,omitempty"`
}

// Ref names the resource.
func (c ResourceChange) Ref() Ref { return Ref{Type: c.Type, Title: c.Title} }

// Diff compares two catalogs of a node. It ignores the fields that change with every compile, the environment's name, and where in the code
// a resource was declared.
//
// Secrets are compared, and then redacted: see [ParameterChange.Redacted]. IsSecret names
// the parameters that are secret however they are written, and may be nil.
func Diff(from, to *Catalog, isSecret func(typeName, parameter string) bool) Difference {
	var d Difference
	d.AddedClasses = missingFrom(from.Classes, to.Classes)
	d.RemovedClasses = missingFrom(to.Classes, from.Classes)
	before := indexOf(from)
	after := indexOf(to)
	secrets := newSecrets(from, to, isSecret)
	for _, r := range from.Resources {
		if _, kept := after.positions[r.Ref]; !kept {
			d.Resources = append(d.Resources, ResourceChange{
				Type: r.Type, Title: r.Title, Change: Removed, Parameters: diffParameters(r, &Resource{Ref: r.Ref}, secrets),
			})
		}
	}
	var oldPositions []int
	for _, r := range to.Resources {
		position, existed := before.positions[r.Ref]
		if !existed {
			d.Resources = append(d.Resources, ResourceChange{
				Type: r.Type, Title: r.Title, Change: Added, Parameters: diffParameters(&Resource{Ref: r.Ref}, r, secrets),
			})
			continue
		}
		oldPositions = append(oldPositions, position)
		old := from.Resources[position]
		c := ResourceChange{
			Type: r.Type, Title: r.Title, Change: Changed, Parameters: diffParameters(old, r, secrets),
			AddedTags: missingFrom(old.Tags, r.Tags), RemovedTags: missingFrom(r.Tags, old.Tags),
			AddedContainers:   missingFrom(before.containers[r.Ref], after.containers[r.Ref]),
			RemovedContainers: missingFrom(after.containers[r.Ref], before.containers[r.Ref]),
		}
		if old.Exported != r.Exported {
			c.Exported = new(r.Exported)
		}
		differences := len(c.Parameters) + len(c.AddedTags) + len(c.RemovedTags) + len(c.AddedContainers) + len(c.RemovedContainers)
		if differences > 0 || c.Exported != nil {
			d.Resources = append(d.Resources, c)
		}
	}
	for _, position := range outOfOrder(oldPositions) {
		d.Moved = append(d.Moved, from.Resources[position].String())
	}
	return d
}

// index finds a resource's position in its catalog, and the resources that contain it.
type index struct {
	positions  map[Ref]int
	containers map[Ref][]string
}

func indexOf(c *Catalog) index {
	x := index{positions: make(map[Ref]int, len(c.Resources)), containers: make(map[Ref][]string, len(c.Resources))}
	for position, r := range c.Resources {
		x.positions[r.Ref] = position
	}
	for _, edge := range c.Edges {
		x.containers[edge.Target] = append(x.containers[edge.Target], edge.Source.String())
	}
	return x
}

// missingFrom returns, sorted, the candidates that are not in the list.
func missingFrom(list, candidates []string) []string {
	if slices.Equal(list, candidates) {
		return nil
	}
	sorted := slices.Sorted(slices.Values(list))
	var missing []string
	for _, candidate := range candidates {
		if _, found := slices.BinarySearch(sorted, candidate); !found {
			missing = append(missing, candidate)
		}
	}
	slices.Sort(missing)
	return slices.Compact(missing)
}

// outOfOrder returns the numbers that are not in a longest rising subsequence.
func outOfOrder(numbers []int) []int {
	if slices.IsSorted(numbers) {
		return nil
	}
	// ends[n] is where the best subsequence of length n+1 ends.
	var ends []int
	// previous[i] is the position before i in the best subsequence that ends at i, or -1 if there is none.
	previous := make([]int, len(numbers))
	for i, number := range numbers {
		length, _ := slices.BinarySearchFunc(ends, number, func(end, number int) int { return numbers[end] - number })
		previous[i] = -1
		if length > 0 {
			previous[i] = ends[length-1]
		}
		if length == len(ends) {
			ends = append(ends, i)
		}
		ends[length] = i
	}
	// The longest subsequence is followed from its end, and whatever it skips is out of order.
	var rest []int
	kept := ends[len(ends)-1]
	for i, number := range slices.Backward(numbers) {
		if i == kept {
			kept = previous[i]
		} else {
			rest = append(rest, number)
		}
	}
	slices.Reverse(rest)
	return rest
}

// same is stricter than [value.Identical]: the order of a hash counts, since templates walk it.
func same(a, b value.Value) bool {
	switch a := a.(type) {
	case value.String:
		b, ok := b.(value.String)
		return ok && a == b
	case value.Sensitive:
		b, ok := b.(value.Sensitive)
		return ok && same(a.Unwrap(), b.Unwrap())
	case value.Array:
		b, ok := b.(value.Array)
		return ok && slices.EqualFunc(a, b, same)
	case *value.Hash:
		b, ok := b.(*value.Hash)
		return ok && same(a.Keys(), b.Keys()) && same(a.Values(), b.Values())
	case value.Rich:
		b, ok := b.(value.Rich)
		return ok && same(a.RichData(), b.RichData())
	}
	return value.Identical(a, b)
}
