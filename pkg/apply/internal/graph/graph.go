// Package graph orders the vertices of a directed graph, and finds its cycles. Vertices are numbered from 0, and the
// lowest ready vertex goes first.
package graph

import (
	"container/heap"
	"slices"
)

// Graph is a directed graph. Two vertices may be joined more than once.
type Graph struct {
	out [][]Edge
}

// Edge leads to a vertex that must come later.
type Edge struct {
	To int
	// Refresh is set if changes travel along the edge.
	Refresh bool
}

// New returns a graph of size vertices and no edges.
func New(size int) *Graph { return &Graph{out: make([][]Edge, size)} }

// Add adds an edge, which makes from come before to.
func (g *Graph) Add(from, to int, refresh bool) {
	g.out[from] = append(g.out[from], Edge{To: to, Refresh: refresh})
}

// Out returns the edges that leave a vertex.
func (g *Graph) Out(vertex int) []Edge { return g.out[vertex] }

// Reaches reports whether edges lead from one vertex to another. A vertex reaches itself.
func (g *Graph) Reaches(from, to int) bool {
	seen := map[int]bool{from: true}
	for queue := []int{from}; len(queue) > 0 && !seen[to]; queue = queue[1:] {
		for _, edge := range g.out[queue[0]] {
			if !seen[edge.To] {
				seen[edge.To] = true
				queue = append(queue, edge.To)
			}
		}
	}
	return seen[to]
}

// Walk yields the vertices in topological order: each one only after all that come before it are done.
type Walk struct {
	graph *Graph
	// waiting counts, for each vertex, the edges into it from vertices that are not done.
	waiting []int
	ready   vertexHeap
}

// Walk starts a walk. It never reaches the vertices in or after a cycle.
func (g *Graph) Walk() *Walk {
	w := &Walk{graph: g, waiting: make([]int, len(g.out))}
	for _, edges := range g.out {
		for _, edge := range edges {
			w.waiting[edge.To]++
		}
	}
	for vertex, count := range w.waiting {
		if count == 0 {
			// The vertices come in ascending order, which is already a heap.
			w.ready = append(w.ready, vertex)
		}
	}
	return w
}

// Clone returns a walk that goes on from the same point, and leaves this one as it is.
func (w *Walk) Clone() *Walk {
	return &Walk{graph: w.graph, waiting: slices.Clone(w.waiting), ready: slices.Clone(w.ready)}
}

// Next takes the lowest vertex that is ready.
func (w *Walk) Next() (vertex int, found bool) {
	if len(w.ready) == 0 {
		return 0, false
	}
	return heap.Pop(&w.ready).(int), true
}

// Retry puts back a vertex that was taken and is not done.
func (w *Walk) Retry(vertex int) { heap.Push(&w.ready, vertex) }

// Done marks a vertex as done, and releases the vertices that were waiting for it.
func (w *Walk) Done(vertex int) {
	for _, edge := range w.graph.out[vertex] {
		w.waiting[edge.To]--
		if w.waiting[edge.To] == 0 {
			heap.Push(&w.ready, edge.To)
		}
	}
}

// vertexHeap is a min-heap of vertices, for container/heap.
type vertexHeap []int

func (h vertexHeap) Len() int           { return len(h) }
func (h vertexHeap) Less(i, j int) bool { return h[i] < h[j] }
func (h vertexHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *vertexHeap) Push(vertex any)   { *h = append(*h, vertex.(int)) }

func (h *vertexHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// Cycle is a set of vertices that all lead to one another.
type Cycle struct {
	// Members is sorted.
	Members []int
	// Path is a shortest path from the first member back to itself. It lists that member only once.
	Path []int
}

// Cycles returns the cycles, sorted by their first member. It uses Tarjan's algorithm for strongly connected components.
func (g *Graph) Cycles() []Cycle {
	var (
		cycles  []Cycle
		stack   []int
		visited int
		// order numbers the vertices from 1 as they are visited. closed marks those whose component is complete.
		order  = make([]int, len(g.out))
		closed = make([]bool, len(g.out))
		visit  func(vertex int) int
	)
	// visit returns the lowest number that can be reached from a vertex, among the vertices that are not closed.
	visit = func(vertex int) (lowest int) {
		visited++
		order[vertex] = visited
		lowest = visited
		base := len(stack)
		loops := false
		stack = append(stack, vertex)
		for _, edge := range g.out[vertex] {
			if order[edge.To] == 0 {
				lowest = min(lowest, visit(edge.To))
			} else if !closed[edge.To] {
				lowest = min(lowest, order[edge.To])
				loops = loops || edge.To == vertex
			}
		}
		if lowest == order[vertex] {
			for _, member := range stack[base:] {
				closed[member] = true
			}
			if loops || len(stack)-base > 1 {
				members := slices.Sorted(slices.Values(stack[base:]))
				cycles = append(cycles, Cycle{Members: members, Path: g.shortestCycle(members)})
			}
			stack = stack[:base]
		}
		return lowest
	}
	for vertex := range g.out {
		if order[vertex] == 0 {
			visit(vertex)
		}
	}
	slices.SortFunc(cycles, func(a, b Cycle) int { return a.Members[0] - b.Members[0] })
	return cycles
}

// shortestCycle finds a shortest path from the first member back to itself, by a breadth-first search among the members.
func (g *Graph) shortestCycle(members []int) []int {
	start := members[0]
	cameFrom := map[int]int{}
	for queue := []int{start}; ; queue = queue[1:] {
		for _, edge := range g.out[queue[0]] {
			if edge.To == start {
				path := []int{queue[0]}
				for vertex := queue[0]; vertex != start; {
					vertex = cameFrom[vertex]
					path = append(path, vertex)
				}
				slices.Reverse(path)
				return path
			}
			_, member := slices.BinarySearch(members, edge.To)
			if _, seen := cameFrom[edge.To]; member && !seen {
				cameFrom[edge.To] = queue[0]
				queue = append(queue, edge.To)
			}
		}
	}
}
