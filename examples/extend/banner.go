package main

import (
	"context"
	"path/filepath"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// bannerType returns the resource type banner, which keeps a greeting in a file such as /etc/motd.
func bannerType() resource.Type {
	return resource.Type{
		Schema: &resource.Schema{
			Name: "banner",
			Doc:  "A file that greets people who log in.",
			Attributes: []resource.Attribute{
				{Name: "path", Namevar: true, Doc: "The file's absolute path."},
				{Name: "text", Property: true, Doc: "What the file says."},
			},
		},
		NewProvider: func(host *resource.Host) resource.Provider {
			return bannerProvider{files: textfile.New(host)}
		},
		ClaimsFiles: true,
	}
}

// bannerProvider serves all the banners of one run.
type bannerProvider struct{ files *textfile.Files }

// Declare checks the attributes of one resource, before the run changes anything.
func (p bannerProvider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	given := attributes.Read(r.Parameters)
	b := banner{
		files:  p.files,
		path:   given.Text("path", r.Title),
		text:   textfile.Terminated(given.Text("text", "Welcome")),
		secret: given.Sensitive("text"),
	}
	if !filepath.IsAbs(b.path) {
		given.Fail("the path of a banner must be absolute")
	}
	return b, given.Err()
}

// banner is one declared resource.
type banner struct {
	files      *textfile.Files
	path, text string
	secret     bool
}

// Read says what the file holds and what it should hold. Bunraku compares the two.
func (b banner) Read(ctx context.Context) ([]resource.Property, error) {
	b.files.Claim(ctx, b.path, b.secret)
	current, err := b.files.ReadOrEmpty(b.path)
	if err != nil {
		return nil, err
	}
	return []resource.Property{{Name: "text", Current: value.String(current), Desired: value.String(b.text)}}, nil
}

// Change is called only if they differ, and never in a noop run.
func (b banner) Change(ctx context.Context, _ resource.Property) error {
	return b.files.Write(ctx, b.path, b.text)
}
