package winaccount

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type groupProvider struct{ db database }

// NewGroupProvider returns the provider of groups.
func NewGroupProvider() resource.Provider { return groupProvider{localDatabase()} }

// group is one group resource.
type group struct {
	account
	gid     string
	members nameList
}

// Declare implements [resource.Provider].
func (p groupProvider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	g := &group{
		account: account{
			db:       p.db,
			name:     a.Text("name", r.Title),
			ensure:   a.Choice("ensure", "present", "absent"),
			provider: a.Text("provider", backEnd),
		},
		gid:     a.Text("gid", ""),
		members: nameList{managed: a.Has("members"), exact: a.Bool("auth_membership", false)},
	}
	for _, names := range a.Texts("members") {
		for name := range strings.FieldsFuncSeq(names, func(r rune) bool { return r == ',' }) {
			g.members.names = append(g.members.names, strings.TrimSpace(name))
		}
	}
	return g, a.Err()
}

// List implements [resource.Lister].
func (p groupProvider) List(ctx context.Context) ([]*catalog.Resource, error) {
	return list(ctx, p.db, "Group", database.groups, func(a account) resource.Instance { return &group{account: a} })
}

// ListedNames lets a purge spare a group that is declared by its SID or with a domain.
func (p groupProvider) ListedNames(name string) ([]string, error) {
	return listedNames(p.db, name), nil
}

// Read implements [resource.Instance].
func (g *group) Read(ctx context.Context) ([]resource.Property, error) {
	if err := g.findLocalName(ctx); err != nil {
		return nil, err
	}
	current, exists, err := g.db.members(g.local)
	properties := []resource.Property{shadow.Ensure(exists, g.ensure)}
	if err != nil || !exists || g.ensure == "absent" {
		return properties, err
	}
	sid, err := sidOf(g.db, g.local)
	if err != nil {
		return nil, err
	}
	wanted, err := g.wantedMembers()
	gid := text("gid", string(sid), g.gid, g.gid != "")
	members := g.members.property("members", g.namesOf(current), g.namesOf(wanted))
	return append(properties, gid, members), err
}

// text returns a property whose value is a string.
func text(name, current, wanted string, managed bool) resource.Property {
	p := resource.Property{Name: name, Current: value.String(current)}
	if managed {
		p.Desired = value.String(wanted)
	}
	return p
}

func (g *group) namesOf(sids []winacl.SID) []string {
	names := make([]string, len(sids))
	for i, sid := range sids {
		names[i] = g.db.nameOf(sid)
	}
	return names
}

// wantedMembers returns the SIDs of the declared members. A name that no account has is used in place
// of a SID, so that a noop run can show it, and is also reported in missing.
func (g *group) wantedMembers() (sids []winacl.SID, missing error) {
	for _, name := range g.members.names {
		sid, err := g.db.lookUp(name)
		if errors.Is(err, winacl.ErrNoAccount) {
			sid = winacl.SID(name)
			missing = fmt.Errorf("the account '%s' %w", name, resource.ErrNotThere)
		} else if err != nil {
			return nil, err
		}
		sids = append(sids, sid)
	}
	return sids, missing
}

// Change implements [resource.Instance].
func (g *group) Change(_ context.Context, property resource.Property) error {
	switch {
	case property.Name == "gid":
		return errors.New("gid is a SID on Windows, and cannot be changed")
	case g.ensure == "absent":
		return g.db.deleteGroup(g.local)
	}
	wanted, err := g.wantedMembers()
	if err == nil && property.Name == "ensure" {
		err = g.db.addGroup(g.local)
	}
	if err != nil {
		return err
	}
	current, _, err := g.db.members(g.local)
	if err != nil {
		return err
	}
	setMember := func(member winacl.SID, in bool) error { return g.db.setMember(g.local, member, in) }
	return reconcile(g.members, current, wanted, setMember)
}
