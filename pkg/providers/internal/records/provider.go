package records

import (
	"context"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
)

// Provider is a complete provider for a type that needs only a table and a function that reads its attributes.
type Provider struct {
	TypeName, DefaultTarget string
	Table                   *Table
	Read                    func(a *attributes.Reader, title string) resource.Instance
}

// Declare implements [resource.Provider].
func (p *Provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	instance := p.Read(a, r.Title)
	return instance, a.Err()
}

// EditedFile implements filetree.Editor.
func (p *Provider) EditedFile(_ context.Context, r *catalog.Resource) string {
	return attributes.Read(r.Parameters).Text("target", p.DefaultTarget)
}

// List implements [resource.Lister]. As in Puppet, only the default target is listed, and so purged.
func (p *Provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	return p.Table.List(ctx, p.TypeName, p.DefaultTarget)
}

// ClaimListed claims the file that a purge would edit.
func (p *Provider) ClaimListed(ctx context.Context) error {
	p.Table.Claim(ctx, p.DefaultTarget)
	return nil
}
