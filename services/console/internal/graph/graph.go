// Package graph reduces a catalog to its containment and ordering relationships. It holds no parameter's value.
package graph

import (
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Top is the [Vertex.Parent] of a vertex that has no container.
const Top = -1

// Graph names each vertex by its index, which is the index of its resource in the catalog.
type Graph struct {
	Vertices []Vertex `json:"vertices"`
	Edges    []Edge   `json:"edges"`
}

// Vertex is a resource. Following parents always ends at [Top].
type Vertex struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Parent int    `json:"parent"`
	// Containers has every vertex that contains this one directly, since a class may be in several. Parent is one of them.
	Containers []int  `json:"containers,omitempty"`
	File       string `json:"file,omitempty"`
	Line       int    `json:"line,omitempty"`
}

// Edge says that From is applied before To.
type Edge struct {
	From    int  `json:"from"`
	To      int  `json:"to"`
	Refresh bool `json:"refresh,omitempty"`
}

// Of returns a catalog's graph, without the relationships that an agent adds by itself.
func Of(c *catalog.Catalog) Graph {
	g := Graph{Vertices: make([]Vertex, len(c.Resources)), Edges: []Edge{}}
	index := make(map[catalog.Ref]int, len(c.Resources))
	for i, r := range c.Resources {
		g.Vertices[i] = Vertex{Type: r.Type, Title: r.Title, Parent: Top, File: r.File, Line: r.Line}
		index[r.Ref] = i
	}
	for _, e := range c.Edges {
		container, known := index[e.Source]
		content, alsoKnown := index[e.Target]
		if known && alsoKnown {
			g.Vertices[content].Containers = append(g.Vertices[content].Containers, container)
			g.contain(container, content)
		}
	}
	for i, r := range c.Resources {
		for _, name := range otherNames(r) {
			ref := catalog.Ref{Type: r.Type, Title: name}
			if _, taken := index[ref]; !taken {
				index[ref] = i
			}
		}
	}
	for i, r := range c.Resources {
		g.relate(i, r, index)
	}
	return g
}

// contain sets a vertex's one parent, unless that would make a cycle. A contained class is also in its stage, and the
// containing class is preferred.
func (g *Graph) contain(container, content int) {
	if present := g.Vertices[content].Parent; present != Top && g.Vertices[present].Type != "Stage" {
		return
	}
	for above := container; above != Top; above = g.Vertices[above].Parent {
		if above == content {
			return
		}
	}
	g.Vertices[content].Parent = container
}

// relate adds the edges for a resource's metaparameters. It skips a reference to something that is not in the catalog.
func (g *Graph) relate(self int, r *catalog.Resource, index map[catalog.Ref]int) {
	for _, parameter := range []string{"before", "notify", "require", "subscribe"} {
		for _, text := range texts(r, parameter) {
			ref, _ := catalog.ParseRef(text)
			other, known := index[ref]
			if !known && ref.Type == "File" {
				// A reference to a file may end in a slash.
				other, known = index[catalog.Ref{Type: "File", Title: strings.TrimRight(ref.Title, "/")}]
			}
			if !known {
				continue
			}
			e := Edge{From: self, To: other, Refresh: parameter == "notify" || parameter == "subscribe"}
			if parameter == "require" || parameter == "subscribe" {
				e.From = other
				e.To = self
			}
			g.Edges = append(g.Edges, e)
		}
	}
}

// otherNames returns the names that a reference may use in place of a resource's title.
func otherNames(r *catalog.Resource) []string {
	names := append(texts(r, "alias"), texts(r, "name")...)
	if r.Type == "File" {
		for _, path := range append(texts(r, "path"), r.Title) {
			names = append(names, strings.TrimRight(path, "/"))
		}
	}
	return names
}

// texts returns the strings in a parameter, which may be one string or nested arrays.
func texts(r *catalog.Resource, parameter string) []string {
	v, _ := r.Parameters.Lookup(parameter)
	return flatten(nil, v)
}

func flatten(into []string, v value.Value) []string {
	switch v := v.(type) {
	case value.String:
		return append(into, string(v))
	case value.Array:
		for _, item := range v {
			into = flatten(into, item)
		}
	}
	return into
}
