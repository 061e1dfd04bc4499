package concatfile

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/concatfragment"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/inert"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/originals"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// NewProvider returns the provider of files made from fragments. Each generates
// a File, which does the writing, so that others can subscribe to it by its path.
func NewProvider(host *resource.Host) resource.Provider { return withQuirks(host, 0) }

func withQuirks(host *resource.Host, quirks resource.Quirks) resource.Provider {
	return inert.Provider(func(r *catalog.Resource) (resource.Instance, error) {
		a := attributes.Read(r.Parameters)
		c := &instance{
			host:          host,
			quirks:        quirks,
			declared:      r,
			path:          a.Text("path", r.Title),
			absent:        a.Choice("ensure", "present", "absent") == "absent",
			numeric:       a.Choice("order", "numeric", "alpha") == "numeric",
			force:         a.Bool("force", false),
			format:        a.Choice("format", "plain", "yaml", "json", "json-array", "json-pretty", "json-array-pretty"),
			ensureNewline: a.Bool("ensure_newline", false),
			createsEmpty:  a.Bool("create_empty_file", true),
			hidden:        !a.Bool("show_diff", true),
		}
		if !filepath.IsAbs(c.path) {
			a.Refuse("path", "an absolute path")
		}
		return c, a.Err()
	})
}

type instance struct {
	host     *resource.Host
	quirks   resource.Quirks
	declared *catalog.Resource

	path, format                                        string
	absent, numeric, force, ensureNewline, createsEmpty bool
	// hidden is set if error messages must not quote the content.
	hidden bool

	files     resource.Provider
	fragments *concatfragment.Provider
	// claimed lists the fragments that belong to this file.
	claimed []catalog.Ref
	// own is set if the catalog already declares a File for the path. No File is generated then,
	// and this resource writes the content itself, after that File.
	own *generatedFile
}

// Generate implements [resource.Generator].
func (c *instance) Generate(ctx context.Context) ([]resource.Generated, error) {
	_, files, filesErr := c.host.Catalog.Provider("file")
	_, fragments, fragmentsErr := c.host.Catalog.Provider("concat_fragment")
	if err := errors.Join(filesErr, fragmentsErr); err != nil {
		return nil, err
	}
	c.files = files
	c.fragments = fragments.(*concatfragment.Provider)
	c.claimed = c.fragments.Claim(c.declared, c.path, c.quirks)

	file := &catalog.Resource{Ref: catalog.NewRef("file", c.path), Kind: catalog.KindNative, Parameters: value.NewHash(8)}
	file.Parameters.Put("ensure", value.String("file"))
	if c.absent {
		file.Parameters.Put("ensure", resource.Absent)
	}
	for name, v := range c.declared.Parameters.All() {
		switch name.String() {
		case "owner", "group", "mode", "replace", "backup", "validate_cmd", "show_diff",
			"selinux_ignore_defaults", "selrange", "selrole", "seltype", "seluser":
			file.Parameters.Set(name, v)
		}
	}
	// The file is declared without its content for now, which is enough to check it and to find its relationships.
	outline, err := files.Declare(ctx, file)
	if err != nil {
		return nil, err
	}
	generated := &generatedFile{Instance: outline, concat: c, file: file}
	if _, declared := c.host.Catalog.Find(file.Ref); declared {
		c.own = generated
		return nil, nil
	}
	return []resource.Generated{{Resource: file, Instance: generated, Part: true}}, nil
}

// Pieces lists the fragments, for apply.Rehearse. They are in their order, unless the content of one is Deferred.
func (c *instance) Pieces() []catalog.Ref {
	fragments, err := c.sortedFragments()
	if err != nil {
		return c.claimed
	}
	refs := make([]catalog.Ref, len(fragments))
	for i, f := range fragments {
		refs[i] = f.Ref
	}
	return refs
}

// Relationships implements [resource.Related].
func (c *instance) Relationships() []resource.Relationship {
	var all []resource.Relationship
	if c.own != nil {
		all = append(all, resource.Relationship{Kind: resource.Require, Target: c.own.file.Ref})
	}
	for _, ref := range c.claimed {
		if c.fragments.Fragment(ref) == nil {
			all = append(all, resource.Relationship{Kind: resource.Require, Target: ref})
		}
	}
	return all
}

func (c *instance) Read(ctx context.Context) ([]resource.Property, error) {
	if c.own == nil {
		return nil, nil
	}
	return c.own.Read(ctx)
}

func (c *instance) Change(ctx context.Context, property resource.Property) error {
	return c.own.Change(ctx, property)
}

// generatedFile is the File that a concat_file generates. Its content is put together only when
// it is read, since earlier resources may make the fragments' sources.
type generatedFile struct {
	resource.Instance
	concat *instance
	file   *catalog.Resource
}

// Relationships implements [resource.Related].
func (a *generatedFile) Relationships() []resource.Relationship {
	return a.Instance.(resource.Related).Relationships()
}

// Identity implements [resource.Identified].
func (a *generatedFile) Identity() string { return safefs.Key(a.concat.path) }

func (a *generatedFile) Read(ctx context.Context) ([]resource.Property, error) {
	if !a.concat.absent {
		content, err := a.concat.content(ctx)
		if err != nil {
			return nil, err
		}
		whole := *a.file
		whole.Parameters = a.file.Parameters.Clone()
		isEmpty := content.String() == ""
		switch {
		case isEmpty && !a.concat.createsEmpty:
			whole.Parameters.Put("ensure", resource.Absent)
		case !isEmpty || !a.concat.quirks.Has(originals.EmptyContentIsUnmanaged):
			whole.Parameters.Put("content", content)
		}
		if a.Instance, err = a.concat.files.Declare(ctx, &whole); err != nil {
			return nil, fmt.Errorf("%s: %w", a.concat.declared.Ref, err)
		}
	}
	return a.Instance.Read(ctx)
}
