package apply

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/bunraku-project/bunraku/internal/node/ledger"
	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// probe finds out which files a catalog manages, before the run, by reading the resources of the types that claim files. It makes providers
// of its own, so that the run's own providers do not cache state that was read this early.
type probe struct {
	*run
	resource.Ledger
	claims map[string][]resource.Claim
	// unread holds the resources that could not be read. They may still manage the files that they managed before.
	unread  map[string]bool
	current *node
}

func (r *run) probe(ctx context.Context, c *catalog.Catalog) *probe {
	p := &probe{Ledger: r.files, claims: map[string][]resource.Claim{}, unread: map[string]bool{}}
	unobserved := r.Options
	unobserved.Observer = Observer{}
	p.run = newRun(&Report{}, r.secrets, unobserved)
	host := &resource.Host{
		Facts:      r.Facts,
		Log:        discardLog{},
		Content:    r.Content,
		FileServer: r.FileServer,
		Ledger:     p,
		Secrets:    r.secrets,
		LibDirs:    r.LibDirs,
	}
	p.inventory = newInventory(r.Options, host, len(c.Resources))
	defer p.closeProviders()
	for _, declared := range c.Resources {
		// The run's own node has its Deferred values resolved.
		own := r.byName[declared.Ref]
		n, err := p.newNode(own.Resource)
		if err != nil {
			// A module's type cannot be asked twice, and may have generated files.
			p.unread[r.ownerOf(own)] = true
		} else if p.registerName(n, n.Title) == nil {
			p.add(n)
		}
	}
	declared := p.nodes
	for _, n := range declared {
		if err := p.admit(ctx, n); err != nil {
			n.instance = nil
			n.problem = err
		}
	}
	for _, n := range declared {
		p.generate(ctx, n, 0)
	}
	for _, n := range p.nodes {
		p.read(ctx, n)
	}
	return p
}

// read reads a resource and those that it expands to, so that they claim their files.
func (p *probe) read(ctx context.Context, n *node) {
	if n.isContainer() {
		return
	}
	var children []*node
	err := n.problem
	if err == nil && n.resourceType.ClaimsFiles && !n.lazy && ctx.Err() == nil {
		err = p.catchPanic(func() error {
			if expander, ok := n.instance.(resource.Expander); ok {
				found, err := expander.Expand(ctx)
				if err == nil {
					children, err = p.adopt(ctx, n, found)
				}
				if err != nil {
					return err
				}
			}
			p.current = n
			_, err := n.instance.Read(ctx)
			return err
		})
	}
	if purger, purges := n.instance.(resource.Purger); purges && err == nil {
		p.current = n
		err = p.catchPanic(func() error { return purger.ClaimPurged(ctx) })
	}
	if err != nil || n.lazy {
		p.unread[p.ownerOf(n)] = true
	}
	for _, child := range children {
		p.read(ctx, child)
	}
}

// Claim implements [resource.Ledger].
func (p *probe) Claim(_ context.Context, claim resource.Claim) {
	claim.Secret = p.isSecretClaim(p.current, claim)
	p.claims[claim.Path] = append(p.claims[claim.Path], claim)
}

// removesFolderOf reports whether the run would remove or replace a directory above an edited file, and so destroy the edit.
func (p *probe) removesFolderOf(edit ledger.Edit) bool {
	for path := edit.Path; !edit.Found.Missing() && path != filepath.Dir(path); path = filepath.Dir(path) {
		wantsChange := slices.ContainsFunc(p.claims[filepath.Dir(path)], func(c resource.Claim) bool { return !c.Right })
		if wantsChange {
			return true
		}
	}
	return false
}
