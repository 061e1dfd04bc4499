package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/apply/internal/schedule"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Generated resources may generate others, to this depth.
const maxGenerationDepth = 16

// prepare checks and declares every resource, and adds the generated ones. It changes nothing.
func (r *run) prepare(ctx context.Context, c *catalog.Catalog) error {
	var refusals []error
	for _, declared := range c.Resources {
		n, err := r.newNode(declared)
		if err == nil {
			err = r.registerName(n, n.Title)
		}
		if err != nil {
			refusals = append(refusals, n.refusal(err))
			continue
		}
		r.add(n)
	}
	if refusals != nil {
		return errors.Join(refusals...)
	}
	for _, edge := range c.Edges {
		container := r.byName[edge.Source]
		content := r.byName[edge.Target]
		if container == nil || content == nil || !container.isContainer() {
			return fmt.Errorf("the catalog puts %s inside %s, but does not have both, or the second is no container", edge.Target, edge.Source)
		}
		content.containers = append(content.containers, container)
	}
	if err := r.forEach(func(n *node) error { return r.admit(ctx, n) }); err != nil {
		return err
	}
	r.generateAll(ctx)
	if err := r.forEach(func(n *node) error { return r.check(ctx, n) }); err != nil {
		return err
	}
	return r.findSchedules()
}

// generateAll puts the generated resources straight after their generators.
// Tidy is asked last, so that it spares the files that others generate.
func (r *run) generateAll(ctx context.Context) {
	declared := r.nodes
	generated := map[*node][]*node{}
	for _, isTidy := range []bool{false, true} {
		for _, n := range declared {
			if (n.Type == "Tidy") != isTidy {
				continue
			}
			first := len(r.nodes)
			r.generate(ctx, n, 0)
			if len(r.nodes) > first {
				generated[n] = r.nodes[first:]
			}
		}
	}
	ordered := make([]*node, 0, len(r.nodes))
	for _, n := range declared {
		ordered = append(ordered, n)
		ordered = append(ordered, generated[n]...)
	}
	r.nodes = ordered
}

func (r *run) check(ctx context.Context, n *node) error {
	if checker, ok := n.instance.(resource.Checker); ok && n.problem == nil {
		return r.catchPanic(func() error { return checker.Check(ctx) })
	}
	return nil
}

// forEach calls check for every resource, and joins the errors. In a rehearsal the errors are only collected.
func (r *run) forEach(check func(n *node) error) error {
	var refusals []error
	for _, n := range r.nodes {
		r.recorder.setCurrent(n)
		if err := check(n); err != nil && r.rehearsal != nil {
			r.rehearsal.note(n, err)
		} else if err != nil {
			refusals = append(refusals, n.refusal(err))
		}
	}
	r.recorder.setCurrent(nil)
	return errors.Join(refusals...)
}

// admit resolves a resource's Deferred values, reads its metaparameters, and has its provider declare it.
func (r *run) admit(ctx context.Context, n *node) error {
	if err := r.resolveDeferred(ctx, n, r.LazyDeferred); err != nil {
		return err
	}
	if err := n.readMetaparameters(); err != nil {
		return err
	}
	err := r.catchPanic(func() error {
		if err := r.declare(ctx, n); err != nil {
			return err
		}
		return r.registerOtherNames(n)
	})
	n.admitted = true
	if errors.Is(err, errCrashed) {
		// The catalog is not at fault, so the resource fails alone, at its turn.
		n.instance = nil
		n.problem = err
		err = nil
	}
	return err
}

// declare asks the provider to check n, and stores the instance that it returns.
func (r *run) declare(ctx context.Context, n *node) error {
	if n.isContainer() || n.instance != nil {
		return nil
	}
	var provider resource.Provider
	provider, n.problem = r.providerOf(n.resourceType)
	if provider == nil {
		// The type has no provider. Only this resource fails, when its turn comes.
		return nil
	}
	if n.lazy {
		// The parameters that are not Deferred are enough to find most relationships, but not to generate resources.
		if early, err := provider.Declare(ctx, withoutDeferred(n.Resource)); err == nil {
			n.instance = early
		}
		if _, generates := n.instance.(resource.Generator); !generates {
			return nil
		}
		if err := r.resolveDeferred(ctx, n, resolveAll); err != nil {
			return err
		}
	}
	instance, err := provider.Declare(ctx, n.Resource)
	if err == nil {
		n.instance = instance
	}
	return err
}

// generate adds to the run the resources that n generates. If that fails, nothing is added, and n fails at its turn.
func (r *run) generate(ctx context.Context, n *node, depth int) {
	generator, ok := n.instance.(resource.Generator)
	_, assembles := generator.(assembler)
	// A rehearsal must not read the machine, so it runs only the generators that read nothing but the catalog.
	if !ok || r.rehearsal != nil && !assembles {
		r.rehearsal.noteGenerator(n)
		return
	}
	if depth == maxGenerationDepth {
		n.problem = errors.New("resources keep on generating others")
		return
	}
	r.recorder.setCurrent(n)
	defer r.recorder.setCurrent(nil)
	n.generated = true
	var children []*node
	n.problem = r.catchPanic(func() error {
		generated, err := generator.Generate(ctx)
		if err == nil {
			children, err = r.adopt(ctx, n, generated)
		}
		return err
	})
	for _, child := range children {
		if errors.Join(r.registerName(child, child.Title), r.registerOtherNames(child)) != nil {
			// An earlier sibling is the same resource.
			continue
		}
		child.meta.relationships = append(child.meta.relationships, n.meta.relationships...)
		r.add(child)
		r.generate(ctx, child, depth+1)
	}
}

// adopt makes nodes of those generated resources that the catalog does not have.
func (r *run) adopt(ctx context.Context, parent *node, generated []resource.Generated) ([]*node, error) {
	children := make([]*node, 0, len(generated))
	for _, g := range generated {
		if r.find(g.Resource.Ref) != nil {
			continue
		}
		adopted := *g.Resource
		adopted.File = parent.File
		adopted.Line = parent.Line
		adopted.Tags = parent.Tags
		ownTags := append(slices.Clip(g.Resource.Tags), strings.ToLower(adopted.Type))
		for _, tag := range ownTags {
			if !slices.Contains(adopted.Tags, tag) {
				adopted.Tags = append(slices.Clip(adopted.Tags), tag)
			}
		}
		child, err := r.newNode(&adopted)
		child.instance = g.Instance
		child.generator = parent
		child.containers = parent.containers
		child.admitted = true
		child.isBorrowed = g.Instance != nil
		child.meta = parent.meta
		child.meta.relationships = nil
		if err == nil && child.isContainer() {
			err = errors.New("a container cannot be generated")
		}
		if err == nil {
			err = child.readMetaparameters()
		}
		if err == nil {
			err = r.declare(ctx, child)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s", child.name, child.redact(err.Error()))
		}
		identity, unique := child.identity()
		isDeclared := unique && r.byName[catalog.Ref{Type: child.Type, Title: identity}] != nil
		if !isDeclared {
			children = append(children, child)
			if g.Part {
				parent.parts = append(parent.parts, child)
			}
		}
	}
	return children, nil
}

// findSchedules gives each resource the schedule that it names, which is either declared or built in.
func (r *run) findSchedules() error {
	declared := map[*node]*schedule.Schedule{}
	err := r.forEach(func(n *node) (err error) {
		if n.Type == "Schedule" {
			declared[n], err = schedule.Parse(n.Parameters)
		}
		return err
	})
	if err != nil {
		return err
	}
	return r.forEach(func(n *node) error {
		name := n.meta.scheduleName
		if name == "" {
			return nil
		}
		n.meta.schedule = declared[r.find(catalog.Ref{Type: "Schedule", Title: name})]
		if n.meta.schedule != nil {
			return nil
		}
		var builtin bool
		n.meta.schedule, builtin = schedule.Builtin(name)
		if !builtin {
			return fmt.Errorf("its schedule '%s' is not declared", name)
		}
		return nil
	})
}
