package inventory

import (
	"cmp"
	"slices"
)

// term is the hash of something that a node has, such as one value of a fact. Two things may have the same term,
// which only costs a needless read.
type term uint32

// nodeID stands for a node's name in the lists, which take most of the index's memory.
type nodeID int32

// postings is an inverted index: it has the list of nodes for each term. It is not safe for concurrent use.
type postings struct {
	// lists are sorted.
	lists map[term][]nodeID
	ids   map[string]nodeID
	nodes map[nodeID]indexedNode
	// lastID is the highest that has been given out.
	lastID nodeID
}

type indexedNode struct {
	name string
	// terms are sorted.
	terms []term
}

func newPostings() *postings {
	return &postings{lists: map[term][]nodeID{}, ids: map[string]nodeID{}, nodes: map[nodeID]indexedNode{}}
}

// set replaces a node's terms with others, which are sorted and distinct. With no terms, the node is forgotten. Only the
// lists of the terms that differ are touched, and from one run to the next those are few.
func (p *postings) set(name string, terms []term) {
	id, isKnown := p.ids[name]
	if !isKnown {
		p.lastID++
		id = p.lastID
	}
	old := p.nodes[id].terms
	for _, t := range old {
		if !has(terms, t) {
			p.remove(t, id)
		}
	}
	for _, t := range terms {
		if !has(old, t) {
			at, _ := slices.BinarySearch(p.lists[t], id)
			p.lists[t] = slices.Insert(p.lists[t], at, id)
		}
	}
	if len(terms) == 0 {
		delete(p.ids, name)
		delete(p.nodes, id)
		return
	}
	p.ids[name] = id
	p.nodes[id] = indexedNode{name: name, terms: terms}
}

func (p *postings) remove(t term, id nodeID) {
	list := p.lists[t]
	if len(list) == 1 {
		delete(p.lists, t)
		return
	}
	at, _ := slices.BinarySearch(list, id)
	p.lists[t] = slices.Delete(list, at, at+1)
}

// withAll names the nodes that have all the given terms. It goes through only the shortest of their lists.
func (p *postings) withAll(terms ...term) (names []string) {
	byListLength := func(a, b term) int { return cmp.Compare(len(p.lists[a]), len(p.lists[b])) }
	rarest := slices.MinFunc(terms, byListLength)
	for _, id := range p.lists[rarest] {
		node := p.nodes[id]
		lacksOne := slices.ContainsFunc(terms, func(t term) bool { return !has(node.terms, t) })
		if !lacksOne {
			names = append(names, node.name)
		}
	}
	return names
}

func has(sorted []term, t term) bool {
	_, found := slices.BinarySearch(sorted, t)
	return found
}
