package group

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/winaccount"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type provider struct {
	run           tool.Runner
	groups, users *shadow.Table
}

// NewProvider returns the provider of groups, which uses groupadd and its kin except on Windows.
func NewProvider(host *resource.Host) resource.Provider {
	if tool.ForWindows(host.Facts) {
		return winaccount.NewGroupProvider()
	}
	run := tool.Runner{Log: host.Log, MustFinish: true}
	return &provider{run: run, groups: shadow.NewTable("group", run), users: shadow.NewTable("passwd", run)}
}

// instance is one group resource.
type instance struct {
	*provider
	name, ensure, backEnd string
	// gids are the acceptable GIDs. If the group has none of them, it is given the first.
	gids                          []string
	members                       []string
	managesMembers, exactMembers  bool
	system, allowDupe, forceLocal bool

	// entry is the group's entry as Read found it.
	entry shadow.Entry
}

// Declare implements [resource.Provider].
func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	g := &instance{
		provider:       p,
		name:           a.Text("name", r.Title),
		ensure:         a.Choice("ensure", "present", "absent"),
		backEnd:        a.Text("provider", "groupadd"),
		managesMembers: a.Has("members"),
		exactMembers:   a.Bool("auth_membership", false),
		system:         a.Bool("system", false),
		allowDupe:      a.Bool("allowdupe", false),
		forceLocal:     a.Bool("forcelocal", false),
	}
	a.Choice("attribute_membership", "minimum", "inclusive")
	for _, text := range a.Texts("gid") {
		gid, numeric := shadow.Number(text).(value.Integer)
		if !numeric {
			a.Refuse("gid", "a number")
		}
		g.gids = append(g.gids, gid.String())
	}
	for _, names := range a.Texts("members") {
		isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
		g.members = append(g.members, strings.FieldsFunc(names, isSeparator)...)
	}
	return g, a.Err()
}

// List implements [resource.Lister].
func (p *provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	entries, err := p.groups.All(ctx)
	found := make([]*catalog.Resource, len(entries))
	for i, entry := range entries {
		g := &instance{entry: entry}
		found[i] = &catalog.Resource{Ref: catalog.Ref{Type: "Group", Title: entry[0]}, Parameters: shadow.Parameters(g.properties())}
	}
	return found, err
}

// Suitable implements [resource.Conditional].
func (g *instance) Suitable(ctx context.Context) error {
	if g.backEnd != "groupadd" {
		return fmt.Errorf("the group provider '%s' is not implemented", g.backEnd)
	}
	return tool.Require(ctx, "groupadd", "groupmod", "groupdel")
}

// Read implements [resource.Instance].
func (g *instance) Read(ctx context.Context) (_ []resource.Property, err error) {
	g.entry, err = g.groups.Find(ctx, g.name, g.forceLocal)
	return g.properties(), err
}

func (g *instance) properties() []resource.Property {
	gid := resource.Property{Name: "gid", Current: resource.Absent}
	if g.entry != nil {
		gid.Current = shadow.Number(g.entry.ID())
	}
	if len(g.gids) > 0 {
		gid.Desired = shadow.Number(g.gids[0])
		gid.InSync = func(current, _ value.Value) bool { return slices.Contains(g.gids, current.String()) }
	}
	members := shadow.Membership("members", g.entry.Members(), g.members, g.managesMembers, g.exactMembers)
	return []resource.Property{shadow.Ensure(g.entry != nil, g.ensure), gid, members}
}

// Change implements [resource.Instance].
func (g *instance) Change(ctx context.Context, property resource.Property) error {
	defer g.groups.Forget()
	if property.Name == "gid" {
		return g.run.Run(ctx, slices.Concat([]string{"groupmod"}, g.gidOptions(), []string{"--", g.name})...)
	}
	if g.ensure == "absent" {
		return g.run.Run(ctx, "groupdel", "--", g.name)
	}
	for _, member := range g.members {
		if user, err := g.users.Find(ctx, member, shadow.AnySource); err != nil {
			return err
		} else if user == nil {
			return fmt.Errorf("there is no user '%s' to be a member", member)
		}
	}
	if property.Name == "ensure" {
		if err := g.create(ctx); err != nil {
			return err
		}
		// A new group gets its members even if the run is stopped meanwhile.
		ctx = context.WithoutCancel(ctx)
	}
	return g.setMembers(ctx)
}

func (g *instance) gidOptions() []string {
	switch {
	case len(g.gids) == 0:
		return nil
	case g.allowDupe:
		return []string{"-g", g.gids[0], "-o"}
	}
	return []string{"-g", g.gids[0]}
}

func (g *instance) create(ctx context.Context) error {
	args := append([]string{"groupadd"}, g.gidOptions()...)
	if g.system {
		args = append(args, "-r")
	}
	if g.forceLocal {
		var err error
		if args, err = g.groups.AddLocally(ctx, args, g.name, "-g"); err != nil {
			return err
		}
	}
	return g.run.Run(ctx, append(args, "--", g.name)...)
}

// setMembers adds and removes one user at a time, which leaves alone any that no longer resolve.
func (g *instance) setMembers(ctx context.Context) error {
	current := g.entry.Members()
	for _, member := range current {
		if g.managesMembers && g.exactMembers && !slices.Contains(g.members, member) {
			if err := g.run.Run(ctx, "gpasswd", "-d", member, "--", g.name); err != nil {
				return err
			}
		}
	}
	for _, member := range g.members {
		if !slices.Contains(current, member) {
			if err := g.run.Run(ctx, "gpasswd", "-a", member, "--", g.name); err != nil {
				return err
			}
		}
	}
	return nil
}
