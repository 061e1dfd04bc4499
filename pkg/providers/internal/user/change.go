package user

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// Change implements [resource.Instance].
func (u *instance) Change(ctx context.Context, property resource.Property) error {
	defer func() {
		u.users.Forget()
		u.groups.Forget()
		u.shadows.Forget()
	}()
	switch {
	case property.Name == "groups":
		return u.setGroups(ctx)
	case property.Name != "ensure":
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == property.Name })
		return u.set(ctx, fields[i])
	case u.ensure == "present":
		return u.create(ctx)
	case u.manageHome:
		return u.command(ctx, "userdel", "-r")
	}
	return u.command(ctx, "userdel")
}

// command runs a program with the user's name as its last argument.
func (u *instance) command(ctx context.Context, args ...string) error {
	run := u.run
	run.Secret = u.secret
	return run.Run(ctx, append(args, "--", u.name)...)
}

// options checks the wanted value of a field, and returns the options that set it.
func (u *instance) options(ctx context.Context, f field) ([]string, error) {
	wanted := u.wanted[f.name][0]
	switch {
	case f.name == "password":
		if strings.ContainsAny(wanted, "\n\x00") {
			return nil, errors.New("the password must be a single line")
		}
		return nil, nil
	case f.name == "shell":
		if !filepath.IsAbs(wanted) || !tool.Has(ctx, wanted) {
			return nil, fmt.Errorf("the shell '%s' is not the path of an executable file", wanted)
		}
	case f.name == "gid":
		gids, err := u.primaryGIDs(ctx)
		if err != nil {
			return nil, err
		} else if len(gids) == 0 {
			return nil, fmt.Errorf("there is no group '%s'", wanted)
		}
		wanted = gids[0]
	case f.name == "uid" && u.allowDupe:
		return []string{f.option, wanted, "-o"}, nil
	case f.name == "expiry" && wanted == "absent":
		wanted = ""
	}
	return []string{f.option, wanted}, nil
}

func (u *instance) set(ctx context.Context, f field) error {
	options, err := u.options(ctx, f)
	if err != nil {
		return err
	}
	if f.name != "password" {
		return u.command(ctx, append([]string{f.program}, options...)...)
	}
	// Anyone can read a command line, so the hash goes through a pipe.
	run := u.run
	run.Secret = true
	run.Stdin = strings.NewReader(u.name + ":" + u.wanted[f.name][0] + "\n")
	return run.Run(ctx, f.program, "-e")
}

func (u *instance) setGroups(ctx context.Context) error {
	if u.exactGroups {
		return u.command(ctx, "usermod", "-G", strings.Join(u.memberOf, ","))
	}
	return u.command(ctx, "usermod", "-a", "-G", strings.Join(u.memberOf, ","))
}

// create makes the account, and then sets the fields that the program which made it does not take.
func (u *instance) create(ctx context.Context) error {
	args, err := u.useraddCommand(ctx)
	if err != nil {
		return err
	}
	var later []field
	for _, f := range fields {
		if u.wanted[f.name] == nil || f.name != "password" && u.wanted[f.name][0] == "" {
			continue
		}
		options, err := u.options(ctx, f)
		if err != nil {
			return err
		}
		// useradd takes the same options as usermod. With forcelocal, the expiry is set afterwards.
		if f.program == "usermod" && (f.name != "expiry" || !u.forceLocal) {
			args = append(args, options...)
		} else {
			later = append(later, f)
		}
	}
	if u.forceLocal {
		if args, err = u.users.AddLocally(ctx, args, u.name, "-u"); err != nil {
			return err
		}
	}
	if err := u.command(ctx, args...); err != nil {
		return err
	}
	// A new account gets its password and its expiry even if the run is stopped meanwhile.
	ctx = context.WithoutCancel(ctx)
	for _, f := range later {
		if err := u.set(ctx, f); err != nil {
			return err
		}
	}
	if u.forceLocal && len(u.memberOf) > 0 {
		return u.setGroups(ctx)
	}
	return nil
}

// useraddCommand returns the useradd command, without the options that set fields.
func (u *instance) useraddCommand(ctx context.Context) ([]string, error) {
	args := []string{"useradd", "-M"}
	if u.manageHome {
		args[1] = "-m"
	}
	if u.system {
		args = append(args, "-r")
	}
	if len(u.memberOf) > 0 && !u.forceLocal {
		args = append(args, "-G", strings.Join(u.memberOf, ","))
	}
	if u.wanted["gid"] != nil {
		return args, nil
	}
	const localOnly = false
	// useradd would fail to make a group of the user's name if there is one.
	namesake, err := u.groups.Find(ctx, u.name, localOnly)
	if namesake != nil {
		args = append(args, "-g", namesake.ID())
	}
	return args, err
}
