package acl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/safefs"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// system holds the Windows calls that the type needs.
type system struct {
	lookUp func(name string) (winacl.SID, error)
	nameOf func(winacl.SID) string
	read   func(path string) (winacl.Descriptor, error)
	write  func(path string, d winacl.Descriptor) error
}

type provider struct {
	catalog resource.Catalog
	// system is nil except on Windows.
	system *system
	// files maps the folded paths of the catalog's files to their titles. It is made when first needed.
	files map[string]string
}

// NewProvider returns the provider of access lists.
func NewProvider(host *resource.Host) resource.Provider {
	p := &provider{catalog: host.Catalog}
	if runtime.GOOS == "windows" {
		p.system = &system{lookUp: winacl.Lookup, nameOf: winacl.SID.Name, read: readList, write: writeList}
	}
	return p
}

// readList and writeList reach the target as a file resource does, through no link that a user has planted.
func readList(path string) (winacl.Descriptor, error) {
	entry, err := safefs.Locate(path, safefs.NoFollow)
	if err != nil {
		return winacl.Descriptor{}, err
	}
	defer entry.Close()
	return winacl.Read(entry.Path())
}

func writeList(path string, d winacl.Descriptor) error {
	entry, err := safefs.Locate(path, safefs.NoFollow)
	if err != nil {
		return err
	}
	defer entry.Close()
	return winacl.Write(entry.Path(), d)
}

// instance is one acl resource.
type instance struct {
	*provider
	target, owner, group, purge string
	permissions                 []permission
	managesPermissions, inherit bool

	// wanted is the descriptor that Read worked out. Its owner and group are empty unless they are to change.
	wanted winacl.Descriptor
}

// Declare implements [resource.Provider].
func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	l := &instance{
		provider:           p,
		target:             a.Text("target", a.Text("name", r.Title)),
		owner:              a.Text("owner", ""),
		group:              a.Text("group", ""),
		purge:              a.Choice("purge", purgeNone, purgeOthers, purgeListed),
		managesPermissions: a.Has("permissions"),
		inherit:            a.Bool("inherit_parent_permissions", true),
	}
	a.Choice("target_type", "file")
	a.Choice("provider", "windows")
	if l.managesPermissions {
		for i, given := range value.Flatten(a.Value("permissions")) {
			parsed, err := parsePermission(given)
			if err != nil && a.Sensitive("permissions") {
				a.Fail("permission %d is not valid", i+1)
			} else if err != nil {
				a.Fail("permission %d: %v", i+1, err)
			}
			l.permissions = append(l.permissions, parsed)
		}
	}
	return l, a.Err()
}

// foldPath returns a path in lower case and with forward slashes, for comparing.
func foldPath(path string) string {
	path = strings.ReplaceAll(path, `\`, "/")
	return strings.TrimRight(strings.ToLower(path), "/")
}

// Relationships requires the target, and the users and groups that are named.
func (l *instance) Relationships() []resource.Relationship {
	if l.files == nil {
		l.files = map[string]string{}
		for _, file := range l.catalog.OfType("file") {
			path := attributes.Read(file.Parameters).Text("path", file.Title)
			l.files[foldPath(path)] = file.Title
		}
	}
	target := catalog.Ref{Type: "File", Title: l.files[foldPath(l.target)]}
	required := []resource.Relationship{{Kind: resource.Require, Target: target}}
	names := []string{l.owner, l.group}
	for _, p := range l.permissions {
		names = append(names, p.identity)
	}
	for _, name := range names {
		// An account may be written as DOMAIN\name.
		bare := strings.ToLower(name[strings.LastIndex(name, `\`)+1:])
		for _, typeName := range []string{"User", "Group"} {
			required = append(required, resource.Relationship{Kind: resource.Require, Target: catalog.Ref{Type: typeName, Title: bare}})
		}
	}
	return required
}

// Suitable implements [resource.Conditional].
func (l *instance) Suitable(context.Context) error {
	if l.system == nil {
		return tool.NeedsWindows("the type acl")
	}
	return nil
}

// inspect returns the target's security descriptor, and whether it is a folder. A missing target is taken to be a folder.
func (l *instance) inspect() (current winacl.Descriptor, isDir bool, _ error) {
	if !filepath.IsAbs(l.target) {
		return current, false, fmt.Errorf("the target '%s' is not an absolute path", l.target)
	}
	info, err := os.Lstat(l.target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return current, true, fmt.Errorf("the target %s %w", l.target, resource.ErrNotThere)
	case err != nil:
		return current, false, err
	}
	if _, err := os.Readlink(l.target); err == nil {
		return current, false, fmt.Errorf("%s is a link; name what it leads to", l.target)
	}
	current, err = l.system.read(l.target)
	return current, info.IsDir(), err
}

// Read implements [resource.Instance].
func (l *instance) Read(ctx context.Context) ([]resource.Property, error) {
	if err := l.Suitable(ctx); err != nil {
		return nil, err
	}
	current, isDir, problem := l.inspect()
	if problem != nil && !errors.Is(problem, resource.ErrNotThere) {
		return nil, problem
	}
	// A name that no account has is used in place of a SID, so that a noop run can show it.
	resolve := func(name string) winacl.SID {
		if name == "" {
			return ""
		}
		sid, err := l.system.lookUp(name)
		if errors.Is(err, winacl.ErrNoAccount) {
			sid = winacl.SID(name)
			err = fmt.Errorf("the account '%s' %w", name, resource.ErrNotThere)
		}
		if err != nil && (problem == nil || errors.Is(problem, resource.ErrNotThere)) {
			problem = err
		}
		return sid
	}
	owner := resolve(l.owner)
	group := resolve(l.group)
	l.wanted = winacl.Descriptor{Owner: cmp.Or(owner, current.Owner), Group: cmp.Or(group, current.Group), Protected: !l.inherit}
	// When a target stops inheriting, the entries that it had inherited become explicit ones.
	l.wanted.DACL = explicit(current.DACL, !l.inherit)
	if l.managesPermissions {
		listed := make([]winacl.ACE, len(l.permissions))
		for i, p := range l.permissions {
			listed[i] = p.entry
			listed[i].SID = resolve(p.identity)
		}
		l.wanted.DACL = arrange(l.wanted.DACL, asStored(listed, l.wanted, isDir), l.purge)
	}
	const adoptInherited = false
	own := explicit(current.DACL, adoptInherited)
	permissions := resource.Property{Name: "permissions", Current: l.describe(own)}
	if l.managesPermissions {
		inSync := slices.Equal(own, l.wanted.DACL)
		permissions.Desired = l.describe(l.wanted.DACL)
		permissions.InSync = func(_, _ value.Value) bool { return inSync }
	}
	if problem == nil && l.managesPermissions && l.wanted.Protected && len(l.wanted.DACL) == 0 {
		problem = errors.New("the list would be empty and inherit nothing, which would shut everyone out")
	}
	if l.wanted.Owner == current.Owner {
		l.wanted.Owner = ""
	}
	if l.wanted.Group == current.Group {
		l.wanted.Group = ""
	}
	return []resource.Property{
		permissions,
		l.account("owner", current.Owner, owner),
		l.account("group", current.Group, group),
		{Name: "inherit_parent_permissions", Current: value.Boolean(!current.Protected), Desired: value.Boolean(l.inherit)},
	}, problem
}

func (l *instance) account(name string, current, wanted winacl.SID) resource.Property {
	p := resource.Property{Name: name, Current: value.String(l.system.nameOf(current))}
	if wanted != "" {
		p.Desired = value.String(l.system.nameOf(wanted))
		p.InSync = func(_, _ value.Value) bool { return current == wanted }
	}
	return p
}

func (l *instance) describe(entries []winacl.ACE) value.Array {
	described := make(value.Array, len(entries))
	for i, entry := range entries {
		described[i] = describe(entry, l.system.nameOf(entry.SID))
	}
	return described
}

// Change leaves the work to Flush, so that the target never has half of its new list.
func (*instance) Change(context.Context, resource.Property) error { return nil }

// Flush implements [resource.Flusher].
func (l *instance) Flush(context.Context) error { return l.system.write(l.target, l.wanted) }
