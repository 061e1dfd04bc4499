package user

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/declared"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/winaccount"
	"github.com/bunraku-project/bunraku/pkg/providers/textfile"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
	"github.com/bunraku-project/bunraku/pkg/value"
)

type provider struct {
	catalog                resource.Catalog
	run                    tool.Runner
	users, groups, shadows *shadow.Table
	keyFiles               *textfile.Files
	// groupsByGID has the titles of the catalog's groups. It is made when first needed.
	groupsByGID map[string]string
}

// NewProvider returns the provider of users, which uses useradd and its kin except on Windows.
func NewProvider(host *resource.Host) resource.Provider {
	if tool.ForWindows(host.Facts) {
		return winaccount.NewUserProvider()
	}
	// Some versions of the tools read a date as local time, and store it as days in UTC.
	run := tool.Runner{Log: host.Log, Env: []string{"TZ=UTC"}, MustFinish: true}
	return &provider{
		catalog:  host.Catalog,
		run:      run,
		keyFiles: textfile.New(host),
		users:    shadow.NewTable("passwd", run),
		groups:   shadow.NewTable("group", run),
		shadows:  shadow.NewTable("shadow", run),
	}
}

// field is a property that is one field of an account's entry.
type field struct {
	name string
	// program is the program that sets the field, and option is its option for that.
	program, option string
	// index is the field's position in a line of /etc/passwd or, if inShadow is set, of /etc/shadow.
	index    int
	inShadow bool
	numeric  bool
}

// homeField is the index of the home directory in a line of /etc/passwd.
const homeField = 5

// fields are in the order in which Puppet changes them. The order matters: when usermod changes
// the uid, it also gives the files in the home directory to the new uid.
var fields = []field{
	{name: "home", program: "usermod", option: "-d", index: homeField},
	{name: "uid", program: "usermod", option: "-u", index: 2, numeric: true},
	{name: "gid", program: "usermod", option: "-g", index: 3, numeric: true},
	{name: "comment", program: "usermod", option: "-c", index: 4},
	{name: "shell", program: "usermod", option: "-s", index: 6},
	{name: "password", program: "chpasswd", index: 1, inShadow: true},
	{name: "password_min_age", program: "chage", option: "-m", index: 3, inShadow: true, numeric: true},
	{name: "password_max_age", program: "chage", option: "-M", index: 4, inShadow: true, numeric: true},
	{name: "password_warn_days", program: "chage", option: "-W", index: 5, inShadow: true, numeric: true},
	{name: "expiry", program: "usermod", option: "-e", index: 7, inShadow: true},
}

// instance is one user resource.
type instance struct {
	*provider
	name, ensure, backEnd string
	// wanted lists the acceptable values of each managed field. If the account has none of them, the first is set.
	wanted                                    map[string][]string
	memberOf                                  []string
	managesGroups, exactGroups                bool
	system, allowDupe, manageHome, forceLocal bool
	// secret hides the arguments of commands.
	secret bool
}

// Declare implements [resource.Provider].
func (p *provider) Declare(_ context.Context, r *catalog.Resource) (resource.Instance, error) {
	a := attributes.Read(r.Parameters)
	u := &instance{
		provider:      p,
		name:          a.Text("name", r.Title),
		ensure:        a.Choice("ensure", "", "present", "absent"),
		backEnd:       a.Text("provider", "useradd"),
		wanted:        map[string][]string{},
		memberOf:      a.Texts("groups"),
		managesGroups: a.Has("groups"),
		exactGroups:   a.Choice("membership", "minimum", "inclusive") == "inclusive",
		system:        a.Bool("system", false),
		allowDupe:     a.Bool("allowdupe", false),
		manageHome:    a.Bool("managehome", false),
		forceLocal:    a.Bool("forcelocal", false),
	}
	// These have no effect with useradd, and are read only so that a wrong value is refused.
	for _, name := range []string{"role_membership", "auth_membership", "profile_membership", "key_membership", "attribute_membership"} {
		a.Choice(name, "minimum", "inclusive")
	}
	for _, f := range fields {
		u.readField(a, f)
	}
	for _, group := range u.memberOf {
		_, numeric := shadow.Number(group).(value.Integer)
		if numeric || group == "" || strings.Contains(group, ",") {
			a.Refuse("groups", "the name of a group, or an array of names")
		}
	}
	if u.ensure == "" && (len(u.wanted) > 0 || u.managesGroups) {
		u.ensure = "present"
	}
	if files := readKeyFiles(a); len(files) > 0 {
		return &keyPurger{instance: u, ref: r.Ref, files: files}, a.Err()
	}
	return u, a.Err()
}

func (u *instance) readField(a *attributes.Reader, f field) {
	if f.name == "password" {
		// The hash is a secret even if it is not marked as one, so no complaint may quote it.
		secret := value.NewSensitive(a.Value(f.name))
		hidden := attributes.Read(value.NewHash(1).Put(f.name, secret))
		hashes := hidden.Texts(f.name)
		hasColon := strings.Contains(strings.Join(hashes, ""), ":")
		if hidden.Err() != nil || hasColon {
			a.Fail("password must be a string with no colon")
		} else if len(hashes) > 0 {
			u.wanted[f.name] = hashes
		}
		return
	}
	u.secret = u.secret || a.Sensitive(f.name)
	for _, text := range a.Texts(f.name) {
		number, numeric := shadow.Number(text).(value.Integer)
		switch {
		case f.numeric && numeric:
			text = number.String()
		case f.program == "chage":
			a.Refuse(f.name, "a number of days")
		case f.name == "expiry" && text != "absent":
			if _, err := time.Parse(time.DateOnly, text); err != nil {
				a.Refuse(f.name, "a date as YYYY-MM-DD, or absent")
			}
		}
		u.wanted[f.name] = append(u.wanted[f.name], text)
	}
}

// Suitable implements [resource.Conditional].
func (u *instance) Suitable(ctx context.Context) error {
	if u.backEnd != "useradd" {
		return fmt.Errorf("the user provider '%s' is not implemented", u.backEnd)
	}
	return tool.Require(ctx, "useradd", "usermod", "userdel", "chage", "chpasswd")
}

// Relationships requires the user's groups. It leaves out those that are to be
// absent, which the group type orders after their users.
func (u *instance) Relationships() []resource.Relationship {
	var required []resource.Relationship
	for _, group := range slices.Concat(u.wanted["gid"], u.memberOf) {
		if _, numeric := shadow.Number(group).(value.Integer); numeric {
			group = u.declaredGroup(group)
		}
		ref := catalog.Ref{Type: "Group", Title: group}
		if !declared.Ensures(u.catalog, ref, "absent") {
			required = append(required, resource.Relationship{Kind: resource.Require, Target: ref})
		}
	}
	return required
}

// declaredGroup returns the title of the first group that is declared with a number, or "".
func (p *provider) declaredGroup(gid string) string {
	if p.groupsByGID == nil {
		p.groupsByGID = map[string]string{}
		for _, group := range slices.Backward(p.catalog.OfType("group")) {
			declaredGID := attributes.Read(group.Parameters).Text("gid", "")
			p.groupsByGID[declaredGID] = group.Title
		}
	}
	return p.groupsByGID[gid]
}
