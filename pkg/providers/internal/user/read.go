package user

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// List implements [resource.Lister].
func (p *provider) List(ctx context.Context) ([]*catalog.Resource, error) {
	entries, err := p.users.All(ctx)
	if err != nil {
		return nil, err
	}
	found := make([]*catalog.Resource, len(entries))
	for i, entry := range entries {
		u := &instance{provider: p, name: entry[0], forceLocal: true}
		properties, err := u.properties(ctx, entry)
		if err != nil {
			return nil, err
		}
		found[i] = &catalog.Resource{Ref: catalog.Ref{Type: "User", Title: entry[0]}, Parameters: shadow.Parameters(properties)}
	}
	return found, nil
}

// Read implements [resource.Instance].
func (u *instance) Read(ctx context.Context) ([]resource.Property, error) {
	entry, err := u.users.Find(ctx, u.name, u.forceLocal)
	if err != nil {
		return nil, err
	}
	return u.properties(ctx, entry)
}

// properties describes an account, whose entry is nil if there is none.
func (u *instance) properties(ctx context.Context, entry shadow.Entry) ([]resource.Property, error) {
	hidden, err := u.shadowEntry(ctx, entry)
	if err != nil {
		return nil, err
	}
	properties := []resource.Property{shadow.Ensure(entry != nil, u.ensure)}
	for _, f := range fields {
		p := resource.Property{Name: f.name, Current: f.read(entry), Sensitive: f.name == "password"}
		if f.inShadow {
			p.Current = f.read(hidden)
		}
		if accepted := u.wanted[f.name]; accepted != nil {
			p.Desired = f.value(accepted[0])
			if f.name == "gid" && entry != nil {
				if accepted, err = u.primaryGIDs(ctx); err != nil {
					return nil, err
				}
			}
			inSync := slices.ContainsFunc(accepted, func(text string) bool { return value.Identical(f.value(text), p.Current) })
			p.InSync = func(_, _ value.Value) bool { return inSync }
		}
		if p.Sensitive && hidden != nil {
			p.Current = value.NewSensitive(p.Current)
		}
		properties = append(properties, p)
	}
	groups, err := u.currentGroups(ctx)
	return append(properties, shadow.Membership("groups", groups, u.memberOf, u.managesGroups, u.exactGroups)), err
}

// shadowEntry returns nil if there is none, or if only root may see it and nothing in it is managed.
func (u *instance) shadowEntry(ctx context.Context, account shadow.Entry) (shadow.Entry, error) {
	if account == nil {
		return nil, nil
	}
	managed := slices.ContainsFunc(fields, func(f field) bool { return f.inShadow && u.wanted[f.name] != nil })
	localOnly := u.forceLocal || !managed
	entry, err := u.shadows.Find(ctx, u.name, localOnly)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// Without /etc/shadow, the hash is the second field of the account's own entry.
		return account[:2], nil
	case errors.Is(err, fs.ErrPermission) && !managed:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("the password and its ages cannot be read: %w", err)
	}
	return entry, nil
}

func (f field) value(text string) value.Value {
	if f.numeric {
		return shadow.Number(text)
	}
	return value.String(text)
}

func (f field) read(entry shadow.Entry) value.Value {
	text := entry.Field(f.index)
	switch {
	case entry == nil:
		return resource.Absent
	case f.name == "expiry":
		if days, numeric := shadow.Number(text).(value.Integer); numeric && days >= 0 {
			date := time.Unix(0, 0).UTC().AddDate(0, 0, int(days))
			return value.String(date.Format(time.DateOnly))
		}
		return resource.Absent
	case f.program == "chage" && text == "":
		// To chage, -1 stands for an empty field.
		return value.Integer(-1)
	}
	return f.value(text)
}

// primaryGIDs returns the numbers of the wanted primary groups, less the names that no group has.
func (u *instance) primaryGIDs(ctx context.Context) (gids []string, err error) {
	for _, wanted := range u.wanted["gid"] {
		if _, numeric := shadow.Number(wanted).(value.Integer); numeric {
			gids = append(gids, wanted)
		} else if group, err := u.groups.Find(ctx, wanted, shadow.AnySource); err != nil {
			return nil, err
		} else if group != nil {
			gids = append(gids, group.ID())
		}
	}
	return gids, nil
}

// currentGroups returns the local groups that the user is in, and those of the wanted groups that a directory service says it is
// in. Other groups of a directory service are left out, since no local tool could remove the user from them.
func (u *instance) currentGroups(ctx context.Context) (names []string, err error) {
	local, err := u.groups.Local()
	if err != nil {
		return nil, err
	}
	candidates := slices.Clip(local)
	for _, name := range u.memberOf {
		group, err := u.groups.Find(ctx, name, u.forceLocal)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, group)
	}
	for _, group := range candidates {
		if slices.Contains(group.Members(), u.name) {
			names = append(names, group[0])
		}
	}
	return names, nil
}
