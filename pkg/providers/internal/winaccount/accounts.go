// Package winaccount is the back end of the user and group types for the local accounts of Windows.
package winaccount

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/tool"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/winacl"
)

const backEnd = "windows_adsi"

// database is the machine's accounts. Users and groups go by their bare names.
type database interface {
	computer() string
	lookUp(name string) (winacl.SID, error)
	nameOf(sid winacl.SID) string

	users() ([]string, error)
	// user returns nil if there is none.
	user(name string) (*userDetails, error)
	addUser(name, password string) error
	deleteUser(name string) error
	// setUser sets the comment, home or password.
	setUser(name, property, text string) error
	hasPassword(name, password string) (bool, error)
	groupsOf(name string) ([]string, error)
	rights(sid winacl.SID) ([]string, error)
	setRight(sid winacl.SID, right string, held bool) error
	setProfile(sid winacl.SID, name string, present bool) error

	groups() ([]string, error)
	members(group string) (members []winacl.SID, exists bool, err error)
	addGroup(name string) error
	deleteGroup(name string) error
	setMember(group string, member winacl.SID, in bool) error
}

type userDetails struct{ comment, home string }

// account holds the fields that users and groups share.
type account struct {
	// db is nil except on Windows.
	db                     database
	name, ensure, provider string
	// local is the bare name, which Read works out.
	local string
}

// Identity implements [resource.Identified].
func (a *account) Identity() string { return identity(a.name) }

func identity(name string) string { return strings.ToLower(strings.TrimPrefix(name, `.\`)) }

// Suitable implements [resource.Conditional].
func (a *account) Suitable(context.Context) error {
	switch {
	case a.provider != backEnd:
		return fmt.Errorf("the provider '%s' is not implemented on Windows", a.provider)
	case a.db == nil:
		return tool.NeedsWindows("the provider '" + backEnd + "'")
	}
	return nil
}

func (a *account) findLocalName(ctx context.Context) (err error) {
	err = a.Suitable(ctx)
	if err == nil {
		a.local, err = localName(a.db, a.name)
	}
	return err
}

// localName turns any spelling of a local account into its bare name.
func localName(db database, name string) (string, error) {
	full := name
	if strings.HasPrefix(strings.ToUpper(name), "S-1-") {
		full = db.nameOf(winacl.SID(strings.ToUpper(name)))
	}
	domain, bare, qualified := strings.Cut(full, `\`)
	if !qualified {
		return full, nil
	}
	// The domain of the built-in groups has another name in each language.
	builtIn, _, _ := strings.Cut(db.nameOf(winacl.Administrators), `\`)
	localDomains := []string{".", "builtin", strings.ToLower(builtIn), strings.ToLower(db.computer())}
	if slices.Contains(localDomains, strings.ToLower(domain)) {
		return bare, nil
	}
	return "", fmt.Errorf("'%s' is not a local account; it can be named in the members of a local group", name)
}

// listedNames returns the bare name of an account, or nothing if it is not local.
func listedNames(db database, name string) []string {
	if local, err := localName(db, name); err == nil {
		return []string{local}
	}
	return nil
}

// sidOf returns the SID of a local account, and never of a domain's that has the same name.
func sidOf(db database, local string) (winacl.SID, error) {
	sid, err := db.lookUp(`.\` + local)
	// The built-in groups are in a domain of their own, whose SIDs start with S-1-5-32.
	if errors.Is(err, winacl.ErrNoAccount) {
		if sid, other := db.lookUp(local); other == nil && strings.HasPrefix(string(sid), "S-1-5-32-") {
			return sid, nil
		}
	}
	return sid, err
}

// nameList is a list of members, groups or rights. If exact is set the manifest gives the whole list, and otherwise only a part.
type nameList struct {
	names          []string
	managed, exact bool
}

func (r nameList) property(name string, current, wanted []string) resource.Property {
	return shadow.Membership(name, current, wanted, r.managed, r.exact)
}

// reconcile calls set to add the missing items and, for an exact list, to remove the others.
// It adds first, so that a failure halfway takes no right away.
func reconcile[T comparable](r nameList, current, wanted []T, set func(item T, in bool) error) error {
	for i, item := range wanted {
		if !slices.Contains(current, item) && !slices.Contains(wanted[:i], item) {
			if err := set(item, true); err != nil {
				return err
			}
		}
	}
	for _, item := range current {
		if r.managed && r.exact && !slices.Contains(wanted, item) {
			if err := set(item, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// respell replaces each wanted name by the current name that differs only in case.
func respell(wanted, current []string) []string {
	wanted = slices.Clone(wanted)
	for i, name := range wanted {
		at := slices.IndexFunc(current, func(have string) bool { return strings.EqualFold(have, name) })
		if at >= 0 {
			wanted[i] = current[at]
		}
	}
	return wanted
}

// list describes the accounts of one type. names lists them, and newInstance makes the resource that reads one.
func list(
	ctx context.Context, db database, typeName string, names func(database) ([]string, error), newInstance func(account) resource.Instance,
) ([]*catalog.Resource, error) {
	unnamed := &account{db: db, provider: backEnd}
	if err := unnamed.Suitable(ctx); err != nil {
		return nil, err
	}
	all, err := names(db)
	var found []*catalog.Resource
	for _, name := range slices.Sorted(slices.Values(all)) {
		instance := newInstance(account{db: db, name: name, provider: backEnd})
		properties, err := instance.Read(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		found = append(found, &catalog.Resource{Ref: catalog.Ref{Type: typeName, Title: name}, Parameters: shadow.Parameters(properties)})
	}
	return found, err
}
