package apply

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/internal/sys/atomicfile"
	"github.com/bunraku-project/bunraku/pkg/apply/internal/graph"
	"github.com/bunraku-project/bunraku/pkg/diag"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// order is the dependency graph of a run. Its vertices are numbered in the order of declaration,
// so of two unrelated resources the one declared first is applied first.
type order struct {
	*graph.Graph
	nodes    []*node
	byVertex []*node
	// links are the relationships, before containers are expanded.
	links  []link
	linked map[[2]*node]bool
}

// link is a relationship between two resources. If refresh is set, a change in the earlier resource refreshes the later one.
type link struct {
	earlier, later *node
	refresh        bool
}

// These say whether refreshes travel along an edge of the graph.
const (
	withRefresh    = true
	withoutRefresh = false
)

// buildGraph builds the graph from containment, and from explicit and then implied relationships.
func (r *run) buildGraph() (*order, error) {
	o := &order{nodes: r.nodes, linked: map[[2]*node]bool{}}
	for _, n := range r.nodes {
		n.entry = len(o.byVertex)
		o.byVertex = append(o.byVertex, n)
		if n.isContainer() {
			o.byVertex = append(o.byVertex, n)
		}
		n.exit = len(o.byVertex) - 1
	}
	o.Graph = graph.New(len(o.byVertex))
	err := r.forEach(func(n *node) error {
		if n.isContainer() {
			// An empty container keeps order, but passes on no refresh.
			o.Add(n.entry, n.exit, withoutRefresh)
		}
		for _, container := range n.containers {
			o.Add(container.entry, n.entry, withRefresh)
			o.Add(n.exit, container.exit, withRefresh)
		}
		for _, relationship := range n.meta.relationships {
			target := r.find(relationship.Target)
			if target == nil {
				return fmt.Errorf("%s names %s, which is not declared", relationship.Kind, relationship.Target)
			}
			o.link(n, relationship.Kind, target)
			for _, part := range target.parts {
				o.link(n, relationship.Kind, part)
			}
		}
		return nil
	})
	// A generated resource follows its generator. These links are added before the automatic ones, because a generator such
	// as concat_file may automatically require the file that it generates, and the first link wins.
	for _, n := range r.nodes {
		if n.generator != nil {
			o.imply(n, resource.Require, n.generator)
		}
	}
	// A weak relationship is added last, and only if it would not make a cycle.
	var weak []link
	for _, n := range r.nodes {
		if related, ok := n.instance.(resource.Related); ok {
			var implied []resource.Relationship
			crash := r.catchPanic(func() error {
				implied = related.Relationships()
				return nil
			})
			if crash != nil {
				n.problem = crash
			}
			for _, relationship := range implied {
				target := r.find(relationship.Target)
				if !relationship.Weak {
					o.imply(n, relationship.Kind, target)
				} else if target != nil {
					weak = append(weak, newLink(n, relationship.Kind, target))
				}
			}
		}
	}
	for _, l := range weak {
		if !o.linked[[2]*node{l.earlier, l.later}] && !o.Reaches(l.later.entry, l.earlier.exit) {
			o.add(l)
		}
	}
	return o, err
}

func newLink(n *node, kind resource.RelationshipKind, target *node) link {
	l := link{earlier: n, later: target, refresh: kind == resource.Notify || kind == resource.Subscribe}
	if kind == resource.Require || kind == resource.Subscribe {
		l.earlier = target
		l.later = n
	}
	return l
}

func (o *order) link(n *node, kind resource.RelationshipKind, target *node) {
	o.add(newLink(n, kind, target))
}

func (o *order) add(l link) {
	o.Add(l.earlier.exit, l.later.entry, l.refresh)
	o.links = append(o.links, l)
	o.linked[[2]*node{l.earlier, l.later}] = true
}

// imply adds an automatic relationship, unless the target is missing or the two are already related in either direction.
func (o *order) imply(n *node, kind resource.RelationshipKind, target *node) {
	if target == nil || target == n {
		return
	}
	areRelated := o.linked[[2]*node{n, target}] || o.linked[[2]*node{target, n}]
	if !areRelated {
		o.link(n, kind, target)
	}
}

// steps lists the resources along one path around a cycle.
func (o *order) steps(cycle graph.Cycle) []*node {
	var steps []*node
	for _, vertex := range cycle.Path {
		steps = append(steps, o.byVertex[vertex])
	}
	return slices.Compact(steps)
}

// refuseCycles returns an error that shows a path around each cycle, and marks
// the resources of the cycles as failed in the report.
func (r *run) refuseCycles() error {
	var refusals []error
	for _, cycle := range r.order.Cycles() {
		steps := r.order.steps(cycle)
		var text strings.Builder
		var where diag.Location
		for _, n := range steps {
			fmt.Fprintf(&text, "\n  %s comes before", n.describe())
			if where.File == "" {
				where = n.location()
			}
		}
		refusals = append(refusals, diag.ErrorAt(where, "dependency cycle:%s\n  %s", text.String(), steps[0].name))
		for _, vertex := range cycle.Members {
			if n := r.order.byVertex[vertex]; !n.isContainer() {
				status := n.newStatus()
				status.Events = []Event{{Status: EventFailure, Message: "it is part of a dependency cycle"}}
				r.report.Resources = append(r.report.Resources, status)
			}
		}
	}
	return errors.Join(refusals...)
}

// draw writes Puppet's three graphs: containment, relationships, and the two together as they are walked.
func (o *order) draw(dir string) error {
	var resources, relationships, expanded drawing
	for _, n := range o.nodes {
		resources.vertex(n.name)
		relationships.vertex(n.name)
		for _, container := range n.containers {
			resources.edge(container.name, n.name, withoutRefresh)
		}
	}
	for _, l := range o.links {
		relationships.edge(l.earlier.name, l.later.name, l.refresh)
	}
	for vertex := range o.byVertex {
		expanded.vertex(o.label(vertex))
		for _, edge := range o.Out(vertex) {
			expanded.edge(o.label(vertex), o.label(edge.To), edge.Refresh)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return errors.Join(
		resources.save(dir, "resources"),
		relationships.save(dir, "relationships"),
		expanded.save(dir, "expanded_relationships"),
	)
}

func (o *order) label(vertex int) string {
	switch n := o.byVertex[vertex]; {
	case !n.isContainer():
		return n.name
	case vertex == n.entry:
		return "start of " + n.name
	default:
		return "end of " + n.name
	}
}

// drawing is a graph in Graphviz's language.
type drawing struct{ strings.Builder }

func (d *drawing) vertex(name string) { fmt.Fprintf(d, "  %q\n", name) }

func (d *drawing) edge(from, to string, refresh bool) {
	style := ""
	if refresh {
		style = " [style=dashed]"
	}
	fmt.Fprintf(d, "  %q -> %q%s\n", from, to, style)
}

func (d *drawing) save(dir, name string) error {
	text := fmt.Appendf(nil, "digraph %s {\n%s}\n", name, d.String())
	return atomicfile.WriteCache(filepath.Join(dir, name+".dot"), text, 0o640)
}
