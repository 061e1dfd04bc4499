package winaccount

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type userProvider struct{ db database }

// NewUserProvider returns the provider of users.
func NewUserProvider() resource.Provider { return userProvider{localDatabase()} }

// user is one user resource.
type user struct {
	account
	// wanted has the managed properties that are texts.
	wanted        map[string]string
	groups, roles nameList
	manageHome    bool
}

// Declare implements [resource.Provider].
func (p userProvider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	listOf := func(name, membership string) nameList {
		return nameList{names: a.Texts(name), managed: a.Has(name), exact: a.Choice(membership, "minimum", "inclusive") == "inclusive"}
	}
	u := &user{
		account: account{
			db:       p.db,
			name:     a.Text("name", r.Title),
			ensure:   a.Choice("ensure", "", "present", "absent"),
			provider: a.Text("provider", backEnd),
		},
		wanted:     map[string]string{},
		manageHome: a.Bool("managehome", false),
		groups:     listOf("groups", "membership"),
		roles:      listOf("roles", "role_membership"),
	}
	for _, name := range []string{"comment", "home", "uid", "gid"} {
		if a.Has(name) {
			u.wanted[name] = a.Text(name, "")
		}
	}
	if password, ok := a.Value("password").(value.String); ok {
		u.wanted["password"] = string(password)
	} else if a.Has("password") {
		a.Fail("password must be a string")
	}
	isInvalid := func(name string) bool { return name == "" || strings.Contains(name, ",") }
	if slices.ContainsFunc(u.groups.names, isInvalid) {
		a.Refuse("groups", "the name of a group, or an array of names")
	}
	if u.ensure == "" && (len(u.wanted) > 0 || u.groups.managed || u.roles.managed) {
		u.ensure = "present"
	}
	return u, a.Err()
}

// List implements [resource.Lister].
func (p userProvider) List(ctx context.Context) ([]*catalog.Resource, error) {
	return list(ctx, p.db, "User", database.users, func(a account) resource.Instance { return &user{account: a} })
}

// ListedNames lets a purge spare a user that is declared by its SID or with a domain.
func (p userProvider) ListedNames(name string) ([]string, error) { return listedNames(p.db, name), nil }

// Relationships requires the user's groups.
func (u *user) Relationships() (required []resource.Relationship) {
	for _, name := range u.groups.names {
		target := catalog.Ref{Type: "Group", Title: identity(name)}
		required = append(required, resource.Relationship{Kind: resource.Require, Target: target})
	}
	return required
}

func (u *user) text(name, current string) resource.Property {
	wanted, managed := u.wanted[name]
	return text(name, current, wanted, managed)
}

// Read implements [resource.Instance].
func (u *user) Read(ctx context.Context) ([]resource.Property, error) {
	if err := u.findLocalName(ctx); err != nil {
		return nil, err
	}
	if _, given := u.wanted["gid"]; given && u.ensure != "absent" {
		return nil, errors.New("a Windows user has no gid; use groups")
	}
	found, err := u.db.user(u.local)
	properties := []resource.Property{shadow.Ensure(found != nil, u.ensure)}
	if err != nil || found == nil || u.ensure == "absent" {
		return properties, err
	}
	sid, err := sidOf(u.db, u.local)
	if err != nil {
		return nil, err
	}
	properties = append(properties, u.text("uid", string(sid)), u.text("comment", found.comment), u.text("home", found.home))
	if password, managed := u.wanted["password"]; managed {
		right, err := u.db.hasPassword(u.local, password)
		if err != nil {
			return nil, fmt.Errorf("the password cannot be checked: %w", err)
		}
		properties = append(properties, resource.Property{
			Name:      "password",
			Sensitive: true,
			Current:   value.NewSensitive(value.String("unknown")),
			Desired:   value.NewSensitive(value.String(password)),
			InSync:    func(_, _ value.Value) bool { return right },
		})
	}
	current, wanted, err := u.memberships()
	if err != nil {
		return nil, err
	}
	properties = append(properties, u.groups.property("groups", current, wanted))
	// Only an administrator may read rights.
	if rights, err := u.db.rights(sid); err == nil {
		properties = append(properties, u.roles.property("roles", rights, respell(u.roles.names, rights)))
	} else if u.roles.managed {
		return nil, fmt.Errorf("the rights cannot be read: %w", err)
	}
	return properties, nil
}

func (u *user) wantedGroups() (names []string, _ error) {
	for _, name := range u.groups.names {
		local, err := localName(u.db, name)
		if err != nil {
			return nil, err
		}
		names = append(names, local)
	}
	return names, nil
}

func (u *user) memberships() (current, wanted []string, err error) {
	wanted, err = u.wantedGroups()
	if err == nil {
		current, err = u.db.groupsOf(u.local)
	}
	return current, respell(wanted, current), err
}

// Change implements [resource.Instance].
func (u *user) Change(_ context.Context, property resource.Property) error {
	switch {
	case property.Name != "ensure":
		return u.set(property.Name)
	case u.ensure == "absent":
		return u.remove()
	}
	if err := u.checkGroups(); err != nil {
		return err
	}
	if err := u.db.addUser(u.local, u.wanted["password"]); err != nil {
		return err
	}
	var err error
	for _, name := range []string{"comment", "home"} {
		if _, managed := u.wanted[name]; managed {
			err = errors.Join(err, u.set(name))
		}
	}
	if u.manageHome {
		err = errors.Join(err, u.set("profile"))
	}
	if u.roles.managed {
		err = errors.Join(err, u.set("roles"))
	}
	if u.groups.managed {
		err = errors.Join(err, u.set("groups"))
	}
	return err
}

// remove deletes the user. It deletes the profile first: once the account is gone, no later run could tell whose profile it was.
func (u *user) remove() error {
	if u.manageHome {
		if err := u.set("profile"); err != nil {
			return err
		}
	}
	return u.db.deleteUser(u.local)
}

func (u *user) checkGroups() error {
	names, err := u.wantedGroups()
	for _, name := range names {
		if _, exists, err := u.db.members(name); err != nil {
			return err
		} else if !exists {
			return fmt.Errorf("there is no local group '%s'", name)
		}
	}
	return err
}

func (u *user) set(property string) error {
	sid, err := sidOf(u.db, u.local)
	if err != nil {
		return err
	}
	switch property {
	case "uid":
		return errors.New("uid is a SID on Windows, and cannot be changed")
	case "profile":
		return u.db.setProfile(sid, u.local, u.ensure == "present")
	case "groups":
		current, wanted, err := u.memberships()
		err = errors.Join(err, u.checkGroups())
		if err != nil {
			return err
		}
		return reconcile(u.groups, current, wanted, func(group string, in bool) error { return u.db.setMember(group, sid, in) })
	case "roles":
		current, err := u.db.rights(sid)
		if err != nil {
			return err
		}
		setRight := func(right string, held bool) error { return u.db.setRight(sid, right, held) }
		return reconcile(u.roles, current, respell(u.roles.names, current), setRight)
	}
	return u.db.setUser(u.local, property, u.wanted[property])
}
