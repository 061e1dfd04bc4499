// Package declared lets a provider choose its relationships by how other resources
// are declared, such as whether a user is to be absent.
package declared

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/catalog"
	"github.com/bunraku-project/bunraku/pkg/resource"
	"github.com/bunraku-project/bunraku/pkg/support/attributes"
)

// Ensures reports whether the catalog has a resource, whose ensure is one of the given values.
func Ensures(c resource.Catalog, ref catalog.Ref, values ...string) bool {
	r, found := c.Find(ref)
	return found && slices.Contains(values, attributes.Read(r.Parameters).Text("ensure", ""))
}

// OwnedBy returns the relationship between a user and a resource that belongs to it, such as a cron job. The resource comes after
// the user. If both are to be absent it comes first, since it cannot be found or removed once the user is gone.
func OwnedBy(c resource.Catalog, user string, isAbsent bool) resource.Relationship {
	ref := catalog.Ref{Type: "User", Title: user}
	if isAbsent && Ensures(c, ref, "absent") {
		return resource.Relationship{Kind: resource.Before, Target: ref, Weak: true}
	}
	return resource.Relationship{Kind: resource.Require, Target: ref}
}
