package concatfragment

import (
	"context"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// Fragment is a declared fragment. Applying it does nothing: its file asks for it.
type Fragment struct {
	inert.Instance
	Ref         catalog.Ref
	Name, Order string
	// Content is nil if the text comes from Sources.
	Content *string
	Sources value.Value
	Secret  bool

	provider *Provider
	// keys are its target and its tags, by which its file finds it.
	keys []string
	used bool
}

// Provider indexes the fragments by their targets and tags, so that each concat_file can find its own.
type Provider struct {
	host    *resource.Host
	byTitle map[string]*Fragment
	byKey   map[string][]*catalog.Resource
	claimed map[string]bool
}

// NewProvider returns the provider of fragments.
func NewProvider(host *resource.Host) resource.Provider {
	return &Provider{host: host, byTitle: map[string]*Fragment{}, claimed: map[string]bool{}}
}

// keys returns the keys by which a file and its fragments find each other: the targets, and one for the resource's tags.
func keys(a *attributes.Reader, targets ...string) []string {
	if tags := a.Texts("tag"); len(tags) > 0 {
		return append(targets, tagKey(tags...))
	}
	return targets
}

// tagKey returns the key for some tags. It starts with a NUL, so that it cannot equal a title or a path.
func tagKey(tags ...string) string { return "\x00" + strings.Join(tags, "\x00") }

// Declare implements [resource.Provider].
func (p *Provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	f := &Fragment{
		Ref:      r.Ref,
		Name:     a.Text("name", r.Title),
		Order:    a.Text("order", "10"),
		Secret:   a.Sensitive("content", "source"),
		provider: p,
	}
	f.Sources, _ = r.Parameters.Lookup("source")
	if a.Has("content") {
		content := a.Text("content", "")
		f.Content = &content
	}
	f.keys = keys(a, a.Text("target", ""))
	earlier := p.byTitle[r.Title]
	switch {
	case earlier != nil && p.byKey != nil && !slices.Equal(earlier.keys, f.keys):
		a.Fail("the file that it belongs to is settled by now")
	case a.Has("content") == a.Has("source"):
		a.Fail("give either content or source")
	case !a.Has("target") && !a.Has("tag"):
		a.Fail("give the target, or the tag, of a concat_file")
	case strings.ContainsAny(f.Order, "/:\n"):
		a.Refuse("order", "a number, or text without '/', ':' or a line break")
	}
	if a.Err() == nil {
		p.byTitle[r.Title] = f
	}
	return f, a.Err()
}

// Read warns of a fragment that no file has claimed.
func (f *Fragment) Read(context.Context) ([]resource.Property, error) {
	if !f.provider.claimed[f.Ref.Title] {
		f.provider.host.Log.Log(resource.Warning, "its target is not a concat_file in the catalog, so it is not used")
	}
	return nil, nil
}

// Use notes that the fragment's file has been put together.
func (f *Fragment) Use() { f.used = true }

// IsUsed implements [resource.Piece].
func (f *Fragment) IsUsed() bool { return f.used }

// Claim returns the fragments that name a file by its title, its path or one of its tags.
func (p *Provider) Claim(file *catalog.Resource, path string, quirks resource.Quirks) []catalog.Ref {
	if p.byKey == nil {
		p.byKey = map[string][]*catalog.Resource{}
		for _, r := range p.host.Catalog.OfType("Concat_fragment") {
			a := attributes.Read(r.Parameters)
			for _, key := range keys(a, a.Text("target", "")) {
				p.byKey[key] = append(p.byKey[key], r)
			}
		}
	}
	a := attributes.Read(file.Parameters)
	fileKeys := keys(a, file.Title, path)
	if !quirks.Has(originals.OneTag) {
		for _, tag := range a.Texts("tag") {
			fileKeys = append(fileKeys, tagKey(tag))
		}
	}
	var refs []catalog.Ref
	seen := map[string]bool{}
	for _, key := range fileKeys {
		for _, r := range p.byKey[key] {
			if !seen[r.Title] {
				seen[r.Title] = true
				p.claimed[r.Title] = true
				refs = append(refs, r.Ref)
			}
		}
	}
	return refs
}

// Fragment returns a fragment, or nil while its content is still Deferred.
func (p *Provider) Fragment(ref catalog.Ref) *Fragment { return p.byTitle[ref.Title] }
