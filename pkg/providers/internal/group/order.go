package group

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/providers/internal/shadow"
	"github.com/bunraku-project/bunraku/pkg/resource"
)

// primaryGroupField is the index of the GID in a line of /etc/passwd.
const primaryGroupField = 3

// Relationships puts the removal of a group after the users who have it as their primary group. It cannot go until they have been removed,
// or given another primary group.
func (g *instance) Relationships() []resource.Relationship {
	if g.ensure != "absent" {
		return nil
	}
	// A database that cannot be read fails the resource when its turn comes.
	groups, _ := g.groups.Local()
	users, _ := g.users.Local()
	at := slices.IndexFunc(groups, func(group shadow.Entry) bool { return group[0] == g.name })
	if at < 0 {
		return nil
	}
	var all []resource.Relationship
	for _, user := range users {
		if user.Field(primaryGroupField) == groups[at].ID() {
			target := catalog.Ref{Type: "User", Title: user[0]}
			all = append(all, resource.Relationship{Kind: resource.Require, Target: target, Weak: true})
		}
	}
	return all
}
